"""`pmem test MODEL DIR`: holds the builder's test conversations live, and shows each difference."""

from collections.abc import Iterator
from pathlib import Path

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.assistant.dry_runs import Trial, trials
from parlai_pmem.devices import use_one_thread
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.dialogs.readers.file_names import files_by_role
from parlai_pmem.dialogs.readers.jsonl import read_jsonl
from parlai_pmem.errors import InputError


def run(model: Path, folder: Path) -> int:
    path = folder = folder.expanduser()
    if folder.is_dir():
        path = files_by_role(list(folder.iterdir())).get("test", folder / "test.jsonl")
    dialogs = read_jsonl(path)
    use_one_thread()
    assistant, turns, failed = Assistant.load(model, device="cpu"), 0, 0
    for dialog in dialogs:
        try:
            conversation = assistant.opened(dialog.profile, dialog.now)
        except InputError as error:
            raise InputError(f"{dialog.place}: {error}") from None
        tried = list(trials(assistant.backend, conversation, dialog))
        for trial in (each for each in tried if not each.agrees):
            print(*_difference(dialog, trial), sep="\n", end="\n\n")
        turns, failed = turns + len(tried), failed + (not all(each.agrees for each in tried))
    if not turns:
        raise InputError(f"{path}: has no user's turn to test")
    print(f"Conversations that pass: {len(dialogs) - failed:,} of {len(dialogs):,}")
    return bool(failed)


def _difference(dialog: Dialog, trial: Trial) -> Iterator[str]:
    said, *expected = trial.turns
    yield f"{dialog.place}: turn {trial.at + 1}"
    yield f"  user:     {said.text!r}"
    yield from [f"  expected: {turn.text!r}" for turn in expected] or ["  expected: the fallback"]
    yield from (f"  got:      {reply.label!r}" for reply in trial.answer.replies)
