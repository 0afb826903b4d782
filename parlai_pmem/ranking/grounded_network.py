"""Lines 11 to 14 of Algorithm 1 with grounding: over templates, and what may fill them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from parlai_pmem.ranking.inputs.batch import Batch
from parlai_pmem.ranking.inputs.candidates import Tables
from parlai_pmem.ranking.inputs.catalog import Schema
from parlai_pmem.ranking.inputs.featurizer import Featurizer
from parlai_pmem.ranking.layers.embeddings import Embeddings
from parlai_pmem.ranking.layers.fillers import WIDTH, ItemScorer, ValueScorer
from parlai_pmem.ranking.layers.scores import IMPOSSIBLE, Scores
from parlai_pmem.ranking.network import Knowledge, PersonalizedMemN2N

_TRUST = 15  # turns the exemplars' scores into logits
_DIMMEST = 0.5


class GroundedMemN2N(PersonalizedMemN2N):
    def __init__(self, featurizer: Featurizer, schema: Schema) -> None:
        super().__init__(featurizer, schema)
        sizes, width = featurizer.vocabularies, self.config.embedding_size
        self.norm = nn.LayerNorm(width)
        self.residual = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.G = Embeddings(len(sizes.grounding), WIDTH, deviation=0)
        attributes, columns = len(featurizer.attributes), len(featurizer.domain.kb.columns)
        self.items = ItemScorer(width, len(sizes.profile), attributes, columns, len(schema.numeric))
        self.values = ValueScorer(width)
        self.floor = nn.Linear(width, width)
        if featurizer.only_answers:  # nothing will teach it, and an answer ends the exchange
            nn.init.zeros_(self.floor.weight)
            nn.init.zeros_(self.floor.bias)

    def score(
        self,
        query: Tensor,
        profile: Tensor | None,
        batch: Batch,
        tables: Tables,
        knowledge: Knowledge,
    ) -> Scores:
        query = self.norm(query)
        query = query + self.residual(query)
        responses = self.W(*tables.words)
        scores = query @ responses.T
        if profile is not None:
            scores = scores * (profile @ responses.T).sigmoid().index_select(0, batch.window)
        if batch.meanings:
            scores = scores + self._answers(batch.meanings.answers).index_select(1, tables.answers)
        choices, keys, lacks = self._score_fillers(query, responses, batch, tables, knowledge)
        is_named = (choices > IMPOSSIBLE / 2) & (keys < knowledge.listed_keys)[
            :, tables.takes_mentions
        ]
        is_named[:, 1 : 1 + lacks.shape[1]] &= ~lacks
        others = tables.sizes - is_named[..., 1:].sum(2)
        keeps_floor = self.floor(query.detach()), responses.detach()
        return Scores(tables, scores, choices, keys, others, *keeps_floor, lacks=lacks)

    def column_norms(self, knowledge: Knowledge) -> Tensor:
        """[categorical columns]. Their sum is a group lasso: in few dialogs, all seem to count."""
        embeddings = functional.embedding(knowledge.categories, self.G.weight, padding_idx=0)
        return torch.linalg.vector_norm(embeddings, dim=(1, 2))

    def _answers(self, answers: Tensor) -> Tensor:
        """The exemplars fit a training turn better than any new one, so training dims them."""
        if self.training:
            answers = answers * torch.empty_like(answers[:, :1]).uniform_(_DIMMEST, 1)
        return answers * _TRUST

    def _score_fillers(
        self,
        query: Tensor,
        responses: Tensor,
        batch: Batch,
        tables: Tables,
        knowledge: Knowledge,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The `choices`, `keys` and `lacks` of `Scores`."""
        if len(tables.sizes) == 1:  # no template has a placeholder
            none = batch.items.new_zeros(len(query), 2, 1)
            return query.new_zeros(len(query), 1, 1), none, none[:, :0].bool()
        about = tables.item_templates
        templates, needs = responses.index_select(0, about), tables.columns[about]
        items, lacks = self.items(query, templates, needs, batch, knowledge.categories, self.G)
        if self.config.preference:  # equation 9: only an item that the dialog knows gets the bias
            bias = (self.preference(batch.profile)[:, 0] @ needs.T).index_select(0, batch.window)
            is_known = torch.arange(items.shape[2], device=items.device) > 0
            items = items.addcmul(bias[..., None], is_known)
        values, value_keys = self.values(query, batch, tables, self.G)

        size = max(items.shape[2], values.shape[2])
        factors = [query.new_zeros(len(query), 1, 1), items, values]
        factors = [functional.pad(f, (0, size - f.shape[2]), value=IMPOSSIBLE) for f in factors]
        keys = [
            functional.pad(each, (1, size - 1 - each.shape[1]))
            for each in (batch.items[..., 0], value_keys)
        ]
        return (
            torch.cat(factors, dim=1),
            torch.stack(keys, dim=1),
            functional.pad(lacks, (0, size - lacks.shape[2])),
        )
