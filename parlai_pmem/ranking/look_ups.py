"""Lets a builder's own function answer look-ups, with items that the model may never have seen."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.errors import InputError
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.state import DialogState

# From each argument's slot to its value; to the items, as rows or as the names of stored ones.
LookUp = Callable[[dict[str, str]], Iterable[Mapping[str, Any] | str]]

MAX_RESULTS = 1000
Row = Sequence[str]


def check_model(domain: Domain) -> None:
    if not domain.grounded or domain.searches_unasked:
        cause = "its dialogs have no look-ups" if domain.grounded else "it has no grounding"
        raise InputError(f"look_up: this model can't take one, as {cause}")


def ask(look_up: LookUp, state: DialogState, text: str, stored: KnowledgeBase) -> list[Row]:
    """The rows that answer a look-up's text, under the model's columns."""
    arguments: dict[str, str] = {}
    seen: Counter[str] = Counter()
    for key in state.arguments(text):
        seen[slot := state.values.slots[state.slot_of(key)]] += 1
        arguments[slot if seen[slot] == 1 else f"{slot} {seen[slot]}"] = state.spell(key)
    found = look_up(arguments)
    if isinstance(found, str | Mapping) or not isinstance(found, Iterable):
        raise InputError(f"look_up: must return a list of items, not {found!r:.60}")
    rows = {}
    for item in found:
        row = _row(item, stored)
        rows[name_key(row[0])] = row
        if len(rows) > MAX_RESULTS:
            raise InputError(f"look_up: returned more than {MAX_RESULTS:,} items")
    return list(rows.values())


def lacks(kb: KnowledgeBase, rows: Iterable[Row]) -> bool:
    return any((at := kb.find(row[0])) is None or list(kb.rows[at]) != list(row) for row in rows)


def named_in(text: str, domain: Domain) -> list[Row]:
    values = domain.values
    keys = (key for mention in values.find(text)[1] for key in mention.keys)
    named = (values.holders(key) for key in keys if values.slot_of[key] in domain.anchors)
    return [domain.kb.rows[item - 1] for items in named for item in items[:1]]


def narrowed(stored: Domain, rows: Iterable[Row]) -> Domain:
    """A domain of only these items, which is quick to make. It keeps the values users ask by."""
    values, columns = stored.values, stored.kb.columns
    asked_by = {*stored.filters, *stored.compared, *stored.free_slots}.difference(stored.anchors)
    vocabulary = {
        columns[slot]: [values.spellings[key] for key in values.keys_in[slot]]
        for slot in asked_by
        if slot < len(columns)
    }
    distinct = list({name_key(row[0]): row for row in rows}.values())
    domain = stored.with_kb(KnowledgeBase(columns, distinct, "look_up"))
    return replace(domain, unlisted=stored.unlisted | vocabulary)


def _row(item: Any, stored: KnowledgeBase) -> Row:
    if isinstance(item, str):
        if (at := stored.find(item)) is None:
            raise InputError(f"look_up: the model has no item {item!r:.60}; return its whole row")
        return stored.rows[at]
    if not isinstance(item, Mapping):
        raise InputError(f"look_up: an item is a dict of its columns or a name, not {item!r:.60}")
    cells = {name_key(str(key)): "" if x is None else str(x).strip() for key, x in item.items()}
    if missing := [column for column in stored.columns if name_key(column) not in cells]:
        raise InputError(f"look_up: an item lacks {', '.join(map(repr, missing))}")
    if not (row := [cells[name_key(column)] for column in stored.columns])[0]:
        raise InputError(f"look_up: an item has an empty {stored.columns[0]!r}")
    return row
