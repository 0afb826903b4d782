"""Reads one service of the Schema-Guided Dialogue corpus (Rastogi et al., 2020)."""

import json
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from parlai_pmem.dialogs.corpus import SPLITS, Corpus, Split
from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog, Span, Turn
from parlai_pmem.dialogs.readers.slot_data import group_acts, reading_json
from parlai_pmem.errors import InputError

_INDEX = "files_by_service.json"


def read_sgd(folder: Path, service: str) -> Corpus:
    """The dialogs that use this service alone, split by a hash of their ids."""
    index = _files_by_service(folder)
    if service not in index:
        raise InputError(f"SGD has no service {service!r}; it has {', '.join(sorted(index))}")

    @cache
    def splits() -> dict[Split, list[Dialog]]:
        found: dict[Split, list[Dialog]] = {split: [] for split in SPLITS}
        for path in (folder / name for name in index[service]):
            with reading_json(path) as records:
                for raw in records:
                    if raw["services"] == [service]:
                        turns = tuple(map(_turn, raw["turns"]))
                        dialog = Dialog(turns, id=raw["dialogue_id"], place=str(path))
                        found[_split(dialog)].append(dialog)
        return found

    return Corpus(lambda split: splits()[split])


def _files_by_service(folder: Path) -> dict[str, list[str]]:
    """Kept beside the corpus, so that later runs parse only their service's files."""
    with suppress(InputError), reading_json(folder / _INDEX) as stored:
        return {service: list(map(str, names)) for service, names in stored.items()}
    index: dict[str, list[str]] = {}
    for path in sorted(folder.glob("dialogues_*.json")):
        with reading_json(path) as records:
            for services in {tuple(raw["services"]) for raw in records}:
                if len(services) == 1:
                    index.setdefault(str(services[0]), []).append(path.name)
    if not index:
        raise InputError(f"{folder}: holds no dialogues_*.json; delete it to download it again")
    with suppress(OSError):  # a read-only data path only costs time
        (folder / _INDEX).write_text(json.dumps(index))
    return index


def _split(dialog: Dialog) -> Split:
    bucket = zlib.crc32(dialog.id.encode()) % 20
    return "test" if bucket < 3 else "valid" if bucket < 6 else "train"


def _turn(raw: dict[str, Any]) -> Turn:
    (frame,) = raw["frames"]
    if raw["speaker"] == "SYSTEM":
        acts = group_acts((action["act"], action["slot"]) for action in frame["actions"])
        return Turn(SYSTEM, raw["utterance"], acts=acts)
    spans = (Span(span["slot"], span["start"], span["exclusive_end"]) for span in frame["slots"])
    return Turn(USER, raw["utterance"], tuple(spans))
