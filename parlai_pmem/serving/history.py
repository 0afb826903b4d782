"""A conversation as a store has it: an opening, and then an event for each exchange."""

import json
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from parlai_pmem.dialogs.events import Dialog, Turn
from parlai_pmem.dialogs.readers.jsonl import to_record
from parlai_pmem.dialogs.readers.turns import parse_turn


class Opening(NamedTuple):
    dialog: dict[str, Any]  # as in a training file, with no turns yet
    is_logged: bool
    is_dry_run: bool


class Exchange(NamedTuple):
    """One is stored before each committing call too, and stands if no other of its key follows."""

    key: str
    text: str
    records: list[dict[str, Any]]  # the turns that it added to the dialog
    answer: str  # the response's body
    busy_until: float = 0  # by when its call will have returned, if its worker lives

    @property
    def turns(self) -> list[Turn]:
        return [turn for record in self.records for turn in parse_turn(record)]


def records_of(turns: Iterable[Turn]) -> list[dict[str, Any]]:
    return to_record(Dialog(tuple(turns)))["turns"]


def as_event(happened: Opening | Exchange) -> str:
    return json.dumps(happened._asdict())


def opening_in(event: str) -> Opening:
    return Opening(**json.loads(event))


def exchanges_in(events: Iterable[str]) -> list[Exchange]:
    exchanges = (Exchange(**json.loads(event)) for event in events)
    return list({each.key: each for each in exchanges}.values())


def is_busy(events: Sequence[str]) -> bool:
    return bool(events) and json.loads(events[-1]).get("busy_until", 0) > time.time()


def dialog_in(events: Sequence[str]) -> dict[str, Any]:
    """As a line of a training file."""
    turns = [turn for each in exchanges_in(events[1:]) for turn in each.records]
    return opening_in(events[0]).dialog | {"turns": turns}
