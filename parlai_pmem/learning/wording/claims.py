"""Tells a standing answer, as "We don't deliver", from one that is true of some case alone."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from parlai_pmem.learning.wording.roles import Turn
from parlai_pmem.text import english
from parlai_pmem.text.tokens import split

_NEIGHBOURS, _AGREEMENT = 6, 0.85


class Claims:
    def __init__(self, turns: Sequence[Turn]) -> None:
        self.turns = [turn for turn in turns if turn.question_words]
        self.places = {turn: at for at, turn in enumerate(self.turns)}
        self.denials = np.array([english.denies(turn.use.turn.text) for turn in self.turns])

    def is_standing(self, turns: Sequence[Turn]) -> bool:
        """Whether others who said much the same got a yes where these did, and a no likewise."""
        if 2 * sum(map(_is_about_item, turns)) > len(turns):
            return False  # few items came up, and the next may differ
        if not (own := [self.places[turn] for turn in turns if turn in self.places][:200]):
            return True
        likeness = (self._questions[own] @ self._questions.T).toarray()
        likeness[range(len(own)), own] = -1
        nearest = np.argsort(-likeness, kind="stable")[:, : min(_NEIGHBOURS, len(own) // 2 + 1)]
        return bool((self.denials[nearest] == self.denials[own, None]).mean() >= _AGREEMENT)

    @cached_property
    def _questions(self) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

        return TfidfVectorizer(analyzer=list).fit_transform(t.question_words for t in self.turns)


def _is_about_item(turn: Turn) -> bool:
    words = set(split(turn.use.turn.text))
    return bool(turn.state.focus and words & english.PRONOUNS and not words & english.OURSELVES)
