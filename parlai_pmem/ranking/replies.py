"""Reads a batch's scores out as replies, and as the ranks of its labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from parlai_pmem.devices import on_host, send
from parlai_pmem.grounding.state import DialogState
from parlai_pmem.ranking.candidates import Candidates
from parlai_pmem.ranking.scores import IMPOSSIBLE, Scores


class Reply(NamedTuple):
    text: str
    probability: float  # among all candidates
    alternatives: tuple["Reply", ...] = ()  # the runners-up, best first


class Ranking:
    """All candidates, scored for some turns. `states` has each turn's dialog."""

    def __init__(
        self,
        scores: Scores,
        candidates: Candidates,
        states: Sequence[DialogState],
        *,
        only_known: bool = False,
    ) -> None:
        self._all, self.candidates, self.states = scores, candidates, states
        self.scores = scores.only_known() if only_known else scores
        self.log_total = self.scores.log_total()

    @property
    def share(self) -> torch.Tensor:
        """[N]: how much of the probability `only_known` has left.

        A larger knowledge base than training's is no reason to doubt: its surplus isn't counted.
        """
        others = self._all.others.minimum(self._all.tables.trained_sizes)
        return (self.log_total - replace(self._all, others=others).log_total()).exp()

    def replies(self, alternatives: int = 0) -> list[Reply]:
        best = self.scores.best(1 + alternatives)
        probabilities = (best.scores - self.log_total[:, None]).exp()
        probabilities = probabilities.float().where(best.scores > IMPOSSIBLE / 2, -1)
        *found_by_turn, known = on_host(best.entries, best.keys, probabilities, self.scores.keys)
        rows = zip(*(each.tolist() for each in found_by_turn), strict=True)
        replies = []
        for turn, row in enumerate(rows):
            found: dict[str, float] = {}  # two templates can spell one text
            for entry, keys, probability in zip(*row, strict=True):
                if probability >= 0:
                    text = self.candidates.text(entry, keys, known[turn], self.states[turn].copied)
                    found.setdefault(text, min(probability, 1.0))
            first, *rest = found.items() or [("", 0.0)]
            replies.append(Reply(*first, tuple(Reply(*each) for each in rest)))
        return replies

    def judge(
        self, labels: Sequence[str | None], replies: Sequence[str]
    ) -> tuple[list[int], list[float]]:
        """The rank of each label that is given, and the loss of each that is a candidate.

        A label that isn't the reply loses its ties. One that is no candidate comes after them all.
        """
        candidates, scores = self.candidates, self.scores
        located = list(map(self._locate, range(len(labels)), labels, replies))
        nowhere = (0,) * (1 + candidates.width)
        bars = scores.of(send([each or nowhere for each in located], scores.keys.device))
        # A value that was copied for one slot can't fill another's hole.
        is_possible, losses = on_host(bars > IMPOSSIBLE / 2, self.log_total - bars)
        located = [each if fits else None for each, fits in zip(located, is_possible, strict=True)]
        sizes = [candidates.count] * len(labels)
        if scores.allowed is not None:
            sizes = scores.allowed.sum(1).tolist()
        ranks = [
            1 if a == b else size + 1 for a, b, size in zip(labels, replies, sizes, strict=True)
        ]
        if missed := [turn for turn, each in enumerate(located) if each and ranks[turn] > 1]:
            turns = send(missed, bars.device)
            for turn, count in zip(missed, scores.count_at_least(bars[turns], turns), strict=True):
                ranks[turn] = max(count, 2)
        return (
            [rank for rank, label in zip(ranks, labels, strict=True) if label is not None],
            [loss for loss, each in zip(losses.tolist(), located, strict=True) if each],
        )

    def _locate(self, turn: int, label: str | None, reply: str) -> tuple[int, ...] | None:
        if label is None:
            return None
        candidates, state, allowed = self.candidates, self.states[turn], self.scores.allowed
        response = state.parse(label)
        if label == reply:
            is_candidate = True
        elif label in candidates.rows:
            is_candidate = allowed is None or bool(allowed[turn, candidates.rows[label]])
        else:
            is_candidate = response.render(state.values, state.copied) == label
        return candidates.locate(label, response) if is_candidate else None
