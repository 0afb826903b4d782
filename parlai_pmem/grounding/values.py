"""The values that can be found in a text: the knowledge base's, and others that dialogs reveal.

A *slot* is a kind of value: a column, or one more, such as a day. A *key* numbers one value of
one slot. An item's key is that of its name, which is its row's number from 1. Key 0 is no value.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.grounding.numbers import numeric_columns
from parlai_pmem.grounding.words import phrase, split_with_places

NAME = 0  # the slot of the items' names
_PUNCTUATION = "-\u2013\u2014_.,:;!?/ "


class Mention(NamedTuple):
    start: int  # in characters
    end: int
    first: int  # in words
    stop: int
    keys: tuple[int, ...]  # more than one if several slots have this value


class Values:
    def __init__(
        self,
        kb: KnowledgeBase,
        unlisted: Mapping[str, Sequence[str]] | None = None,
        aliases: Iterable[Sequence[str]] = (),
    ) -> None:
        """`unlisted` maps slots to more values. An alias is (phrase, slot, value)."""
        unlisted = unlisted or {}
        self.kb = kb
        self.slots = list(dict.fromkeys([*kb.columns, *unlisted]))
        self.spellings = [""]
        self.slot_of = [-1]
        self.keys_in: list[list[int]] = [[] for _ in self.slots]
        self.holders: dict[int, list[int]] = {}  # the items that have each value
        self.cells = np.zeros((len(kb.rows) + 1, len(kb.columns)), dtype=np.int32)
        self._keys: dict[str, tuple[int, ...]] = {}
        self._lengths: dict[str, list[int]] = {}  # of the phrases that start with each word

        for column in range(len(kb.columns)):
            self._add_column(column)
        for name, spellings in unlisted.items():
            for spelling in spellings:
                self._intern(self.slots.index(name), spelling)
        for alias, name, value in aliases:
            if key := self.key(self.slots.index(name), value):
                self._index(alias, key)
        self.matching = lru_cache(maxsize=4096)(self._matching)

    def __len__(self) -> int:
        return len(self.spellings)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(word for words in self._keys for word in words.split(" "))

    def keys(self, text: str) -> tuple[int, ...]:
        return self._keys.get(phrase(text), ())

    def key(self, slot: int, text: str) -> int:
        return self.key_among(self.keys(text), slot)

    def key_among(self, keys: Iterable[int], slot: int) -> int:
        for key in keys:
            if self.slot_of[key] == slot:
                return key
        return 0

    def has(self, item: int, key: int) -> bool:
        column = self.slot_of[key]
        return column < len(self.kb.columns) and self.cells[item, column] == key

    def names(self, items: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.kb.rows[item - 1][NAME] for item in items)

    def having(self, columns: Sequence[int]) -> np.ndarray:
        """The items that have a value in each of these columns."""
        return np.flatnonzero(self.cells[:, columns].all(axis=1))

    def find(self, text: str) -> tuple[list[str], list[Mention]]:
        """The text's words, and the values among them: leftmost first, then longest."""
        words, places = split_with_places(text)
        mentions = []
        stop = 0
        for first, word in enumerate(words):
            if first < stop or word not in self._lengths:
                continue
            for length in self._lengths[word]:
                if first + length > len(words):
                    continue
                if keys := self._keys.get(" ".join(words[first : first + length])):
                    stop = first + length
                    start, end = places[first][0], places[stop - 1][1]
                    mentions.append(Mention(start, end, first, stop, keys))
                    break
        return words, mentions

    def _matching(self, keys: tuple[int, ...]) -> Sequence[int]:
        """The items that have all of these values, in the knowledge base's order."""
        if not keys:
            return range(1, len(self.cells))
        items = np.array(min((self.holders.get(key, []) for key in keys), key=len), dtype=int)
        if not len(items):  # perhaps for a key that only one dialog has
            return []
        columns = [self.slot_of[key] for key in keys]
        return items[(self.cells[items][:, columns] == keys).all(axis=1)].tolist()

    def _add_column(self, column: int) -> None:
        cells = [row[column] for row in self.kb.rows]
        add = self._add if column == NAME else self._intern  # two names are two items, always
        keys = {cell: add(column, cell) for cell in dict.fromkeys(cells) if cell}
        self.cells[1:, column] = column_keys = [keys.get(cell, 0) for cell in cells]
        for item, key in enumerate(column_keys, 1):
            self.holders.setdefault(key, []).append(item)

    def _intern(self, slot: int, spelling: str) -> int:
        return self.key(slot, spelling) or self._add(slot, spelling)

    def _add(self, slot: int, spelling: str) -> int:
        key = len(self.spellings)
        self.spellings.append(spelling)
        self.slot_of.append(slot)
        self.keys_in[slot].append(key)
        # A cell such as "-" or "?" is no reason to read punctuation as a value.
        if spelling.strip(_PUNCTUATION):
            self._index(phrase(spelling), key)
        return key

    def _index(self, words: str, key: int) -> None:
        self._keys[words] = (*self._keys.get(words, ()), key)
        lengths = self._lengths.setdefault(words.partition(" ")[0], [])
        if (length := words.count(" ") + 1) not in lengths:
            lengths.append(length)
            lengths.sort(reverse=True)


def profile_slot(attribute: str) -> str:
    """The slot of an attribute's values: the user's name is no item's."""
    return f"profile.{name_key(attribute)}"


def anchor_columns(kb: KnowledgeBase) -> list[int]:
    """The columns that tell which item is meant: its name, and text that hardly any two share."""
    numeric = numeric_columns(kb)
    anchors = [NAME]
    for column in range(1, len(kb.columns)):
        cells = [row[column] for row in kb.rows if row[column]]
        if column not in numeric and len(set(cells)) >= max(0.9 * len(cells), 3):
            anchors.append(column)
    return anchors
