"""Finds the parts of a logged reply that may be values, and what could have been their source."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from parlai_pmem.dialogs.events import is_look_up
from parlai_pmem.replies.templates import ARGUMENT, COUNT, ITEM, RESULT, STATED, Placeholder
from parlai_pmem.text import english
from parlai_pmem.text.tokens import without_unspaced
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.near_values import near_values
from parlai_pmem.tracking.state import RETURNED, DialogState
from parlai_pmem.tracking.understanding import meet
from parlai_pmem.values.gazetteer import NAME, Mention
from parlai_pmem.values.quantities import TEXT, Quantity, find_quantities, normal

_CODE = re.compile(r"[\w#]*\d(?:[\w.:/+-]*\w)?")  # a figure, with all that is joined to it
_PROPER_NAME = re.compile(r"(?<=[a-z,:] )[A-Z][a-z]+(?: [A-Z][a-z]+)*\b")
_ITEMS_COMPARED = 64  # of the known ones, with a reply that names none
_CACHED = 1 << 14
_quantities = lru_cache(_CACHED)(find_quantities)


class Option(NamedTuple):
    """One reading of a gap."""

    value: str  # as its source has it
    key: int = 0
    is_sourced: bool = True  # if not, it is another value of the slot than the state has


class Gap(NamedTuple):
    start: int
    end: int
    keys: tuple[int, ...] = ()
    meanings: frozenset[str] = frozenset()  # as `normal` gives them
    quantity: Quantity | None = None
    options: dict[Placeholder, Option] = {}  # noqa: RUF012


class Gapped(NamedTuple):
    gaps: list[Gap]
    items: tuple[int, ...]  # the one that it is likeliest about, or those that it lists
    is_anchored: bool  # it names that item, or has a value that is the item's alone

    @property
    def item(self) -> int:
        return self.items[0] if self.items else 0


def find_gaps(text: str, state: DialogState) -> Gapped:
    gaps = _stretches(text, state)
    if state.domain.worded_freely:
        gaps = _with_near_values(text, gaps, state)
    items, is_anchored = ((), False) if is_look_up(text) else _items(gaps, state)
    settled = list(_settled(state)) if gaps and not state.domain.has_candidates else []
    gaps = [gap._replace(options=dict(_options(gap, settled, state))) for gap in gaps]
    _add_item_options(gaps, items, state)
    return Gapped(_with_lists_joined(text, gaps, state), items, is_anchored)


def _stretches(text: str, state: DialogState) -> Sequence[Gap]:
    """Logs repeat their replies, and most have none of the dialog's own values."""
    words, places, mentions, by_day = state.domain.derived(_texts)(text)
    gazetteer, values = state.domain.gazetteer, state.values
    if values.own and (own := gazetteer.find_among(text, words, places, values.phrases)):
        return _longest_first(text, [*mentions, *own], state)
    if (today := state.today) not in by_day:
        by_day[today] = _longest_first(text, mentions, state)
    return by_day[today]


def _with_near_values(text: str, gaps: Sequence[Gap], state: DialogState) -> Sequence[Gap]:
    """Each takes the place of the figures and names within it, but of no exact value."""
    slot_of, anchors = state.values.slot_of, set(state.domain.anchors)
    for start, end, key in near_values(text, state):
        near = Gap(start, end, (key,), frozenset([normal(state.values.spell(key))]))
        met = (gap for gap in gaps if gap.keys and meet(gap, near))
        if not any(
            g.end - g.start >= end - start or anchors & {*map(slot_of, g.keys)} for g in met
        ):
            gaps = sorted([near, *(g for g in gaps if not meet(g, near))], key=lambda g: g.start)
    return gaps


class _Text(NamedTuple):
    words: Sequence[str]
    places: Sequence[tuple[int, int]]
    mentions: Sequence[Mention]
    gaps_by_day: dict[date, Sequence[Gap]]


def _texts(domain: Domain) -> Callable[[str], _Text]:
    @lru_cache(_CACHED)
    def read(text: str) -> _Text:
        words, places = domain.gazetteer.words_in(text)
        return _Text(words, places, domain.gazetteer.find_among(text, words, places), {})

    return read


def _longest_first(text: str, mentions: Iterable[Mention], state: DialogState) -> list[Gap]:
    """Of equals, all that they could mean."""
    domain, values = state.domain, state.values
    found = [
        Gap(
            start,
            end,
            keys,
            frozenset(map(normal, (text[start:end], *filter(_is_worded, map(values.spell, keys))))),
        )
        for start, end, _, _, keys in mentions
    ]
    if domain.grounded and not domain.has_candidates:
        found += [
            Gap(each.start, each.end, (), frozenset([each.value]), each)
            for each in _quantities(text, state.today, domain.calendar)
            if not _is_score(each, text, found)
        ]
        spaced = without_unspaced(text)  # or a whole clause would be joined to its figure
        found += (Gap(*match.span()) for match in _CODE.finditer(spaced) if not _is_unit(match[0]))
        names = (Gap(*match.span()) for match in _PROPER_NAME.finditer(text))
        found += [name for name in names if not any(meet(name, gap) for gap in found)]
    gaps: dict[tuple[int, int], Gap] = {}
    is_taken = bytearray(len(text))
    for gap in sorted(found, key=lambda gap: gap.start - gap.end):
        if twin := gaps.get(gap[:2]):
            merged = (
                twin.keys + gap.keys,
                twin.meanings | gap.meanings,
                twin.quantity or gap.quantity,
            )
            gaps[gap[:2]] = Gap(gap.start, gap.end, *merged)
        elif not any(is_taken[gap.start : gap.end]):
            is_taken[gap.start : gap.end] = b"\1" * (gap.end - gap.start)
            gaps[gap[:2]] = gap
    return [gaps[place] for place in sorted(gaps)]


def _is_worded(value: str) -> bool:
    """A synonym can stand for "yes", but a reply can't say "yes" in its place."""
    return normal(value) not in ("true", "false")


def _is_score(quantity: Quantity, text: str, known: Iterable[Gap]) -> bool:
    """Where 8 is a known value, "8/10" is no date."""
    is_out_of = text[quantity.start : quantity.end].endswith(("/5", "/10"))
    return is_out_of and any(each.start == quantity.start for each in known)


def _is_unit(code: str) -> bool:
    """In "5kg" and "4.5/5", the first number is the value."""
    return bool(re.fullmatch(r"[\d.]+(?:[a-z]{1,5}|-[a-z]+|/(?:5|10))", code))


def _items(gaps: Sequence[Gap], state: DialogState) -> tuple[tuple[int, ...], bool]:
    values, domain = state.values, state.domain
    known = list(islice(state.items, _ITEMS_COMPARED * 16)) if values.own_items else []

    def having(gap: Gap, columns: Sequence[int]) -> list[int]:
        keys = (key for key in gap.keys if values.slot_of(key) in columns)
        own = (i for i in known if any(normal(values.row(i)[c]) in gap.meanings for c in columns))
        return [*own, *(item for key in keys for item in domain.gazetteer.holders(key))]

    def evidence(item: int) -> tuple[bool, int, bool, bool]:
        cells = _meanings(tuple(values.row(item)))
        return (
            any(normal(values.row(item)[NAME]) in gap.meanings for gap in gaps),
            sum(not cells.isdisjoint(gap.meanings) for gap in gaps),
            item == state.focus,
            item in state.items,
        )

    if anchored := [item for gap in gaps for item in having(gap, domain.anchors)]:
        if len(set(anchored)) == 1:
            return (anchored[0],), True
        listed: dict[int, None] = {}
        for items in (having(gap, [NAME]) for gap in gaps):
            returned = [item for item in items if state.items.get(item, 0) & RETURNED]
            if returned and not domain.has_candidates:
                listed[max(returned, key=lambda item: evidence(item)[1])] = None
        return tuple(listed) if len(listed) > 1 else (max(anchored, key=evidence),), True
    if domain.has_candidates or not gaps or not state.items:
        return (), False
    meant = frozenset().union(*(gap.meanings for gap in gaps))
    others = islice(state.items, _ITEMS_COMPARED)
    sharing = (item for item in others if not meant.isdisjoint(_meanings(tuple(values.row(item)))))
    best = max([state.focus, *sharing], key=evidence)
    if evidence(best)[1] < 2:  # one value in common may be chance
        best = state.focus or (next(iter(state.items)) if state.results == 1 else 0)
    return (best,) if best else (), False


@lru_cache(_CACHED)
def _meanings(row: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(normal, filter(None, row)))


def _add_item_options(gaps: Sequence[Gap], items: Sequence[int], state: DialogState) -> None:
    """In a list, a value is of the item named last before it, or else of the first that has it."""
    columns, rows, current = state.domain.kb.columns, list(map(state.values.row, items)), 0
    for gap in (gap for gap in gaps if items and gap.meanings):
        named = [at for at, row in enumerate(rows) if normal(row[NAME]) in gap.meanings]
        current = named[0] if named else current
        for at in (current, *range(len(rows))):
            place = at + 1 if len(rows) > 1 else 0
            options = {
                Placeholder(ITEM, name, place=place): Option(cell)
                for name, cell in zip(columns, rows[at], strict=True)
                if cell and normal(cell) in gap.meanings
            }
            if options:
                gap.options.update(options)
                break


def _settled(state: DialogState) -> Iterator[tuple[Placeholder, dict[str, str]]]:
    """What the state could fill a gap with: each source's values, by what they mean."""
    fields = (f"{tool}.{field}" for tool, call in state.calls.items() for field in call.fields)
    for placeholder, values in (
        *((Placeholder(ARGUMENT, n), state.slot_value(n)) for n in state.domain.argument_slots),
        *((Placeholder(RESULT, name), state.field(name)) for name in fields),
        (Placeholder(COUNT), () if state.results is None else (str(state.results),)),
    ):
        yield placeholder, {normal(value): value for value in reversed(values)}


def _options(
    gap: Gap, settled: Iterable[tuple[Placeholder, dict[str, str]]], state: DialogState
) -> Iterator[tuple[Placeholder, Option]]:
    domain, values = state.domain, state.values
    names, bound = domain.gazetteer.slots, domain.argument_slots
    for key in (key for key in gap.keys if normal(values.spell(key)) in gap.meanings):
        if (slot := values.slot_of(key)) >= 0 and names[slot] not in bound:
            yield Placeholder(STATED, names[slot]), Option(values.spell(key), key)
    for placeholder, meant in settled:
        if not gap.meanings.isdisjoint(meant):
            yield placeholder, Option(next(meant[each] for each in meant if each in gap.meanings))
        elif placeholder.source == ARGUMENT and (
            key := _key_in(domain.slot_numbers[placeholder.name], gap, state)
        ):
            yield placeholder, Option(values.spell(key), key, is_sourced=False)


def _key_in(slot: int, gap: Gap, state: DialogState) -> int:
    known = state.domain.user_slots.get(slot)
    if known and known.kind != TEXT:
        is_fit = gap.quantity and gap.quantity.kind == known.kind
        return (
            state.values.key(slot, known.read(gap.quantity) or "") if gap.quantity and is_fit else 0
        )
    return next((key for key in gap.keys if state.values.slot_of(key) == slot), 0)


def _with_lists_joined(text: str, gaps: Sequence[Gap], state: DialogState) -> list[Gap]:
    """ "Ham, corn and basil" is one gap, if a slot or a field has those several values."""
    joined: list[Gap] = []
    for gap in gaps:
        if joined and (shared := _shared_lists(joined[-1], gap, state)):
            between = text[joined[-1].end : gap.start].strip()
            if between in english.CONJUNCTIONS or (len(between.split()) == 1 and len(between) < 5):
                start = joined.pop().start
                gap = Gap(
                    start, gap.end, options=dict.fromkeys(shared, Option(text[start : gap.end]))
                )
        joined.append(gap)
    return joined


def _shared_lists(one: Gap, other: Gap, state: DialogState) -> list[Placeholder]:
    return [
        each
        for each, option in other.options.items()
        if each.source in (ARGUMENT, RESULT) and option.is_sourced and each in one.options
        if len(state.slot_value(each.name) if each.source == ARGUMENT else state.field(each.name))
        > 1
    ]


def parts_around(text: str, gaps: Iterable[Gap]) -> tuple[str, ...]:
    parts, done = [], 0
    for gap in gaps:
        parts.append(text[done : gap.start])
        done = gap.end
    return (*parts, text[done:])
