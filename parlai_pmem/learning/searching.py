"""Learns how the logs search: by which slots, with which limits, and how they go on from there."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from parlai_pmem.dialogs.events import SYSTEM, Call, Say
from parlai_pmem.replies.templates import ITEM
from parlai_pmem.text import english
from parlai_pmem.text.tokens import name_words, split
from parlai_pmem.tools.search import EQUALS, ORDERS, Criterion, search
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.tracking.domain import Domain, Searching
from parlai_pmem.tracking.look_ups import look_up_arguments
from parlai_pmem.tracking.replay import Moment
from parlai_pmem.tracking.state import Values
from parlai_pmem.values.quantities import NUMBER, as_quantity, normal

USUALLY, RARELY = 0.8, 0.005
_SEARCHES = 150  # that are enough to tell what a slot narrows


class _Search(NamedTuple):
    given: Mapping[int, Values]  # by slot
    results: Sequence[int] | None  # None where the log doesn't tell
    moment: Moment


def learn_searching(domain: Domain, moments: Sequence[Moment], numeric: Sequence[int]) -> Searching:
    seen = _Observations(domain)
    for moment in moments:
        if moment.action:
            seen.add(moment)
    fetching = sorted(number for number, had in seen.fetched.items() if _share(had) > 0.5)
    is_implied = not seen.sizes and not domain.tools and _share(seen.was_known, default=1) < 0.5
    with_results, with_none = seen.went_on[True], seen.went_on[False]
    with_none += (goes_on for number in fetching for goes_on in seen.went_on_without[number])
    if is_implied:
        columns = range(len(domain.kb.columns))
        filters = [
            (s, s, EQUALS)
            for s in columns
            if _share(seen.suited.get(s, ()), default=_may_be_asked_by(s, domain, numeric))
            >= USUALLY
        ]
    else:
        filters = list(_filters(domain, seen.searches, numeric))
    return Searching(
        filters,
        # Where every item always suited the user, training can't tell how much that matters.
        compared=sorted(slot for slot, cases in seen.differed.items() if _share(cases) > RARELY),
        fetching=fetching,
        offering=sorted(seen.offering) if domain.grounded else None,
        recalls_items=is_implied or _share(seen.recalled) > RARELY,
        is_implied=is_implied,
        goes_on_after_results=_share(with_results or with_none) > 0.5,
        goes_on_after_none=_share(with_none) > 0.5,
        most_results=max(seen.sizes, default=0) if domain.grounded else 0,
    )


def _may_be_asked_by(column: int, domain: Domain, numeric: Sequence[int]) -> bool:
    """People's logs are too few to show each column that the next user will name."""
    is_flag = all(normal(row[column]) in ("", "true", "false") for row in domain.kb.rows[:100])
    return domain.worded_freely and not is_flag and column not in (*domain.anchors, *numeric)


def as_search_of_kb(tool: Tool, domain: Domain, moments: Sequence[Moment]) -> Tool:
    """It is one if the built-in search finds the logs' results, and none where they have none."""
    if tool.commits or not tool.returns_items or not domain.kb.rows:
        return tool
    agreed: list[bool] = []
    for given, results, moment in filter(
        None,
        (_search_at(m) for m in moments if isinstance(m.turn, Call) and m.turn.name == tool.name),
    ):
        if results is not None and len(agreed) < _SEARCHES:
            found = search(domain.gazetteer, moment.state.criteria(given, domain.searching.filters))
            agreed.append(set(found).issuperset(results) and bool(results) == (len(found) > 0))
    return replace(tool, searches_kb=_share(agreed, default=1) >= 0.9)


def learn_units(domain: Domain, numeric: Sequence[int]) -> dict[str, int]:
    """The signs and words that stand beside each numeric column's values, or are in its name."""
    units: dict[str, set[int]] = defaultdict(set)
    for column in numeric:
        name = domain.kb.columns[column]
        beside = [
            word
            for row in domain.kb.rows[:20]
            for word in split(row[column])
            if not word.isdigit() and word not in ".,:"
        ]
        for template in domain.templates:
            for at, each in enumerate(template.placeholders):
                if (each.source, each.name) == (ITEM, name):
                    beside += english.CURRENCIES.intersection(split(template.parts[at])[-1:])
                    beside += (
                        word
                        for word in split(template.parts[at + 1])[:1]
                        if len(word) > 3 or word in english.CURRENCIES
                    )
        for word in (*name_words(name), *beside):
            units["$" if word in english.CURRENCIES else word].add(column)
    return {word: columns.pop() for word, columns in sorted(units.items()) if len(columns) == 1}


def _search_at(moment: Moment) -> _Search | None:
    turn, state = moment.turn, moment.state
    if isinstance(turn, Call) and state.domain.grounded:
        tool = state.domain.tools.get(turn.name)
        if (
            not tool
            or tool.commits
            or not tool.returns_items
            or (turn.result and turn.result.error)
        ):
            return None
        arguments = state.read_arguments(tool, turn.arguments)
        given = {
            state.domain.slot_numbers[p.slot]: arguments[p.name]
            for p in tool.parameters
            if p.name in arguments
        }
    elif (
        isinstance(turn, Call | Say)
        and moment.action
        and (turn.result or moment.action.template.is_look_up)
    ):
        given = {slot: (value,) for slot, value in look_up_arguments(moment.action, state)}
    else:
        return None
    results = (
        [item for item in map(state.values.item, turn.result.items) if item]
        if turn.result
        else None
    )
    return _Search(given, results, moment)


def _filters(
    domain: Domain, searches: Sequence[_Search], numeric: Sequence[int]
) -> Iterator[tuple[int, int, str]]:
    """A slot narrows the column whose cells agree with it, or the one that it limits most."""
    by_slot: dict[int, list[_Search]] = defaultdict(list)
    for each in searches:
        for slot in each.given:
            by_slot[slot] += [each] * bool(each.results and len(by_slot[slot]) < _SEARCHES)
    width = len(domain.kb.columns)
    equal = {
        slot: column
        for slot, own in sorted(by_slot.items())
        for column in ([slot] if slot < width else range(width) if own else ())
        if _agreement(own, slot, column, EQUALS) >= USUALLY
    }
    yield from ((slot, column, EQUALS) for slot, column in equal.items())
    for slot, own in sorted(by_slot.items()):
        quantities = (as_quantity(each.given[slot][0]) for each in own)
        if slot in equal or not own or not all(q and q.kind == NUMBER for q in quantities):
            continue

        def found(limit: tuple[int, str] | None, slot: int = slot, own: list[_Search] = own) -> int:
            total = 0
            for each in own:
                criteria = [
                    Criterion(c, EQUALS, each.given[s]) for s, c in equal.items() if s in each.given
                ]
                criteria += [Criterion(*limit, each.given[slot])] if limit else []
                total += len(search(domain.gazetteer, criteria))
            return total

        limits = [
            (c, how) for c in numeric for how in ORDERS if _agreement(own, slot, c, how) >= 0.95
        ]
        if limits and domain.kb.rows and found(best := min(limits, key=found)) < 0.95 * found(None):
            yield slot, *best


def _agreement(searches: Sequence[_Search], slot: int, column: int, comparison: str) -> float:
    return _share(
        [
            all(
                Criterion(column, comparison, each.given[slot]).admits(
                    each.moment.state.values.row(item)
                )
                for item in (each.results or ())[-20:]
            )
            for each in searches
        ],
        default=1,
    )


class _Observations:
    """Each list has one yes or no for each occasion."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.searches: list[_Search] = []
        self.sizes: list[int] = []  # of the searches that had results
        self.offering: set[int] = set()  # templates that named an item which wasn't in focus
        self.was_known: list[bool] = []  # an item that the system named
        self.recalled: list[bool] = []  # that item, or the one in focus, predates the results
        self.suited: dict[int, list[bool]] = defaultdict(list)  # that item, the belief in this slot
        self.differed: dict[int, list[bool]] = defaultdict(list)  # some known item, and that belief
        self.fetched: dict[int, list[bool]] = defaultdict(list)  # this template had results
        self.went_on: dict[bool, list[bool]] = defaultdict(list)  # after results, or after none
        self.went_on_without: dict[int, list[bool]] = defaultdict(list)  # after this template
        self._earlier: set[int] = set()  # items that the last search didn't return
        self._dialog: object = None

    def add(self, moment: Moment) -> None:
        state, action, dialog = moment.state, moment.action, moment.dialog
        assert action
        if dialog is not self._dialog:
            self._dialog, self._earlier = dialog, set()
            self.sizes += [len(dialog.known)] * bool(dialog.known)
        number, cells = self.domain.number(action.template), state.values.cells
        if action.item and action.item != state.focus:
            self.offering.add(number)
            self.was_known.append(action.item in state.items)
            for slot, belief in state.beliefs.items():
                if slot < len(self.domain.kb.columns) and belief.keys:
                    self.suited[slot].append(cells(action.item)[slot] in belief.keys)
                    self.differed[slot].append(
                        any(cells(each)[slot] not in belief.keys for each in state.items)
                    )
        is_about_focus = not set(self.domain.focus_slots).isdisjoint(
            map(state.values.slot_of, action.keys)
        )
        if (
            about := action.item or state.focus * is_about_focus
        ) and not action.template.is_look_up:
            self.recalled.append(about in self._earlier)

        searched = _search_at(moment)
        results = (searched and searched.results) or ()
        goes_on = [each.speaker for each in dialog.turns[moment.at + 1 : moment.at + 2]] == [SYSTEM]
        if action.template.is_look_up:
            self.went_on[bool(results)].append(goes_on)
        elif number >= 0 and not action.template.tool:
            self.fetched[number].append(bool(results))
            self.went_on_without[number] += [goes_on] * (not results)
        if searched:
            self.searches.append(searched)
            self.sizes += [len(results)] * bool(results)
            self._earlier = set(state.items).difference(results)


def _share(cases: Sequence[bool], default: float = 0) -> float:
    return sum(cases) / len(cases) if cases else default
