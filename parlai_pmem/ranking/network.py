"""Personalized MemN2N (Luo et al., 2019): Algorithm 1, with grounding as one more part."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from parlai_pmem.ranking.batch import Batch
from parlai_pmem.ranking.candidates import Tables
from parlai_pmem.ranking.catalog import Catalog, Schema
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.ranking.features import HISTORY, MARK, VALUE_WORD, Featurizer
from parlai_pmem.ranking.fillers import WIDTH, ItemScorer, ValueScorer
from parlai_pmem.ranking.memories import ContextMemory, GlobalMemory
from parlai_pmem.ranking.scores import IMPOSSIBLE, Scores
from parlai_pmem.ranking.similar_users import GlobalEntries
from parlai_pmem.ranking.vocabulary import Bags

# How often each kind of feature is hidden, against a word. A value's own words go most often, so
# that new values do as well.
_DROPOUT_FACTORS = {MARK: 0, HISTORY: 2, VALUE_WORD: 3}
_MUFFLED_DROPOUT = 0.85
_STRAY_SHARE = 0.2  # of the hidden words, which become other words of the batch


class Knowledge(NamedTuple):
    """The tensors that the network reads, but doesn't learn."""

    catalog: Catalog
    global_entries: GlobalEntries
    listed_keys: Tensor  # [] keys from this one up are copied from a user


class PersonalizedMemN2N(nn.Module):
    def __init__(self, config: RankerConfig, featurizer: Featurizer, schema: Schema) -> None:
        super().__init__()
        self.config = config
        sizes, width = featurizer.vocabularies, config.embedding_size
        columns = len(featurizer.domain.kb.columns)
        self.A = _embedding(len(sizes.utterance), width)
        self.W = _embedding(len(sizes.response), width)
        if config.context_memory:
            self.context_memory = ContextMemory(width, config.memory_size)
        if config.profile_embedding or config.tendency_weights:
            self.P = _embedding(len(sizes.profile), width)
        if config.global_memory:
            self.global_memory = GlobalMemory(width)
        if config.preference:
            self.E = _embedding(len(sizes.profile), columns)
            self.E.weight.data.abs_()  # below zero, a weight would never learn through the ReLU
        if config.grounding:
            self.norm = nn.LayerNorm(width)
            self.residual = nn.Sequential(
                nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
            )
            self.G = _embedding(len(sizes.grounding), WIDTH, deviation=0)
            attributes, numeric = len(featurizer.attributes), len(schema.numeric)
            self.items = ItemScorer(width, len(sizes.profile), attributes, columns, numeric)
            self.values = ValueScorer(width)
        self.floor = nn.Linear(width, width)

        rates = torch.tensor([0, *(_DROPOUT_FACTORS.get(f[0], 1) for f in sizes.utterance.ids)])
        self.dropout_rates: Tensor
        self.register_buffer("dropout_rates", rates * config.word_dropout, persistent=False)

    def forward(self, batch: Batch, tables: Tables, knowledge: Knowledge) -> Scores:
        config = self.config
        profile = self.P(batch.profile) if hasattr(self, "P") else None  # line 2
        utterance = self._embed(batch.words)
        query = self._read_context(utterance, profile, batch)
        if config.global_memory:
            query = query + self._read_global(utterance, batch, knowledge.global_entries)  # line 12
        if config.grounding:
            query = self.norm(query)
            query = query + self.residual(query)

        responses = self.W(*tables.words)
        scores = query @ responses.T
        if profile is not None and config.tendency_weights:  # line 13
            scores = scores * (profile @ responses.T).sigmoid().index_select(0, batch.window)
        bias = None
        if config.preference:  # lines 10 and 11
            bias = self.E(batch.profile).relu().index_select(0, batch.window) @ tables.columns.T
        keeps_floor = self.floor(query.detach()), responses.detach()

        if config.grounding:
            choices, keys = self._score_fillers(query, responses, bias, batch, tables, knowledge)
        else:
            choices, keys = (
                scores.new_zeros(len(scores), 1, 1),
                batch.time.new_zeros(len(scores), 2, 1),
            )
            if bias is not None:
                known = functional.pad(batch.items[..., 0], (1, 0))
                is_known = scores.new_zeros(len(scores), len(knowledge.catalog.cells))
                scores = scores + bias * is_known.scatter(1, known, 1.0)[:, tables.entity]

        is_listed = (keys < knowledge.listed_keys)[:, tables.takes_mentions]
        named = ((choices > IMPOSSIBLE / 2) & is_listed)[..., 1:].sum(2)
        return Scores(tables, scores, choices, keys, tables.sizes - named, *keeps_floor)

    def _embed(self, bags: Bags) -> Tensor:
        """In training, words are hidden or swapped, and some utterances lose most of theirs.

        So each word learns what it alone means, and a stray one can't outvote the context. Live
        users say a bare "No.", or "make it Paris" where training has only "make a booking".
        """
        if not self.training or not self.config.word_dropout:
            return self.A(*bags)
        ids, offsets = bags
        rates = self.dropout_rates[ids]
        is_muffled = torch.rand(len(offsets), device=ids.device) < 2 * self.config.word_dropout
        bag = torch.bucketize(torch.arange(len(ids), device=ids.device), offsets, right=True) - 1
        rates = torch.where(is_muffled[bag] & (rates > 0), _MUFFLED_DROPOUT, rates)
        others = torch.randperm(len(ids), device=ids.device)
        draws = torch.rand_like(rates)
        strays = ids[others] * ((rates[others] > 0) & (draws < rates * _STRAY_SHARE))
        return self.A(torch.where(draws < rates, strays, ids), offsets)

    def _read_context(self, utterance: Tensor, profile: Tensor | None, batch: Batch) -> Tensor:
        """Lines 5 and 6, at each hop: [N, d] -> [N, d]"""
        windows, width = len(batch.visible), utterance.shape[1]
        query = utterance.new_zeros(batch.visible.numel(), width)
        query = query.index_copy(0, batch.place, utterance).view(windows, -1, width)
        if self.config.context_memory:
            memory = self._embed(batch.utterances).view(windows, -1, width)
            view = self.context_memory.view(batch.visible, memory.shape[1])
        for _ in range(self.config.hops):
            if self.config.context_memory:
                query = query + self.context_memory(query, memory, *view)
            if profile is not None and self.config.profile_embedding:
                query = query + profile[:, None]
        return query.flatten(0, 1).index_select(0, batch.place)

    def _read_global(self, query: Tensor, batch: Batch, entries: GlobalEntries) -> Tensor:
        """Lines 7 and 8, at each hop: [N, d] -> [N, d]"""
        memory = self.A(*entries.utterances)
        log_counts = entries.log_counts[batch.group[batch.window]]
        for _ in range(self.config.hops):
            query = query + self.global_memory(query, memory, log_counts)
        return query

    def _score_fillers(
        self,
        query: Tensor,
        responses: Tensor,
        bias: Tensor | None,
        batch: Batch,
        tables: Tables,
        knowledge: Knowledge,
    ) -> tuple[Tensor, Tensor]:
        """The `choices` and `keys` of `Scores`."""
        about = tables.item_templates
        items = self.items(
            query, responses[about], tables.columns[about], batch, knowledge.catalog, self.G
        )
        if bias is not None:  # equation 9: only an item that the dialog knows gets the bias
            items = torch.cat([items[..., :1], items[..., 1:] + bias[:, about, None]], dim=2)
        values, value_keys = self.values(query, batch, tables, self.G)

        size = max(items.shape[2], values.shape[2])
        factors = [query.new_zeros(len(query), 1, 1), items, values]
        factors = [functional.pad(f, (0, size - f.shape[2]), value=IMPOSSIBLE) for f in factors]
        keys = [
            functional.pad(each, (1, size - 1 - each.shape[1]))
            for each in (batch.items[..., 0], value_keys)
        ]
        return torch.cat(factors, dim=1), torch.stack(keys, dim=1)


def _embedding(size: int, width: int, deviation: float = 0.1) -> nn.EmbeddingBag:
    bag = nn.EmbeddingBag(size, width, mode="sum", padding_idx=0)
    with torch.no_grad():
        bag.weight[1:] *= deviation
    return bag
