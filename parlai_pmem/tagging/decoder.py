"""From scores to tags: a linear-chain CRF, or without transitions the paper's softmax (2.6)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from parlai_pmem.dialogs import bio
from parlai_pmem.tagging.rows import Rows

IMPOSSIBLE = -1e4


class Decoded(NamedTuple):
    """One turn's best tags, with what a chunk's exact probability is made of."""

    tags: list[int]
    marginals: list[float]  # P(this token has its best tag)
    continuations: list[float]  # P(it continues a chunk | the token before has its best tag)

    def probability(self, first: int, after: int) -> float:
        ends = 1 - self.continuations[after] if after < len(self.tags) else 1
        return self.marginals[first] * math.prod(self.continuations[first + 1 : after]) * ends


class Decoder(nn.Module):
    """Scores are [tokens, tags], and `rows` lays them out by turn. A turn starts as after an O."""

    barred: Tensor
    continuation_of: Tensor

    def __init__(self, slots: int, crf: bool) -> None:
        super().__init__()
        tags = bio.tag_count(slots)
        continuation_of = torch.zeros(tags, dtype=torch.long)
        barred = torch.zeros(tags, tags)
        for slot in range(slots):
            chunk_tags = [bio.begin(slot), bio.inside(slot)]
            continuation_of[chunk_tags] = bio.inside(slot)
            if crf:
                barred[:, bio.inside(slot)] = IMPOSSIBLE
                barred[chunk_tags, bio.inside(slot)] = 0
        self.register_buffer("barred", barred, persistent=False)
        self.register_buffer("continuation_of", continuation_of, persistent=False)
        self.learnt = nn.Parameter(torch.zeros(tags, tags)) if crf else None

    @property
    def transitions(self) -> Tensor:
        """[from, to]"""
        return self.barred if self.learnt is None else self.barred + self.learnt

    def loss(self, scores: Tensor, tags: Tensor, rows: Rows) -> Tensor:
        """The negative log-likelihood of the tags [tokens], summed over the turns."""
        loss = nn.functional.cross_entropy(scores, tags, reduction="sum")
        if self.learnt is None:
            return loss
        transitions = self.transitions
        _, totals = _forward(_emissions(scores, rows), transitions.exp())
        path = rows.pad(tags)
        return loss + ((totals.log() - transitions[_previous(path), path]) * rows.filled).sum()

    def decode(self, scores: Tensor, rows: Rows) -> list[Decoded]:
        best = self._viterbi(rows.pad(scores), rows)
        emissions, steps = _emissions(scores, rows), self.transitions.exp()
        behind, _ = _forward(emissions, steps)
        ahead = _backward(emissions, steps, rows.filled)
        previous = _previous(best)
        marginals = _share(torch.stack(behind, 1) * ahead, best)
        continuations = _share(steps[previous] * emissions * ahead, self.continuation_of[previous])
        columns = best.tolist(), marginals.tolist(), continuations.tolist()
        return [
            Decoded(*(column[turn][:length] for column in columns))
            for turn, length in enumerate(rows.lengths)
        ]

    def _viterbi(self, scores: Tensor, rows: Rows) -> Tensor:
        """[turns, longest, tags] to [turns, longest]. Runs right to left, then reads off."""
        transitions = self.transitions
        rest = torch.zeros_like(scores[:, 0])
        choices = []
        for at in reversed(range(scores.shape[1])):
            rest, choice = (transitions + (scores[:, at] + rest)[:, None]).max(2)
            rest = rest * rows.filled[:, at, None]
            choices.append(choice)
        path = [torch.full_like(choices[0][:, :1], bio.OUTSIDE)]
        for choice in reversed(choices):
            path.append(choice.gather(1, path[-1]))
        return torch.cat(path[1:], 1)


def _emissions(scores: Tensor, rows: Rows) -> Tensor:
    """The recursions multiply probabilities, which costs far less than logsumexp."""
    return rows.pad(scores.softmax(1) + 1e-15)


def _forward(emissions: Tensor, steps: Tensor) -> tuple[list[Tensor], Tensor]:
    """Each position's forward weights, scaled to sum to 1, and the scales [turns, longest]."""
    weights, totals = [], []
    reached = steps[bio.OUTSIDE]
    for emission in emissions.unbind(1):
        weight = reached * emission
        totals.append(weight.sum(1, keepdim=True))
        weights.append(weight / totals[-1])
        reached = weights[-1] @ steps
    return weights, torch.cat(totals, 1)


def _backward(emissions: Tensor, steps: Tensor, filled: Tensor) -> Tensor:
    weights = [torch.ones_like(emissions[:, 0])]
    for at in range(emissions.shape[1] - 1, 0, -1):
        weight = (emissions[:, at] * weights[-1]) @ steps.T
        weights.append(torch.where(filled[:, at, None], weight / weight.sum(1, keepdim=True), 1.0))
    return torch.stack(weights[::-1], 1)


def _previous(path: Tensor) -> Tensor:
    return nn.functional.pad(path[:, :-1], (1, 0), value=bio.OUTSIDE)


def _share(weights: Tensor, tags: Tensor) -> Tensor:
    return weights.gather(2, tags[:, :, None]).squeeze(2) / weights.sum(2)
