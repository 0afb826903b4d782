"""Formats 1 to 3 have no tagger inside. They tell a word's slot by the words around it.

That finds values which no list holds, such as a name or a date, and settles which column is meant
by a value that several have.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from parlai_pmem.migrations.words import split, split_with_places
from parlai_pmem.values.gazetteer import Gazetteer, Mention

OUTSIDE = -1
_STEPS = range(-3, 3)  # from a word, to those that are its features


class Spot(NamedTuple):
    """Where a value is, that perhaps no list holds."""

    start: int
    end: int
    slot: int


@dataclass(frozen=True)
class Spotter:
    """A logistic regression that labels each word with a slot, or with none."""

    slots: list[int]
    weights: dict[str, list[float]]  # a feature's vote for each of the slots
    closed: Sequence[int] = ()  # slots whose values all recur, so that a new one is the exception

    def spot(self, text: str, asked: int, values: Gazetteer) -> list[Spot]:
        words, places = split_with_places(text)
        listed = {values.slot_of[key] for each in values.find(text)[1] for key in each.keys}
        settled = {OUTSIDE, *listed.intersection(self.closed)}
        slots = [self.slots[best] for best in self._votes(text, asked, values).argmax(1)]
        spotted = []
        for slot, run in groupby(range(len(words)), slots.__getitem__):
            if slot not in settled and (inner := [at for at in run if words[at][-1].isalnum()]):
                spotted.append(Spot(places[inner[0]][0], places[inner[-1]][1], slot))
        return spotted

    def settle(self, text: str, asked: int, mention: Mention, values: Gazetteer) -> Sequence[int]:
        """Of a mention's keys, the likeliest, and those of slots that training says nothing on."""
        votes = dict(zip(self.slots, self._votes(text, asked, values)[mention.first], strict=True))
        rivals = [key for key in mention.keys if key < len(values) and values.slot_of[key] in votes]
        best = max(rivals, key=lambda key: votes[values.slot_of[key]], default=0)
        return [key for key in mention.keys if key == best or key not in rivals]

    def _knows(self, word: str) -> bool:
        return any(f"{step} {word}" in self.weights for step in _STEPS)

    def _votes(self, text: str, asked: int, values: Gazetteer) -> np.ndarray:
        """[words, slots]"""
        rows, table = self._table
        common = {word for word in split(text) if self._knows(word)}
        features = _features(text, asked, values, common)
        if not features:
            return table[:0]
        return table[[[rows.get(feature, -1) for feature in each] for each in features]].sum(1)

    @cached_property
    def _table(self) -> tuple[dict[str, int], np.ndarray]:
        """Each feature's row of votes. The last row is for those that we don't know."""
        table = np.array([*self.weights.values(), [0] * len(self.slots)], float)
        return {feature: row for row, feature in enumerate(self.weights)}, table


def _label(words: int, mentions: Iterable[tuple[Mention, int]]) -> tuple[int, ...]:
    slots = [OUTSIDE] * words
    for mention, slot in mentions:
        slots[mention.first : mention.stop] = [slot] * (mention.stop - mention.first)
    return tuple(slots)


def _features(
    text: str, asked: int, values: Gazetteer, common: Collection[str]
) -> Sequence[tuple[str, ...]]:
    words, places = split_with_places(text)
    listed = _label(len(words), ((m, values.slot_of[m.keys[0]]) for m in values.find(text)[1]))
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
            *(f"{step} {near[at + step]}" for step in _STEPS),
            *(f"shape {step} {shapes[at + step]}" for step in range(-1, 2)),
        )
        for at, slot in enumerate(listed, len(edge))
    ]


def _shape(word: str) -> str:
    if word[0].isdigit():
        return re.sub(r"\d", "0", word)[:5]
    return "X" if word[0].isupper() else "x" if word[0].isalpha() else "."
