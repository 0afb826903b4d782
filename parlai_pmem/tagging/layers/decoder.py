"""From scores to tags: a linear-chain CRF, or without transitions the paper's softmax (2.6)."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from parlai_pmem.dialogs import bio
from parlai_pmem.tagging.layers.rows import Rows

IMPOSSIBLE = -1e4
LEAST_CHANCE = 1e-15  # so that some path is always open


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
        log_chances = scores.log_softmax(1)
        loss = nn.functional.nll_loss(log_chances, tags, reduction="sum")
        if self.learnt is None:
            return loss
        transitions = self.transitions
        taken = rows.previous(tags, bio.OUTSIDE) * len(transitions) + tags
        gold = transitions.flatten().index_select(0, taken).sum()
        return loss - gold + _LogPartition.apply(log_chances, transitions, rows)

    def decode(self, scores: Tensor, rows: Rows) -> list[Decoded]:
        best = rows.flatten(self._viterbi(rows.pad(scores), rows))
        emissions, steps = scores.softmax(1) + LEAST_CHANCE, self.transitions.exp()
        behind, ahead = _sweep(emissions, steps, rows)
        onward, previous = emissions * ahead, rows.previous(best, bio.OUTSIDE)
        marginals = _share(behind * onward, best)
        continuations = _share(steps[previous] * onward, self.continuation_of[previous])
        table = torch.stack([best, marginals, continuations]).cpu()  # the one wait for a GPU
        columns = table[0].long().tolist(), *table[1:].tolist()
        return [
            Decoded(*(column[start:end] for column in columns))
            for start, end in pairwise([0, *rows.ends.tolist()])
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


class _LogPartition(torch.autograd.Function):
    """The log of all paths' weight. Its gradient is how often each tag and step is expected.

    The forward-backward algorithm gives that in far fewer operations than autograd's replay.
    """

    @staticmethod
    def forward(context: Any, log_chances: Tensor, transitions: Tensor, rows: Rows) -> Tensor:
        emissions, steps = log_chances.exp() + LEAST_CHANCE, transitions.exp()
        behind, ahead = _sweep(emissions, steps, rows)
        weights, onward = behind * emissions, emissions * ahead
        totals = weights.sum(1, keepdim=True)
        onward /= (behind * onward).sum(1, keepdim=True)
        outside = torch.eye(len(steps), dtype=steps.dtype, device=steps.device)[bio.OUTSIDE]
        before = rows.previous(weights / totals, outside)
        context.save_for_backward(behind * onward, steps * (before.T @ onward))
        return totals.log().sum()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        tags, steps = context.saved_tensors
        return gradient * tags, gradient * steps, None


def _sweep(emissions: Tensor, steps: Tensor, rows: Rows) -> tuple[Tensor, Tensor]:
    """For each token and tag, the scaled weight of the paths up to it, and of those on from it.

    Both directions share one loop. It multiplies probabilities, which costs less than logsumexp.
    """
    both_ways = torch.stack([rows.pad(emissions), rows.backwards.pad(emissions)])
    moves = torch.stack([steps, steps.T])
    start = torch.stack([steps[bio.OUTSIDE], torch.ones_like(steps[0])])
    reached = [start[:, None].expand_as(both_ways[:, :, 0])]
    for emission in both_ways.unbind(2)[:-1]:
        weights = reached[-1] * emission
        reached.append(weights.div_(weights.sum(2, keepdim=True)).bmm(moves))
    behind, ahead = torch.stack(reached, 2)
    return rows.flatten(behind), rows.backwards.flatten(ahead)


def _share(weights: Tensor, tags: Tensor) -> Tensor:
    return weights.gather(1, tags[:, None]).squeeze(1) / weights.sum(1)
