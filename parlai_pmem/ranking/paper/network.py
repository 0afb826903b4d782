"""Lines 11 to 14 of Algorithm 1 as published: each candidate is a bag of words."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from parlai_pmem.ranking.inputs.batch import Batch
from parlai_pmem.ranking.inputs.candidates import Tables
from parlai_pmem.ranking.inputs.catalog import Schema
from parlai_pmem.ranking.inputs.featurizer import Featurizer
from parlai_pmem.ranking.layers.scores import Scores
from parlai_pmem.ranking.network import Knowledge, PersonalizedMemN2N
from parlai_pmem.ranking.paper.wording_scores import WordingScores
from parlai_pmem.tracking.state import IN_FOCUS, NAMED_BY_SYSTEM, NAMED_BY_USER


class LiteralMemN2N(PersonalizedMemN2N):
    def __init__(self, featurizer: Featurizer, schema: Schema) -> None:
        super().__init__(featurizer, schema)
        self.floor = nn.Linear(self.config.embedding_size, self.config.embedding_size)

    def score(
        self,
        query: Tensor,
        profile: Tensor | None,
        batch: Batch,
        tables: Tables,
        knowledge: Knowledge,
    ) -> Scores:
        """Turns lie along the last axis, so look-ups copy rows."""
        wordings = tables.wordings
        parts = self.W(*tables.words)

        def products(vectors: Tensor) -> Tensor:
            by_part = parts @ vectors.T
            return torch.add(*(by_part.index_select(0, each) for each in wordings.parts))

        scores = products(query)
        if profile is not None:
            spread = functional.one_hot(batch.window, len(profile)).T.to(scores.dtype)
            scores = scores * (products(profile).sigmoid() @ spread)

        biased, bias = self._bias(batch, tables.columns, wordings.about)
        size = query.detach().norm(dim=1, keepdim=True).clamp(min=1)
        return WordingScores(
            tables,
            scores.T,
            choices=query.new_zeros(len(query), 1, 1),
            keys=biased.new_zeros(len(query), 2, 1),
            others=biased.new_ones(len(query), 1),
            floor_queries=self.floor(query.detach()) / size,
            responses=parts.detach(),
            wordings=wordings,
            biased=biased,
            bias=bias,
        )

    def _bias(self, batch: Batch, columns: Tensor, about: Tensor) -> tuple[Tensor, Tensor]:
        """Equation 9: the candidates about each turn's items, and their bias. Both are [N, B]."""
        items, flags = batch.items.unbind(2)
        is_named = flags & (NAMED_BY_USER | NAMED_BY_SYSTEM) > 0
        numbers = about[items * is_named if self.config.mentioned == "named" else items]
        biased, bias = (numbers - 1).clamp(min=0), columns.new_zeros(numbers.shape)
        if self.config.preference:
            grade = (is_named.long() + (flags & IN_FOCUS > 0)) * (self.config.mentioned == "graded")
            by_column = self.preference(batch.profile)[batch.window[:, None], grade]
            bias = (numbers > 0) * (columns[biased] * by_column[:, :, None]).sum(3)
        return biased.flatten(1), bias.flatten(1)
