"""A builder's folder as training sees it: its dialogs, and those that assistant.yaml implies."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from parlai_pmem.authoring.rehearsal import questions, rehearsals
from parlai_pmem.dialogs.corpus import Corpus, Split
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.dialogs.readers.file_names import files_by_role
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.errors import InputError, OnError, stop
from parlai_pmem.replies.assistant_file import read_assistant_file
from parlai_pmem.replies.declarations import Script, is_declared

REHEARSALS = {"train": 110, "valid": 15, "test": 15}  # for each tool
FEW_DIALOGS = 100  # are too few to hold any out, where rehearsals can score the model


def read_project(folder: str | Path, on_error: OnError = stop, *, is_brief: bool = False) -> Corpus:
    """`is_brief` is for a model that has learnt most of the rehearsals before."""
    if not (file := _file_to_rehearse(Path(folder))):
        return read_folder(folder, on_error)
    corpus = read_folder(folder, on_error, hold_out_from=FEW_DIALOGS)
    try:
        script = Script(read_assistant_file(file), corpus.kb)
        asked = list(questions(script))
        if not (asked or script.tools):
            cause = "has no reply or tool with `asked_as`, and there is no train.jsonl"
            raise InputError(f"{file}: {cause}")
    except InputError as error:
        on_error(error)
        return replace(corpus, assistant_file=None)

    def read(split: Split) -> Sequence[Dialog]:
        count = REHEARSALS[split] // (3 if is_brief else 1)
        own, rehearsed = corpus.dialogs(split), rehearsals(script, split, count)
        return [*own, *asked, *rehearsed] if split == "train" else own or [*rehearsed] or asked

    return replace(corpus, read=read, is_rehearsed=len(corpus.dialogs("train")) < FEW_DIALOGS)


def _file_to_rehearse(folder: Path) -> Path | None:
    """The assistant.yaml, if it declares a tool or has no dialogs beside it."""
    with suppress(OSError, ValueError, RuntimeError):  # reading the folder tells these
        files = files_by_role(list(folder.expanduser().iterdir()))
        if (path := files.get("assistant")) and (
            "train" not in files or any(map(is_declared, read_assistant_file(path).tools or ()))
        ):
            return path
    return None
