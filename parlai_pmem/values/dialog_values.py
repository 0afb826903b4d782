"""The gazetteer's values and items, and beyond them those that only one dialog knows."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

from parlai_pmem.dialogs.events import Fields
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.text.phrases import Phrases
from parlai_pmem.values.gazetteer import NAME, Gazetteer
from parlai_pmem.values.quantities import normal

Values = tuple[str, ...]

NO_SLOT = -1  # of a value that is only to be recognized, such as a booking's reference


class DialogValues:
    """Its own keys and items are numbered on from the gazetteer's. It only ever grows."""

    def __init__(self, gazetteer: Gazetteer) -> None:
        self.gazetteer = gazetteer
        self.first_key, self.first_item = len(gazetteer.spellings), len(gazetteer.cells)
        self.own: list[tuple[int, str]] = []  # each key's slot and spelling
        self.own_items: list[tuple[tuple[str, ...], tuple[int, ...]]] = []  # as text, and as keys
        self.phrases = Phrases()
        self._items: dict[tuple[str, ...], int] = {}

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.own, twin.own_items = list(self.own), list(self.own_items)
        twin.phrases, twin._items = self.phrases.copy(), dict(self._items)
        return twin

    def key(self, slot: int, spelling: str) -> int:
        """A value that nobody has brought up yet gets a new one."""
        words = self.gazetteer.phrase(spelling)
        for key in (*self.gazetteer.keys(spelling), *self.phrases.keys.get(words, ())):
            if self.slot_of(key) == slot:
                return key
        return self.add(slot, spelling)

    def add(self, slot: int, spelling: str) -> int:
        self.own.append((slot, spelling))
        self.phrases.add(self.gazetteer.phrase(spelling), key := self.first_key + len(self.own) - 1)
        return key

    def spell(self, key: int) -> str:
        is_own = key >= self.first_key
        return self.own[key - self.first_key][1] if is_own else self.gazetteer.spellings[key]

    def slot_of(self, key: int) -> int:
        is_own = key >= self.first_key
        return self.own[key - self.first_key][0] if is_own else self.gazetteer.slot_of[key]

    def item(self, result: str | Fields) -> int:
        """A name that the knowledge base lacks gives 0. An object's fields beat stored cells."""
        kb = self.gazetteer.kb
        if isinstance(result, str) and kb.rows:
            return 0 if (at := kb.find(result)) is None else at + 1
        result = {kb.columns[NAME]: result} if isinstance(result, str) else result
        given = {name_key(name): cell_text(value) for name, value in result.items()}
        columns = list(map(name_key, kb.columns))
        at = kb.find(given.get(columns[NAME], ""))
        stored = ("",) * len(columns) if at is None else tuple(kb.rows[at])
        row = tuple(map(given.get, columns, stored))
        if at is not None and row == stored:
            return at + 1
        if row not in self._items:
            self._items[row] = self.first_item + len(self.own_items)
            keys = (self.key(column, cell) if cell else 0 for column, cell in enumerate(row))
            self.own_items.append((row, tuple(keys)))
        return self._items[row]

    def row(self, item: int) -> Sequence[str]:
        if item >= self.first_item:
            return self.own_items[item - self.first_item][0]
        kb = self.gazetteer.kb
        return kb.rows[item - 1] if item else ("",) * len(kb.columns)

    def cells(self, item: int) -> Sequence[int]:
        if item >= self.first_item:
            return self.own_items[item - self.first_item][1]
        return self.gazetteer.cells[item].tolist()


def cell_text(value: Any) -> str:
    """A JSON value as a spreadsheet's cell would have it."""
    if isinstance(value, list):
        return ", ".join(cell_text(each) for each in value if not isinstance(each, Mapping))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        value = float(f"{value:.15g}")  # without the noise of a sum, as in 0.1 + 0.2
    return "" if value is None else str(value).strip()


def as_values(value: object) -> Values:
    return tuple(filter(None, map(cell_text, value if isinstance(value, list) else [value])))


def same(values: Sequence[str], others: Sequence[str]) -> bool:
    return values == others or sorted(map(normal, values)) == sorted(map(normal, others))
