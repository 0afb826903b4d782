"""A linear classifier over named features, small enough to be a part of a model's description."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

BIAS = ""  # the feature that every text has
_STEM = 5  # letters
_ENDING = re.compile(r"(?<=\w{3})(?:ings?|ed|(?<!s)s)$")


class WordWeights(NamedTuple):
    labels: Sequence[str] = ()
    weights: Mapping[str, Sequence[tuple[int, float]]] = {}  # (label, weight)

    def best(self, features: Iterable[str]) -> str:
        scores = [0.0] * len(self.labels)
        for feature in dict.fromkeys((BIAS, *features)):
            for label, weight in self.weights.get(feature, ()):
                scores[label] += weight
        return self.labels[scores.index(max(scores))]


def stems(words: Iterable[str]) -> list[str]:
    """Figures are left out: they are some user's own, and tell nothing of what is meant."""
    return [_stem(word) for word in words if not word.isdecimal()]


def _stem(word: str) -> str:
    return _ENDING.sub("", word)[:_STEM]


def with_pairs(words: Sequence[str]) -> Iterator[str]:
    yield from words
    yield from map(" ".join, pairwise(words))
