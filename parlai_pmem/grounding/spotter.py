"""Spots values that no list holds, such as a name or a date, by the words around them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from parlai_pmem.grounding.values import Mention, Values
from parlai_pmem.grounding.words import split_with_places

_OUTSIDE = -1


class Example(NamedTuple):
    text: str
    asked: int  # the number of the template that the text answers
    slots: tuple[int, ...]  # each word's, or -1


@dataclass(frozen=True)
class Spotter:
    """A logistic regression that labels each word with a slot, or with none."""

    slots: list[int]
    weights: dict[str, list[float]]  # a feature's vote for each of the slots

    @classmethod
    def fit(cls, examples: Iterable[Example], values: Values, common: Collection[str]) -> "Spotter":
        """Only `common` words become features. The others stand in for words yet to be seen."""
        from sklearn.feature_extraction import DictVectorizer  # slow to import, and seldom needed
        from sklearn.linear_model import LogisticRegression

        cases: Counter[tuple[tuple[str, ...], int]] = Counter()
        for text, asked, slots in examples:
            cases.update(zip(_features(text, asked, values, common), slots, strict=True))
        vectorizer = DictVectorizer()
        table = vectorizer.fit_transform([dict.fromkeys(features, 1) for features, _ in cases])
        labels = [slot for _, slot in cases]
        if len(set(labels)) < 2:
            return cls(labels[:1], {"always": [1.0]})
        model = LogisticRegression(C=10, max_iter=500).fit(table, labels, list(cases.values()))
        votes = model.coef_ if len(model.classes_) > 2 else np.vstack([-model.coef_, model.coef_])
        bias = model.intercept_ if len(model.classes_) > 2 else model.intercept_ * [-1, 1]
        votes[:, vectorizer.vocabulary_["always"]] += bias
        weights = dict(zip(vectorizer.feature_names_, votes.T.round(3).tolist(), strict=True))
        return cls(model.classes_.tolist(), weights)

    def spot(self, text: str, asked: int, values: Values) -> list[tuple[Mention, int]]:
        """Keyless mentions, each with its slot."""
        words, places = split_with_places(text)
        common = {word for word in words if f"0 {word}" in self.weights}
        slots = [
            self.slots[np.sum([self.weights[f] for f in each if f in self.weights], 0).argmax()]
            for each in _features(text, asked, values, common)
        ]
        spotted = []
        for slot, run in groupby(range(len(words)), slots.__getitem__):
            if slot != _OUTSIDE and (inner := [at for at in run if words[at][0].isalnum()]):
                first, last = inner[0], inner[-1]
                mention = Mention(places[first][0], places[last][1], first, last + 1, ())
                spotted.append((mention, slot))
        return spotted


def label(words: int, mentions: Iterable[tuple[Mention, int]]) -> tuple[int, ...]:
    slots = [_OUTSIDE] * words
    for mention, slot in mentions:
        slots[mention.first : mention.stop] = [slot] * (mention.stop - mention.first)
    return tuple(slots)


def _features(
    text: str, asked: int, values: Values, common: Collection[str]
) -> Sequence[tuple[str, ...]]:
    words, places = split_with_places(text)
    listed = label(len(words), ((m, values.slot_of[m.keys[0]]) for m in values.find(text)[1]))
    edge = ["<edge>"] * 3
    near = [*edge, *(word if word in common else "<rare>" for word in words), *edge]
    shapes = [*edge, *(_shape(text[start:end]) for start, end in places), *edge]
    return [
        (
            "always",
            f"asked {asked}",
            f"asked {asked} {shapes[at]}",
            f"listed {slot}",
            f"before {near[at - 2]} {near[at - 1]}",
            f"around {near[at - 1]} {shapes[at]} {near[at + 1]}",
            *(f"{step} {near[at + step]}" for step in range(-3, 3)),
            *(f"shape {step} {shapes[at + step]}" for step in range(-1, 2)),
        )
        for at, slot in enumerate(listed, len(edge))
    ]


def _shape(word: str) -> str:
    if word[0].isdigit():
        return re.sub(r"\d", "0", word)[:5]
    return "X" if word[0].isupper() else "x" if word[0].isalpha() else "."
