"""The values that can be found in a text: the knowledge base's, and others that dialogs reveal.

A *slot* is a kind of value: a column, or one more, such as a day. A *key* numbers one value of
one slot. An item's key is that of its name, which is its row's number from 1. Key 0 is no value.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain, pairwise, repeat
from typing import Any, NamedTuple, Self

import numpy as np

from parlai_pmem.bulk import without_collections
from parlai_pmem.caching import cached_on_argument
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.text import tokens
from parlai_pmem.text.phrases import Phrases
from parlai_pmem.values.affixes import Affixes
from parlai_pmem.values.columns import numeric_columns

NAME = 0  # the slot of the items' names
_SHORTEST_STEM = 3  # letters. A shorter value is within many words by chance.
_PUNCTUATION = "-\u2013\u2014_.,:;!?/ "


class Mention(NamedTuple):
    start: int  # in characters
    end: int
    first: int  # in words
    stop: int
    keys: tuple[int, ...]  # more than one if several slots have this value


class Gazetteer:
    """`Gazetteer.of` makes one. A knowledge base is indexed once, however often it is extended."""

    split = staticmethod(tokens.split)
    split_with_places = staticmethod(tokens.split_with_places)
    stands_alone = staticmethod(tokens.stands_alone)

    def __init__(self, kb: KnowledgeBase) -> None:
        self.kb = kb
        self.affixes = Affixes()
        self.slots = list(kb.columns)
        self.spellings = [""]
        self.slot_of = [-1]
        self.keys_in: list[list[int]] = [[] for _ in self.slots]
        self.cells = np.zeros((len(kb.rows) + 1, len(kb.columns)), dtype=np.int32)
        self._phrases = Phrases()
        for column in range(len(kb.columns)):
            cells = [row[column] for row in kb.rows]
            keys = {cell: self._intern(column, cell) for cell in dict.fromkeys(cells) if cell}
            self.cells[1:, column] = list(map(keys.get, cells, repeat(0)))
        self._in_kb = range(1, len(self))
        # The items, ordered by the keys that they have, and where each key's end.
        self._holders = (self.cells.argsort(None, "stable") // len(kb.columns)).astype(np.int32)
        self._ends = np.bincount(self.cells.ravel()).cumsum()
        self.matching = lru_cache(maxsize=4096)(self._matching)

    @classmethod
    def of(
        cls,
        kb: KnowledgeBase,
        unlisted: Mapping[str, Sequence[str]] | None = None,
        synonyms: Sequence[Sequence[str]] = (),
        affixes: Affixes | None = None,
    ) -> Self:
        """`unlisted` maps slots to more values. A synonym is (phrase, slot, value)."""
        if cls not in (indexes := _indexes(kb)):
            with without_collections():
                indexes[cls] = cls(kb)
        if not (unlisted or synonyms or affixes):
            return indexes[cls]
        extended = indexes[cls]._with(unlisted or {}, synonyms)
        extended.affixes = affixes or extended.affixes
        return extended

    def __len__(self) -> int:
        return len(self.spellings)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(chain.from_iterable(map(str.split, self._phrases.keys, repeat(" "))))

    def phrase(self, text: str) -> str:
        return " ".join(self.split(text))

    def keys(self, text: str) -> tuple[int, ...]:
        return self._phrases.keys.get(self.phrase(text), ())

    def key(self, slot: int, text: str) -> int:
        return self.key_among(self.keys(text), slot)

    def key_among(self, keys: Iterable[int], slot: int) -> int:
        for key in keys:
            if self.slot_of[key] == slot:
                return key
        return 0

    @property
    def unlisted_keys(self) -> range:
        return range(self._in_kb.stop, len(self))

    def is_in_kb(self, key: int) -> bool:
        return key in self._in_kb

    def holders(self, key: int) -> Sequence[int]:
        """The items that have this value, in the knowledge base's order."""
        if key not in self._in_kb:
            return ()
        return self._holders[self._ends[key - 1] : self._ends[key]].data  # which yields plain ints

    def has(self, item: int, key: int) -> bool:
        column = self.slot_of[key]
        return column < len(self.kb.columns) and self.cells.item(item, column) == key

    def names(self, items: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.kb.rows[item - 1][NAME] for item in items)

    def having(self, columns: Sequence[int]) -> np.ndarray:
        """The items that have a value in each of these columns."""
        return np.flatnonzero(self.cells[:, columns].all(axis=1))

    def find(self, text: str) -> tuple[list[str], list[Mention]]:
        """The text's words, and the values among them."""
        words, places = self.words_in(text)
        return words, self.find_among(text, words, places)

    def words_in(self, text: str) -> tuple[list[str], list[tokens.Place]]:
        """With their places. An affix is a word of its own where the rest makes a value."""
        words, places = self.split_with_places(text)
        if not self.affixes:
            return words, places
        stems = [self._stem(text, *each) for each in zip(words, places, strict=True)]
        if stems == places:
            return words, places
        found = self._phrases.find([self.phrase(text[start:end]) for start, end in stems])
        in_values = {at for first, stop, _ in found for at in range(first, stop)}
        places = [
            piece
            for at, (start, end) in enumerate(places)
            for piece in pairwise(sorted({start, end, *(stems[at] if at in in_values else ())}))
        ]
        return [self.phrase(text[start:end]) for start, end in places], places

    def find_among(
        self,
        text: str,
        words: Sequence[str],
        places: Sequence[tokens.Place],
        phrases: Phrases | None = None,
    ) -> list[Mention]:
        """The same, for words whose typos are mended, or for other `phrases` than ours."""
        return [
            Mention(places[first][0], places[stop - 1][1], first, stop, keys)
            for first, stop, keys in (phrases or self._phrases).find(words)
            if self.stands_alone(text, places[first][0], places[stop - 1][1])
        ]

    def _stem(self, text: str, word: str, place: tokens.Place) -> tokens.Place:
        at, typed = place[0], text[slice(*place)]
        for start, end in () if word in self.words else self.affixes.stems(typed):
            if end - start >= _SHORTEST_STEM and self.phrase(typed[start:end]) in self.words:
                return at + start, at + end
        return place

    def _matching(self, keys: tuple[int, ...]) -> Sequence[int]:
        """The items that have all of these values, in the knowledge base's order."""
        if not keys:
            return range(1, len(self.cells))
        fewest = min(map(self.holders, keys), key=len)
        if len(keys) == 1 or not fewest:
            return fewest
        items = np.asarray(fewest)
        for key in keys:
            items = items[self.cells[items, self.slot_of[key]] == key]
        return items.data

    def _with(
        self, unlisted: Mapping[str, Sequence[str]], synonyms: Iterable[Sequence[str]]
    ) -> Self:
        twin = copy.copy(self)
        vars(twin).pop("words", None)
        twin.slots = list(dict.fromkeys([*self.slots, *unlisted]))
        twin.spellings, twin.slot_of = list(self.spellings), list(self.slot_of)
        twin.keys_in = [*map(list, self.keys_in), *([] for _ in twin.slots[len(self.slots) :])]
        twin._phrases = self._phrases.copy()
        for name, spellings in unlisted.items():
            for spelling in spellings:
                twin._intern(twin.slots.index(name), spelling)
        for synonym, name, value in synonyms:
            key = twin.key(twin.slots.index(name), value)
            if key and key not in twin.keys(synonym):
                twin._phrases.add(self.phrase(synonym), key)
        return twin

    def _intern(self, slot: int, spelling: str) -> int:
        words = self.phrase(spelling)
        is_item = slot == NAME and len(self.spellings) < len(self.cells)  # two names are two items
        alike = self._phrases.keys.get(words)
        if alike and not is_item and (key := self.key_among(alike, slot)):
            return key
        key = len(self.spellings)
        self.spellings.append(spelling)
        self.slot_of.append(slot)
        self.keys_in[slot].append(key)
        # A cell such as "-" or "?" is no reason to read punctuation as a value.
        if spelling.strip(_PUNCTUATION):
            self._phrases.add(words, key)
        return key


@cached_on_argument
def _indexes(kb: KnowledgeBase) -> dict[type, Any]:
    return {}


def profile_slot(attribute: str) -> str:
    """The slot of an attribute's values: the user's name is no item's."""
    return f"profile.{name_key(attribute)}"


@cached_on_argument
def anchor_columns(kb: KnowledgeBase) -> list[int]:
    """The columns that tell which item is meant: its name, and text that hardly any two share."""
    numeric = numeric_columns(kb)
    anchors = [NAME]
    for column in range(1, len(kb.columns)):
        cells = [row[column] for row in kb.rows if row[column]]
        if column not in numeric and len(set(cells)) >= max(0.9 * len(cells), 3):
            anchors.append(column)
    return anchors
