"""Reads a typo as the word that was meant, when there is only one that it can be."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA  # an edit adds, drops or changes a letter, or swaps two

from parlai_pmem.grounding.edits import Edit
from parlai_pmem.grounding.lexicon import Lexicon
from parlai_pmem.grounding.values import Values
from parlai_pmem.grounding.words import phrase, split, split_with_places

MAX_TYPOS = 16  # in one turn
_SHORT = 3  # letters. Such a word is corrected only by its neighbours.
_LONG = 6  # A shorter word is one edit from many real ones, so it needs more than being near.
_VERY_LONG = 10  # From here, two edits are allowed.
_REACH = 8  # words on each side, for values of several
_SIMILARITY = 0.8  # of a whole phrase to the value that it is a near miss of


class _Reading(NamedTuple):
    word: str
    is_value: bool
    fits: bool  # it completes a value of several words, or training has it beside its neighbours


class Speller:
    def __init__(self, values: Values, lexicon: Lexicon) -> None:
        self.values, self.lexicon = values, lexicon
        self._near = lru_cache(10_000)(self._find_near)
        self._phrases = cache(
            lambda slot: {k: phrase(values.spellings[k]) for k in values.keys_in[slot]}
        )

    def typos(self, text: str, spared: Sequence[tuple[int, int]] = ()) -> list[Edit]:
        """The corrections of a text, but for the `spared` stretches of it."""
        words, places = split_with_places(text)
        unknown = [
            at
            for at, (start, end) in enumerate(places)
            if words[at].isalpha()
            if words[at] not in self.lexicon and words[at] not in self.values.words
            if not any(first < end and start < last for first, last in spared)
        ]
        edits = []
        for at in unknown[:MAX_TYPOS]:
            before, after = words[max(0, at - _REACH) : at], words[at + 1 : at + 1 + _REACH]
            if meant := self._meant(before, words[at], after):
                start, end = places[at]
                edits.append(Edit(start, end, meant.title() if text[start].isupper() else meant))
                words[at] = meant
        return edits

    def near_values(self, said: str, slot: int) -> list[int]:
        """The slot's keys that a whole phrase is a near miss of. Its digits must be right."""
        words, similarity = phrase(said), OSA.normalized_similarity
        near = process.extract(
            words, self._phrases(slot), scorer=similarity, score_cutoff=_SIMILARITY, limit=None
        )
        return [
            key
            for other, _, key in near
            if _digits(other) == _digits(words) and not _is_derived(words, other)
        ]

    def _meant(self, before: list[str], typed: str, after: list[str]) -> str:
        readings = [self._read(before, word, after, typed) for word in self._near(typed)]
        plausible = [each for each in readings if each.fits or _speaks_for_itself(typed, each.word)]
        if len(plausible) > 1:
            plausible = [each for each in plausible if each.fits]
        if len(plausible) != 1:
            return ""
        word, is_value, _ = plausible[0]
        is_one_of_several = sum(each.is_value for each in readings) > 1
        return "" if is_value and (is_one_of_several or _is_derived(typed, word)) else word

    def _read(self, before: list[str], word: str, after: list[str], typed: str) -> _Reading:
        words, mentions = self.values.find(" ".join([*before, word, *after]))
        pattern = self.lexicon.with_placeholders(words, mentions, self.values)
        at = len(split(" ".join(before)))
        places = [(each.first, each.stop) for each in mentions if each.first <= at < each.stop]
        first, stop = places[0] if places else (at, at + 1)
        if pairs := self.lexicon.pairs_around(pattern[:first], pattern[at], pattern[stop:]):
            fits = self.lexicon.pairs.issuperset(pairs)
        else:
            is_close = len(typed) > _SHORT or sorted(typed) == sorted(word)
            fits = is_close and (bool(places) or word in self.lexicon.words)
        return _Reading(word, bool(places), fits or stop - first > 1)

    def _find_near(self, word: str) -> list[str]:
        edits = 2 if len(word) >= _VERY_LONG else 1
        near = []
        for length in range(len(word) - edits, len(word) + edits + 1):
            known = self._by_length.get(length, ())
            found = process.extract(
                word, known, scorer=OSA.distance, score_cutoff=edits, limit=None
            )
            near += [each for each, _, _ in found]
        spaced = (f"{word[:at]} {word[at:]}" for at in range(1, min(len(word), 30)))
        return near + list(filter(self.values.keys, spaced))

    @cached_property
    def _by_length(self) -> dict[int, list[str]]:
        by_length = defaultdict(list)
        for word in filter(str.isalpha, self.lexicon.words | self.values.words):
            by_length[len(word)].append(word)
        return by_length


def _speaks_for_itself(typed: str, word: str) -> bool:
    """A long word has few near it, and swapped or doubled letters seldom make another word."""
    return len(typed) >= _LONG or (len(typed) > _SHORT and set(typed) == set(word))


def _is_derived(typed: str, word: str) -> bool:
    """As "eighty" is from "eight", and "Romeo" from "Rome"."""
    return len(word) < _LONG and typed[:-1] == word and typed[-1] != word[-1]


def _digits(text: str) -> list[str]:
    return list(filter(str.isdigit, text))
