"""Reads one task of STAR (Mosig, Mehri and Kober, 2020), whose dialogs two people held."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from parlai_pmem.dialogs.corpus import SPLITS, Corpus, Split
from parlai_pmem.dialogs.events import Call, Dialog, Result, Say, Turn, UserTurn
from parlai_pmem.dialogs.readers.answer_keys import KeyedCorpus, Meant
from parlai_pmem.dialogs.readers.sgd import split_of
from parlai_pmem.dialogs.readers.slot_data import reading_json
from parlai_pmem.errors import InputError
from parlai_pmem.text.tokens import phrase

TASKS = ("doctor_schedule", "restaurant_book", "ride_book")
_CONSTRAINT = re.compile(r"api\.(\w+)\((.*)\)", re.DOTALL)
_SUFFIXES = {"is_less_than": "Below", "is_at_most": "AtMost"}


def read_star(folder: Path, task: str) -> KeyedCorpus:
    """Its one API is two tools here, as `check_ride` and `book_ride`, by the request's type."""
    if not (paths := sorted((folder / task).glob("*.json"))):
        raise InputError(f"{folder / task}: holds no dialogs; delete {folder} to download it again")
    splits: dict[Split, list[Dialog]] = {split: [] for split in SPLITS}
    key: dict[tuple[str, int], Meant] = {}
    subject = task.partition("_")[0]
    for path in paths:
        with reading_json(path) as raw:
            turns: list[Turn] = []
            for turn, label in _turns(raw["Events"], subject):
                if isinstance(turn, Say):
                    key[path.stem, len(turns)] = Meant(label, _facts(turn.text, turns))
                turns.append(turn)
            user = raw["AnonymizedUserWorkerID"]
        dialog = Dialog(tuple(turns), id=path.stem, place=str(path), user=user)
        splits[split_of(dialog.id)].append(dialog)
    return KeyedCorpus(Corpus(splits.__getitem__), key, frozenset([f"book_{subject}"]))


def _turns(events: Sequence[Mapping[str, Any]], subject: str) -> Iterator[tuple[Turn, str]]:
    for at, event in enumerate(events):
        match event["Agent"], event["Action"]:
            case "User", "utter":
                yield UserTurn(event["Text"]), ""
            case "Wizard", "utter" | "pick_suggestion":
                label = event.get("ActionLabel", "custom")
                yield Say(event["Text"]), "" if label == "custom" else label
            case "Wizard", "query":
                pairs = (pair for each in event["Constraints"] for pair in each.items())
                arguments = dict(_argument(*pair) for pair in pairs)
                name = f"{arguments.pop('RequestType').lower()}_{subject}"
                item = events[at + 1].get("Item", {})
                fields = {field: value for field, value in item.items() if field != "APIName"}
                result = Result(fields=fields, error="" if fields else "nothing was found")
                yield Call(name, arguments, result), ""


def _argument(name: str, constraint: str) -> tuple[str, Any]:
    match = _CONSTRAINT.fullmatch(constraint)
    comparison, text = match.groups() if match else ("", constraint)
    try:
        value = json.loads(text.lower() if text in ("True", "False") else text, strict=False)
    except ValueError:  # the wizard typed a quotation mark
        value = text.strip('"')
    return name + _SUFFIXES.get(comparison, ""), value


def _facts(text: str, earlier: Sequence[Turn]) -> dict[str, list[str]]:
    """The fields of the latest result that the text tells, but for those that echo the call."""
    call = next((turn for turn in reversed(earlier) if isinstance(turn, Call)), None)
    if not (call and call.result):
        return {}
    return {
        name: [str(value)]
        for name, value in call.result.fields.items()
        if value not in ("", *call.arguments.values())
        and f" {phrase(str(value))} " in f" {phrase(text)} "
    }
