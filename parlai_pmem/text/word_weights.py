"""A linear classifier over named features, small enough to be a part of a model's description."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

BIAS = ""  # the feature that every text has
_STEM = 5  # letters


class WordWeights(NamedTuple):
    labels: Sequence[str] = ()
    weights: Mapping[str, Sequence[tuple[int, float]]] = {}  # (label, weight)

    def scores(self, features: Iterable[str]) -> list[float]:
        totals = [0.0] * len(self.labels)
        for feature in dict.fromkeys((BIAS, *features)):
            for label, weight in self.weights.get(feature, ()):
                totals[label] += weight
        return totals

    def best(self, features: Iterable[str]) -> str:
        scores = self.scores(features)
        return self.labels[scores.index(max(scores))]

    def positive(self, features: Iterable[str]) -> tuple[str, ...]:
        scores = zip(self.labels, self.scores(features), strict=True)
        return tuple(label for label, score in scores if score > 0)


def stems(words: Iterable[str]) -> list[str]:
    """Figures are left out: they are some user's own, and tell nothing of what is meant."""
    return [word[:_STEM] if word.isalpha() else word for word in words if not word.isdecimal()]


def with_pairs(words: Sequence[str]) -> Iterator[str]:
    yield from words
    yield from map(" ".join, pairwise(words))
