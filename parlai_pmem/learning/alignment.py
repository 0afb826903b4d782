"""Labels users' turns from the logs' calls: finds where each argument was said, in any form."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cache
from itertools import product
from typing import NamedTuple

from rapidfuzz import fuzz

from parlai_pmem.dialogs.events import Call, Dialog, Say, UserTurn
from parlai_pmem.text import english
from parlai_pmem.text.tokens import phrase, split, split_with_places, stands_alone
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.values.dates import Calendar
from parlai_pmem.values.dialog_values import as_values
from parlai_pmem.values.quantities import (
    ANY_DAY,
    DATE,
    TEXT,
    TIME,
    Kind,
    Quantity,
    as_quantity,
    find_quantities,
    normal,
)
from parlai_pmem.values.slots import Slot

_NEAR = 80  # the likeness, out of 100, of another form of a word: "moderately" for "moderate"
_EVENING = Slot(TIME, hours=(13, 23))
_DAYS_AHEAD = 15  # the furthest that a date is taken to be from a dialog that has no `now`


class Label(NamedTuple):
    at: int  # the turn
    start: int
    end: int
    slot: str
    value: str = ""  # "" if no call tells what a given span meant


class Request(NamedTuple):
    """One value of one argument, and the user's turns that could have said it, the latest first."""

    slot: str
    value: str
    turns: Sequence[int]
    is_new: bool  # the slot's earlier call had another


@dataclass
class Labelled:
    dialog: Dialog
    labels: list[Label] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    unsure: set[int] = field(default_factory=set)  # turns that may hold a value without a label

    def has(self, at: int, start: int, end: int) -> bool:
        return any(each.at == at and each.start < end and start < each.end for each in self.labels)

    def explains(self, request: Request) -> bool:
        return any(
            (each.slot, each.value) == request[:2] and each.at <= max(request.turns, default=0)
            for each in self.labels
        )


class Aligner:
    def __init__(
        self,
        tools: Mapping[str, Tool],
        kinds: Mapping[str, Kind],
        calendar: Calendar,
        synonyms: Mapping[str, Sequence[str]],
    ) -> None:
        self.tools, self.kinds, self.calendar = tools, kinds, calendar
        self.synonyms = {phrase(value): ways for value, ways in synonyms.items()}
        self.quantities = cache(lambda text, today: find_quantities(text, today, calendar))
        self.known: dict[str, set[str]] = defaultdict(set)
        self.contexts: dict[str, Counter[str]] = defaultdict(
            Counter
        )  # where each slot's values stand

    def align(self, logs: Sequence[Labelled]) -> None:
        """Places that leave no doubt come first, and then tell a bed count from a bath count."""
        for log in logs:
            log.requests = list(self._requests(log.dialog))
            for request in log.requests:
                self.known[request.slot].add(phrase(request.value))
            _give_spans_their_values(log)
        claims = [self._claims(log) for log in logs]
        for log, claimed in zip(logs, claims, strict=True):
            for request, places in claimed:
                others = (
                    each for other, found in claimed if other[:2] != request[:2] for each in found
                )
                if len(places) == 1 and not any(places[0][:3] == each[:3] for each in others):
                    self.contexts[request.slot].update(_context(log.dialog, places[0]))
        for log, claimed in zip(logs, claims, strict=True):
            self._settle(log, claimed)

    def mark_unsure(self, log: Labelled) -> None:
        """A quantity that changed before any call, or that the system repeated, had a slot too."""
        dialog = log.dialog
        for at, turn in enumerate(dialog.turns):
            for quantity in self._found(dialog, at) if isinstance(turn, UserTurn) else ():
                if (
                    quantity.kind not in self.kinds.values()
                    or log.has(at, *quantity[:2])
                    or english.points(turn.text, *quantity[:2])
                ):
                    continue
                is_echoed = at + 1 < len(dialog.turns) and any(
                    q.value == quantity.value for q in self._found(dialog, at + 1)
                )
                is_changed = any(
                    each.at > at and self.kinds.get(each.slot) == quantity.kind
                    for each in log.labels
                )
                if is_echoed or is_changed or quantity.kind in (DATE, TIME):
                    log.unsure.add(at)

    def _found(self, dialog: Dialog, at: int) -> list[Quantity]:
        return self.quantities(dialog.turns[at].text, dialog.now.date() if dialog.now else ANY_DAY)

    def _requests(self, dialog: Dialog) -> Iterator[Request]:
        said: list[int] = []
        earlier: dict[
            str, tuple[set[str], int]
        ] = {}  # each slot's values, and how much had been said
        for at, turn in enumerate(dialog.turns):
            if isinstance(turn, UserTurn):
                said.append(at)
            for parameter in self.tools[turn.name].parameters if isinstance(turn, Call) else ():
                assert isinstance(turn, Call)
                values = [
                    self._canonical(each, parameter.slot)
                    for each in as_values(turn.arguments.get(parameter.name))
                ]
                before, since = earlier.get(parameter.slot, (set(), 0))
                yield from (
                    Request(parameter.slot, v, said[since:][::-1], v not in before) for v in values
                )
                if values:
                    earlier[parameter.slot] = set(values), len(said)

    def _canonical(self, value: str, slot: str) -> str:
        quantity = as_quantity(value, self.calendar) if self.kinds[slot] != TEXT else None
        return quantity.value if quantity else value

    def _claims(self, log: Labelled) -> list[tuple[Request, list[Label]]]:
        claims = []
        for request in log.requests:
            if not any(
                each.slot == request.slot and each.at in request.turns and each.value
                for each in log.labels
            ):
                for is_exact in (True, False):
                    places = (
                        each
                        for at in request.turns
                        for each in self._places(log.dialog, at, request, is_exact)
                    )
                    if found := [each for each in places if not log.has(*each[:3])]:
                        claims.append((request, found))
                        break
        return claims

    def _places(self, dialog: Dialog, at: int, request: Request, is_exact: bool) -> Iterator[Label]:
        text, (slot, value, _, is_new) = dialog.turns[at].text, request
        if (kind := self.kinds[slot]) != TEXT:
            for quantity in self._found(dialog, at):
                readings = (
                    Slot(kind).read(quantity),
                    _EVENING.read(quantity) if kind == TIME else None,
                )
                if (
                    value in readings
                    and is_exact == (quantity.kind == kind)
                    and not english.points(text, *quantity[:2])
                ):
                    yield Label(at, quantity.start, quantity.end, slot, value)
            return
        if normal(value) in ("true", "false") or not (is_exact or is_new):
            return
        words, places = split_with_places(text)
        for wanted in map(split, (value, *self.synonyms.get(phrase(value), ()))):
            for first in range(len(words) - len(wanted) + 1 if wanted else 0):
                said, meant = " ".join(words[first : first + len(wanted)]), " ".join(wanted)
                start, end = places[first][0], places[first + len(wanted) - 1][1]
                is_near = (
                    not is_exact
                    and len(meant) > 4
                    and meant.replace(" ", "").isalpha()
                    and said[0] == meant[0]
                    and said not in self.known[slot]
                    and fuzz.ratio(said, meant) >= _NEAR
                )
                if (said == meant and is_exact and stands_alone(text, start, end)) or is_near:
                    yield Label(at, start, end, slot, value)

    def _settle(self, log: Labelled, claims: Sequence[tuple[Request, list[Label]]]) -> None:
        """Each value takes its likeliest place that is left. A worded one takes its others too."""
        scored = [
            (self._fit(log.dialog, place), number, place)
            for number, (_, places) in enumerate(claims)
            for place in places
        ]
        settled: set[int] = set()
        for _, number, place in sorted(scored, reverse=True):
            if number not in settled and not log.has(*place[:3]):
                settled.add(number)
                log.labels.append(place)
        for _, _, place in scored:
            if not log.has(*place[:3]):
                if self.kinds[place.slot] == TEXT:
                    log.labels.append(place)
                else:
                    log.unsure.add(place.at)

    def _fit(self, dialog: Dialog, place: Label) -> float:
        everywhere = self.contexts.values()
        return sum(
            math.log(
                (self.contexts[place.slot][feature] + 0.1)
                / (sum(each[feature] for each in everywhere) + 1)
            )
            for feature in _context(dialog, place)
        )


def choose_calendar(dialogs: Sequence[Dialog]) -> Calendar:
    """The conventions under which users' dates match the most arguments."""

    def matches(calendar: Calendar) -> int:
        return sum(
            len(_dates_said(dialog, dialog.now.date(), calendar) & wanted)
            for dialog in dialogs[:300]
            if dialog.now and (wanted := _dates_passed(dialog, calendar))
        )

    default = Calendar()
    options = [Calendar(*each) for each in product(*((value, not value) for value in default))]
    return (
        max(options, key=matches)
        if any(_dates_passed(each, default) for each in dialogs)
        else default
    )


def with_now(dialog: Dialog) -> Dialog:
    """For a log that doesn't say when it was: the day from which its words give its dates."""
    if dialog.now or not (wanted := _dates_passed(dialog, Calendar())):
        return dialog
    days = [date.fromisoformat(min(wanted)) - timedelta(back) for back in range(_DAYS_AHEAD)]
    day = max(days, key=lambda day: len(_dates_said(dialog, day, Calendar()) & wanted))
    return replace(dialog, now=datetime(day.year, day.month, day.day))


def _dates_passed(dialog: Dialog, calendar: Calendar) -> set[str]:
    values = (
        each
        for call in dialog.calls
        for value in call.arguments.values()
        for each in as_values(value)
    )
    return {q.value for value in values if (q := as_quantity(value, calendar)) and q.kind == DATE}


def _dates_said(dialog: Dialog, today: date, calendar: Calendar) -> set[str]:
    said = (turn.text for turn in dialog.turns if isinstance(turn, UserTurn))
    return {each.value for each in find_quantities(" | ".join(said), today, calendar)}


def _give_spans_their_values(log: Labelled) -> None:
    """Before a call, a slot's last span meant its argument. Of several, each meant itself."""
    for request in log.requests:
        spans = [
            n
            for n, each in enumerate(log.labels)
            if each.slot == request.slot and each.at in request.turns
        ]
        spelt = [
            n for n in spans if phrase(_text(log.dialog, log.labels[n])) == phrase(request.value)
        ]
        is_alone = (
            sum(other[:1] + other[2:3] == request[:1] + request[2:3] for other in log.requests) == 1
        )
        for number in spelt or spans[-1:] * is_alone:
            log.labels[number] = log.labels[number]._replace(value=request.value)


def _text(dialog: Dialog, label: Label) -> str:
    return dialog.turns[label.at].text[label.start : label.end]


def _context(dialog: Dialog, place: Label) -> Iterable[str]:
    text, before = dialog.turns[place.at].text, dialog.turns[place.at - 1]
    yield "before " + "".join(split(text[: place.start])[-1:])
    yield "after " + "".join(split(text[place.end :])[:1])[:4]
    if place.at and isinstance(before, Say):
        yield f"asked {sorted(before.acts.items()) or before.text}"
