"""A user's own corpus: the folder that `--dialogs` names."""

import logging
import zlib
from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from parlai_pmem.bulk import without_collections
from parlai_pmem.dialogs.corpus import SPLITS, Corpus, Split
from parlai_pmem.dialogs.events import Dialog, Say, UserTurn
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.dialogs.readers.conll import read_conll
from parlai_pmem.dialogs.readers.file_names import files_by_role, looks_meant_for_us, warn_of_unread
from parlai_pmem.dialogs.readers.jsonl import read_jsonl
from parlai_pmem.dialogs.readers.kb_csv import read_kb
from parlai_pmem.dialogs.readers.lessons import read_lessons
from parlai_pmem.dialogs.readers.lines import format_of, read_lines
from parlai_pmem.errors import InputError, OnError, did_you_mean, stop

log = logging.getLogger(__name__)
T = TypeVar("T")

ASSISTANT_FILE = "assistant.yaml"
HELD_OUT_ONE_IN = 10
# Comparing spellings is slow, so few short names get a suggestion, from those that sort near them.
_SUGGESTIONS, _LONGEST_NAME, _NEIGHBOURS = 20, 100, 1000


@without_collections()
def read_folder(folder: str | Path, on_error: OnError = stop, hold_out_from: int = 0) -> Corpus:
    """Reads every file at once, so that a fault in the test split shows before training.

    With fewer training dialogs than `hold_out_from`, a split that has no file is empty.
    """
    try:
        folder = Path(folder).expanduser()
        paths = list(folder.iterdir())
    except PermissionError as error:
        raise InputError(f"{folder}: can't be read: {error.strerror}") from None
    except (OSError, ValueError, RuntimeError):  # the last is for ~ before an unknown user
        raise InputError(f"{folder}: no such folder; it should hold train.jsonl") from None
    files = files_by_role(paths)
    if "train" not in files and "assistant" not in files:
        if any(path.name in ("nlu.yml", "domain.yml") for path in paths):
            raise InputError(f"{folder}: is a Rasa project; `pmem import` turns it into ours")
        found = ", ".join(sorted(path.name for path in paths if looks_meant_for_us(path))[:5])
        raise InputError(
            f"{folder / 'train.jsonl'}: no such file" + f", among {found}" * bool(found)
        )
    warn_of_unread(paths, files)

    def attempt(read: Callable[..., T], *arguments: object, **options: object) -> T | None:
        try:
            return read(*arguments, **options)
        except InputError as error:
            on_error(error)
            return None

    splits: dict[Split, list[Dialog]] = {"train": []}
    for split in SPLITS:
        if split in files:
            splits[split] = attempt(_read_split, files[split], on_error) or []
    dialogs = [dialog for split in splits.values() for dialog in split]

    names = dict.fromkeys(name for d in dialogs for result in d.results for name in result.names)
    kb: KnowledgeBase | None = None
    if "kb" in files and (kb := attempt(read_kb, files["kb"], on_error, names=names)):
        _check_results(dialogs, kb, on_error)

    candidates = None
    if "candidates" in files:
        candidates = attempt(read_candidates, files["candidates"], splits["train"], on_error)

    held_out = _hold_out(splits, folder) if len(splits["train"]) >= hold_out_from else ()
    return Corpus(
        lambda split: splits.get(split, []),
        kb,
        candidates or (),
        files.get("assistant"),
        held_out=held_out,
        lessons=("taught" in files and attempt(read_lessons, files["taught"], on_error)) or (),
    )


def read_candidates(
    path: Path, training: Iterable[Dialog], on_error: OnError = stop
) -> tuple[str, ...]:
    """One response a line. Each of the training responses must be among them."""
    listed = dict.fromkeys(line.strip() for _, line in read_lines(path))
    spellings: dict[str, dict[str, None]] = {}  # a line can't show the spaces around a response
    for dialog in training:
        for number, turn in enumerate(dialog.turns, 1):
            if isinstance(turn, Say) and not turn.candidates:
                text = turn.text.strip()
                if text and text not in listed and text not in spellings:
                    on_error(
                        InputError(
                            f"{dialog.place}: turn {number}: the response {text!r} isn't in "
                            f"{path}; add it there"
                        )
                    )
                spellings.setdefault(text, {})[turn.text] = None
    unspoken = [text for text in listed if text and text not in spellings]
    return (*(text for spelt in spellings.values() for text in spelt), *unspoken)


def _read_split(path: Path, on_error: OnError) -> list[Dialog]:
    dialogs = (read_conll if format_of(path) == ".conll" else read_jsonl)(path, on_error)
    if not any(dialog.turns for dialog in dialogs):
        raise InputError(f"{path}: has no usable dialogs")
    return dialogs


def _check_results(dialogs: Iterable[Dialog], kb: KnowledgeBase, on_error: OnError) -> None:
    places: dict[str, str] = {}  # where each name first occurs
    for dialog in dialogs:
        for number, turn in enumerate(dialog.turns, 1):
            for name in () if isinstance(turn, UserTurn) or not turn.result else turn.result.names:
                if name not in places:
                    places[name] = f"{dialog.place}: turn {number}"
    missing = [name for name in places if kb.find(name) is None]
    listed = sorted((row[0] for row in kb.rows), key=name_key) if missing else []
    for count, name in enumerate(missing):
        fix = "; add it there, or correct the name"
        if count < _SUGGESTIONS and len(name) <= _LONGEST_NAME:
            at = bisect(listed, name_key(name), key=name_key)
            fix = did_you_mean(name, listed[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]) or fix
        on_error(InputError(f"{places[name]}: the result {name!r:.120} isn't in {kb.place}{fix}"))


def _hold_out(splits: dict[Split, list[Dialog]], folder: Path) -> tuple[Dialog, ...]:
    """Fill the missing splits by a hash of each dialog's text, which other edits don't change."""
    held_out: list[Dialog] = []
    for share, split in enumerate(SPLITS[1:]):
        if split in splits:
            continue
        training = splits["train"]
        held = {dialog for dialog in training if _hash(dialog) % HELD_OUT_ONE_IN == share}
        if len(training) < HELD_OUT_ONE_IN or len(held) == len(training):
            log.warning(f"{folder} has too few dialogs to hold any out: {split} repeats train")
            splits[split] = training
            continue
        held = held or {min(training, key=_hash)}
        log.info(f"{folder} has no {split} file: holding out {len(held)} training dialogs for it")
        splits[split] = [dialog for dialog in training if dialog in held]
        splits["train"] = [dialog for dialog in training if dialog not in held]
        held_out += splits[split]
    return tuple(held_out)


def _hash(dialog: Dialog) -> int:
    texts: Sequence[str] = [turn.text for turn in dialog.turns]
    return zlib.crc32(ascii(texts).encode())
