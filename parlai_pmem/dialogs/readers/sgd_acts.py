"""Reads what SGD's users said, with their acts, which only its later release has."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from parlai_pmem.dialogs.corpus import Split
from parlai_pmem.dialogs.readers.sgd import dialog_files, split_of
from parlai_pmem.dialogs.readers.slot_data import reading_json


class ActedTurn(NamedTuple):
    text: str
    acts: frozenset[str]  # in lower case, such as "affirm" and "request_alts"
    answers: frozenset[str]  # the acts of the system's turn before it
    service: str
    has_values: bool  # a span, or an act with a value, which may be an intent's name


def read_user_turns(folder: Path, split: Split) -> list[ActedTurn]:
    """From the single-service dialogs of all services, split as `read_sgd` splits them."""
    turns: list[ActedTurn] = []
    for path in dialog_files(folder):
        with reading_json(path) as records:
            for raw in records:
                if len(raw["services"]) == 1 and split_of(raw["dialogue_id"]) == split:
                    turns.extend(_user_turns(raw))
    return turns


def _user_turns(dialog: dict[str, Any]) -> Iterator[ActedTurn]:
    before: frozenset[str] = frozenset()
    for turn in dialog["turns"]:
        (frame,) = turn["frames"]
        acts = frozenset(action["act"].lower() for action in frame["actions"])
        if turn["speaker"] == "USER":
            has_values = bool(frame["slots"]) or any(each["values"] for each in frame["actions"])
            yield ActedTurn(turn["utterance"], acts, before, frame["service"], has_values)
        before = acts
