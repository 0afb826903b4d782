"""Reads one service of the Schema-Guided Dialogue corpus (Rastogi et al., 2020)."""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from parlai_pmem.dialogs.corpus import SPLITS, Corpus, Split
from parlai_pmem.dialogs.events import Call, Dialog, Result, Say, Span, Turn, UserTurn
from parlai_pmem.dialogs.readers.answer_keys import KeyedCorpus, Meant
from parlai_pmem.dialogs.readers.slot_data import group_acts, reading_json
from parlai_pmem.errors import InputError

NOW = datetime(2019, 3, 1)  # the day on which all of its dialogs take place
_INDEX = "files_by_service.json"


def read_sgd(folder: Path, service: str) -> Corpus:
    """The dialogs that use this service alone, split by a hash of their ids.

    The first release has no calls. The later one has them, with their results.
    """
    names = _files_of(folder, service)

    @cache
    def splits() -> dict[Split, list[Dialog]]:
        found: dict[Split, list[Dialog]] = {split: [] for split in SPLITS}
        for split, dialog, _ in _dialogs(folder, names, service):
            found[split].append(dialog)
        return found

    return Corpus(lambda split: splits()[split])


def read_sgd_logs(folder: Path, service: str) -> KeyedCorpus:
    """The same dialogs as a company would have logged them, with no acts and no spans."""
    splits: dict[Split, list[Dialog]] = {split: [] for split in SPLITS}
    key: dict[tuple[str, int], Meant] = {}
    for split, dialog, meanings in _dialogs(folder, _files_of(folder, service), service):
        turns = [each if isinstance(each, Call) else type(each)(each.text) for each in dialog.turns]
        places = ((dialog.id, at) for at, turn in enumerate(turns) if isinstance(turn, Say))
        key.update(zip(places, meanings, strict=True))
        splits[split].append(dialog.with_turns(turns))
    return KeyedCorpus(Corpus(splits.__getitem__), key, read_transactional(folder, service))


def move_of(acts: Iterable[str]) -> str:
    """SGD's agent tells how many results there are at random, beside its offer."""
    return " ".join(sorted({act.lower() for act in acts} - {"inform_count"}))


def _dialogs(
    folder: Path, names: list[str], service: str
) -> Iterator[tuple[Split, Dialog, list[Meant]]]:
    for path in (folder / name for name in names):
        with reading_json(path) as records:
            for raw in (each for each in records if each["services"] == [service]):
                turns = tuple(turn for each in raw["turns"] for turn in _turns(each))
                meanings = [_meant(each) for each in raw["turns"] if each["speaker"] != "USER"]
                dialog = Dialog(turns, id=raw["dialogue_id"], place=str(path), now=NOW)
                yield split_of(dialog.id), dialog, meanings


def _meant(raw: dict[str, Any]) -> Meant:
    actions = raw["frames"][0]["actions"]
    facts = {
        each["slot"]: [*each.get("canonical_values", ()), *each.get("values", ())]
        for each in actions
        if each["act"] == "INFORM"
    }
    return Meant(move_of(each["act"] for each in actions), facts)


def _files_of(folder: Path, service: str) -> list[str]:
    index = _files_by_service(folder)
    if service not in index:
        raise InputError(f"SGD has no service {service!r}; it has {', '.join(sorted(index))}")
    return index[service]


def _files_by_service(folder: Path) -> dict[str, list[str]]:
    """Kept beside the corpus, so that later runs parse only their service's files."""
    with suppress(InputError), reading_json(folder / _INDEX) as stored:
        return {service: list(map(str, names)) for service, names in stored.items()}
    index: dict[str, list[str]] = {}
    for path in dialog_files(folder):
        with reading_json(path) as records:
            for services in {tuple(raw["services"]) for raw in records}:
                if len(services) == 1:
                    index.setdefault(str(services[0]), []).append(path.name)
    with suppress(OSError):  # a read-only data path only costs time
        (folder / _INDEX).write_text(json.dumps(index))
    return index


def dialog_files(folder: Path) -> list[Path]:
    if paths := sorted(folder.glob("dialogues_*.json")):
        return paths
    raise InputError(f"{folder}: holds no dialogues_*.json; delete it to download it again")


def split_of(dialog_id: str) -> Split:
    bucket = zlib.crc32(dialog_id.encode()) % 20
    return "test" if bucket < 3 else "valid" if bucket < 6 else "train"


def read_transactional(folder: Path, service: str) -> frozenset[str]:
    """The service's tools that its schema says to book or buy something."""
    with reading_json(folder / "schema.json") as services:
        (intents,) = (each["intents"] for each in services if each["service_name"] == service)
        return frozenset(intent["name"] for intent in intents if intent["is_transactional"])


def _turns(raw: dict[str, Any]) -> Iterator[Turn]:
    (frame,) = raw["frames"]
    if raw["speaker"] == "USER":
        spans = (
            Span(each["slot"], each["start"], each["exclusive_end"]) for each in frame["slots"]
        )
        yield UserTurn(raw["utterance"], tuple(spans))
        return
    if call := frame.get("service_call"):
        yield Call(call["method"], call["parameters"], Result(tuple(frame["service_results"])))
    acts = group_acts((action["act"], action["slot"]) for action in frame["actions"])
    yield Say(raw["utterance"], acts)
