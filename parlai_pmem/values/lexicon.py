"""The words and word pairs that a model knows from its training dialogs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from unicodedata import category

from parlai_pmem.values.gazetteer import Gazetteer, Mention

Pair = tuple[str, ...]


@dataclass(frozen=True)
class Lexicon:
    words: frozenset[str]  # the users'
    pairs: frozenset[Pair]  # a value stands as its slot's placeholder
    system_words: frozenset[str]
    placeholders: Sequence[str]

    def __contains__(self, word: str) -> bool:
        return word in self.words or word in self.system_words

    def followers(self, word: str) -> set[str]:
        return {second for first, second in self.pairs if first == word}

    def familiarity(self, pattern: Sequence[str]) -> float:
        """The share that we know of an utterance's words and pairs, punctuation aside."""
        known = [
            word in self.words or word in self.placeholders for word in pattern if is_word(word)
        ]
        if self.pairs:
            known += (pair in self.pairs for pair in pairwise(pattern) if all(map(is_word, pair)))
        return sum(known) / max(len(known), 1)

    def with_placeholders(
        self, words: list[str], mentions: Iterable[Mention], values: Gazetteer
    ) -> list[str]:
        """Each word of a value becomes its slot's placeholder."""
        pattern = list(words)
        for each in mentions:
            placeholder = self.placeholders[values.slot_of[each.keys[0]]]
            pattern[each.first : each.stop] = [placeholder] * (each.stop - each.first)
        return pattern

    @staticmethod
    def pairs_around(before: Sequence[str], word: str, after: Sequence[str]) -> list[Pair]:
        """The pairs that a word makes with its neighbours, if those are words."""
        pairs = pairwise([*before[-1:], word, *after[:1]])
        return [pair for pair in pairs if all(map(is_word, pair))]

    def is_pronounceable(self, words: Iterable[str]) -> bool:
        """Whether known words have half of its pairs of letters: "Oakland" is, and "xkcd" isn't."""
        pairs = [pair for word in words if word.isalpha() for pair in pairwise(word)]
        return sum(pair in self._letter_pairs for pair in pairs) * 2 >= len(pairs)

    @cached_property
    def _letter_pairs(self) -> set[tuple[str, str]]:
        return {pair for word in self.words | self.system_words for pair in pairwise(word)}


def is_word(token: str) -> bool:
    """An emoji is one, and so is a placeholder."""
    return len(token) > 1 or token.isalnum() or category(token) == "So"
