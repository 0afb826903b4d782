"""`Scores` without grounding: a candidate's score is its wording's, plus the preference's bias."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from parlai_pmem.ranking.layers.scores import IMPOSSIBLE, Best, Scores, log_sum_exp
from parlai_pmem.ranking.paper.wordings import Wordings

NEGATIVES = 100  # sampled for each turn, for the margin loss
_FLOOR_SCALE = 4


@dataclass(kw_only=True)
class WordingScores(Scores):
    """`templates` is [N, wordings] here, and `responses` has the vectors of their parts."""

    wordings: Wordings
    biased: Tensor  # [N, B] the candidates that are about each turn's items
    bias: Tensor  # [N, B] never negative, and 0 for padding

    @cached_property
    def listed(self) -> Tensor:
        scores = self.templates.T.index_select(0, self.wordings.of_candidate)
        scores = scores.scatter_add_(0, self.biased.T, self.bias.T).T
        return scores if self.allowed is None else scores.where(self.allowed, IMPOSSIBLE)

    def log_total(self) -> Tensor:
        """All candidates as if they had no bias, and then what the bias adds to a few."""
        if self.allowed is not None:
            return log_sum_exp(self.listed)
        plain = log_sum_exp(self.templates + self.wordings.counts.log())[:, None]
        before = self._of_wording(self.biased)
        after = before + self.bias
        highest = torch.maximum(plain, after.amax(1, keepdim=True)).detach()
        plain, before, after = ((x - highest).clamp(min=-60).exp() for x in (plain, before, after))
        return ((plain + (after - before).sum(1, keepdim=True)).log() + highest)[:, 0]

    def of(self, located: Tensor) -> Tensor:
        return self.of_candidates(located[:, :1])[:, 0]

    def of_candidates(self, numbers: Tensor) -> Tensor:
        """[N, k] -> [N, k]"""
        bias = (self.bias[:, None] * (self.biased[:, None] == numbers[..., None])).sum(2)
        return self._of_wording(numbers) + bias

    def hinge(self, located: Tensor, margin: float) -> Tensor:
        """Supervised embeddings' loss: the mean over the sampled candidates that come too near."""
        if self.allowed is None:
            size = len(located), NEGATIVES
            sampled = torch.randint(len(self.tables.listed), size, device=located.device)
        else:
            sampled = self.allowed.float().multinomial(NEGATIVES, replacement=True)
        gaps = margin + self.of_candidates(sampled) - self.of(located)[:, None]
        gaps = gaps.relu() * (sampled != located[:, :1])
        return gaps.sum(1) / (gaps > 0).sum(1).clamp(min=1)

    def best(self, k: int) -> Best:
        """The very best is the first of the best wording, or else has a bias."""
        if self.allowed is not None or k > 1:
            return super().best(k)
        first = self.wordings.first_candidate[self.templates.T.max(0).indices]
        numbers = torch.cat([first[:, None], self.biased], dim=1).sort().values
        scores, place = self.of_candidates(numbers).max(1, keepdim=True)
        return Best(scores, numbers.gather(1, place), place.new_zeros(len(place), 1, 1))

    def count_at_least(self, bars: Tensor, turns: Tensor) -> list[int]:
        if self.allowed is not None:
            return super().count_at_least(bars, turns)
        plain = (self.templates.T[:, turns] >= bars).T.float() @ self.wordings.counts
        before, bars = self._of_wording(self.biased)[turns], bars[:, None]
        lifted = (before < bars) & (before + self.bias[turns] >= bars)
        return (plain.long() + lifted.sum(1)).tolist()

    def keeps_floor(self, templates: Tensor) -> Tensor:
        """Of unit vectors, or its gradient would use up the clipped norm of the whole update."""
        parts = self.wordings.parts[:, self.wordings.of_candidate[templates]]
        response = normalize(self.responses[parts].sum(0))
        return _FLOOR_SCALE * (self.floor_queries * response).sum(1)

    def _of_wording(self, numbers: Tensor) -> Tensor:
        return self.templates.T.gather(0, self.wordings.of_candidate[numbers].T).T
