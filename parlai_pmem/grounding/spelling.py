"""Reads a typo as the word that was meant, when there is only one that it can be."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA  # an edit adds, drops or changes a letter, or swaps two

from parlai_pmem.grounding.edits import Edit
from parlai_pmem.grounding.lexicon import Lexicon, is_word
from parlai_pmem.grounding.values import Values
from parlai_pmem.grounding.words import phrase, split_with_places

MAX_TYPOS = 16  # in one turn
_SHORT = 3  # letters. Such a word is corrected only by its neighbours.
_LONG = 6  # A shorter word is one edit from many real ones, so it needs more than being near.
_VERY_LONG = 10  # From here, two edits are allowed.
_REACH = 8  # words on each side, for values of several
_SIMILARITY = 0.7  # of a whole phrase to the value that it is a near miss of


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
            if words[at].isalpha() and not self._knows(words[at])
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
        return [key for other, _, key in near if _digits(other) == _digits(words)]

    def _knows(self, word: str) -> bool:
        lexicon = self.lexicon
        return word in lexicon.words or word in lexicon.system_words or word in self.values.words

    def _meant(self, before: list[str], typed: str, after: list[str]) -> str:
        readings = [self._read(before, word, after, typed) for word in self._near(typed)]
        plausible = [
            each
            for each in readings
            if each.fits
            or len(typed) >= _LONG
            or (len(typed) > _SHORT and {*typed} == {*each.word})
        ]
        if len(plausible) > 1:
            plausible = [each for each in plausible if each.fits]
        if len(plausible) != 1 or (plausible[0].is_value and sum(r.is_value for r in readings) > 1):
            return ""
        return plausible[0].word

    def _read(self, before: list[str], word: str, after: list[str], typed: str) -> _Reading:
        words, mentions = self.values.find(" ".join([*before, word, *after]))
        at = len(split_with_places(" ".join(before))[0])
        first, stop, is_value = at, at + 1, False
        for each in mentions:
            placeholder = self.lexicon.placeholders[self.values.slot_of[each.keys[0]]]
            words[each.first : each.stop] = [placeholder] * (each.stop - each.first)
            if each.first <= at < each.stop:
                first, stop, is_value = each.first, each.stop, True
        pairs = [(left, words[at]) for left in words[first - 1 : first] if is_word(left)]
        pairs += ((words[at], right) for right in words[stop : stop + 1] if is_word(right))
        if pairs:
            fits = self.lexicon.pairs.issuperset(pairs)
        else:
            fits = len(typed) > _SHORT and (is_value or word in self.lexicon.words)
        return _Reading(word, is_value, fits or stop - first > 1)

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


def _digits(text: str) -> list[str]:
    return list(filter(str.isdigit, text))
