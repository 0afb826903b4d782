"""Reads a typo as the word that was meant, when there is only one that it can be."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from parlai_pmem.caching import cached_by_word
from parlai_pmem.text.english import CURRENCIES
from parlai_pmem.text.near_words import NearWords
from parlai_pmem.text.tokens import Place, is_unspaced
from parlai_pmem.values.gazetteer import Gazetteer
from parlai_pmem.values.lexicon import Lexicon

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
    def __init__(
        self,
        values: Gazetteer,
        lexicon: Lexicon,
        open_slots: Collection[int],
        is_real: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """Nothing is corrected to a value of the `open_slots`, and no word that `is_real`."""
        self.is_real = is_real
        self.values, self.lexicon, self.open_slots = values, lexicon, open_slots
        self._near = cached_by_word(self._find_near)
        self._phrases = cache(
            lambda slot: {k: values.phrase(values.spellings[k]) for k in values.keys_in[slot]}
        )

    def mend(
        self, words: Sequence[str], places: Sequence[Place], spared: Sequence[Place] = ()
    ) -> tuple[list[str], list[Place]]:
        """The words as they were meant. Two that were typed as one share its place."""
        words, places = list(words), list(places)
        unknown = [
            at
            for at, word in enumerate(words)
            if len(word) > 1 and word.isalpha()  # "zone B" is no typo of "zone A"
            if word not in self.lexicon and word not in self.values.words
            if not is_unspaced(word)  # a syllable is one edit from many others
            if word not in CURRENCIES  # "pounds" is no typo of "sounds"
            if not self.is_real(word)
            if not any(start <= places[at][0] < end for start, end in spared)
        ]
        added = 0
        for at in unknown[:MAX_TYPOS]:
            at += added
            before, after = words[max(0, at - _REACH) : at], words[at + 1 : at + 1 + _REACH]
            typed = words[at]
            if meant := self._meant(before, typed, after).split() or self._cut(
                before, typed, after
            ):
                words[at : at + 1], places[at : at + 1] = meant, [places[at]] * len(meant)
                added += len(meant) - 1
        return words, places

    def near_values(self, said: str, slot: int) -> list[int]:
        """The slot's keys that a whole phrase is a near miss of, its digits and initials alike."""
        if is_unspaced(said):  # one character is all that tells Monday from Friday
            return []
        words, similarity = self.values.phrase(said), OSA.normalized_similarity
        near = process.extract(
            words, self._phrases(slot), scorer=similarity, score_cutoff=_SIMILARITY, limit=None
        )
        return [
            key
            for other, _, key in near
            if _codes(other) == _codes(words) and not _is_another_word(words, other)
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
        return "" if is_value and (is_one_of_several or _is_another_word(typed, word)) else word

    def _cut(self, before: list[str], typed: str, after: list[str]) -> list[str]:
        """An affix may be one edit from a known one, as its sounds follow the stem's."""
        affixes = self.values.affixes
        for size in range(2, min(len(typed) - _SHORT, _LONG + 1)) if affixes else ():
            head, tail = typed[:size], typed[-size:]
            for stem, words in (
                *(
                    (typed[:-size], [typed[:-size], each])
                    for each in _alike(tail, affixes.suffixes)
                ),
                *((typed[size:], [each, typed[size:]]) for each in _alike(head, affixes.prefixes)),
            ):
                if stem in self.values.words and self._read(before, stem, after, typed).is_value:
                    return words
        return []

    def _read(self, before: list[str], word: str, after: list[str], typed: str) -> _Reading:
        words, mentions = self.values.find(" ".join([*before, word, *after]))
        pattern = self.lexicon.with_placeholders(words, mentions, self.values)
        at = len(self.values.words_in(" ".join(before))[0])
        places = [(each.first, each.stop) for each in mentions if each.first <= at < each.stop]
        first, stop = places[0] if places else (at, at + 1)
        if pairs := self.lexicon.pairs_around(pattern[:first], pattern[at], pattern[stop:]):
            fits = self.lexicon.pairs.issuperset(pairs)
        else:
            is_close = len(typed) > _SHORT or sorted(typed) == sorted(word)
            fits = is_close and (bool(places) or word in self.lexicon.words)
        completes = stop - first > 1 and (len(typed) > 2 or set(typed) <= set(word))
        return _Reading(word, bool(places), fits or completes)

    def _find_near(self, word: str) -> list[str]:
        near = self._known.within(word, edits=2 if len(word) >= _VERY_LONG else 1)
        spaced = (f"{word[:at]} {word[at:]}" for at in range(1, min(len(word), 30)))
        return near + list(filter(self.values.keys, spaced))

    @cached_property
    def _known(self) -> NearWords:
        phrases = (each for slot in self.open_slots for each in self._phrases(slot).values())
        of_values = self.values.words.difference(*map(str.split, phrases))
        return NearWords(filter(str.isalpha, self.lexicon.words | of_values))


def _alike(typed: str, affixes: Sequence[str]) -> list[str]:
    return [each for each in affixes if OSA.distance(typed, each) <= 1]


def _speaks_for_itself(typed: str, word: str) -> bool:
    """A long word has few near it, and swapped or doubled letters seldom make another word."""
    is_long = max(len(typed), len(word)) >= _LONG
    return is_long or (len(typed) > _SHORT and set(typed) == set(word))


def _is_another_word(typed: str, word: str) -> bool:
    """Few typos look like "carrot" for "parrot", or "eighty" for "eight"."""
    rhymes = typed[1:] == word[1:]
    return rhymes or (len(word) < _LONG and typed[:-1] == word and typed[-1] not in (word[-1], "s"))


def _codes(text: str) -> list[str]:
    return [*filter(str.isdigit, text), *(word for word in text.split() if len(word) == 1)]
