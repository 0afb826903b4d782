"""Personalized MemN2N (Luo et al., 2019): Algorithm 1, with grounding as one more part."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from parlai_pmem.grounding.state import IN_FOCUS, NAMED_BY_SYSTEM, NAMED_BY_USER
from parlai_pmem.ranking.batch import Batch
from parlai_pmem.ranking.candidates import Tables
from parlai_pmem.ranking.catalog import Catalog, Schema
from parlai_pmem.ranking.embeddings import Embeddings, bag_numbers
from parlai_pmem.ranking.features import HISTORY, MARK, VALUE_WORD, Featurizer
from parlai_pmem.ranking.fillers import WIDTH, ItemScorer, ValueScorer
from parlai_pmem.ranking.memories import AgeingMemory, IndexedMemory, Memory, ages_and_mask
from parlai_pmem.ranking.scores import IMPOSSIBLE, Scores
from parlai_pmem.ranking.similar_users import GlobalEntries
from parlai_pmem.ranking.vocabulary import Bags
from parlai_pmem.ranking.wording_scores import WordingScores

# How often each kind of feature is hidden, against a word. A value's own words go most often, so
# that new values do as well.
_DROPOUT_FACTORS = {MARK: 0, HISTORY: 2, VALUE_WORD: 3}
_MUFFLED_DROPOUT = 0.85
_GRADES = 3  # of mention: looked up, named, and named last
_STRAY_SHARE = 0.2  # of the hidden words, which become other words of the batch


class Knowledge(NamedTuple):
    """The tensors that the network reads, but doesn't learn."""

    catalog: Catalog
    global_entries: GlobalEntries
    profile_words: Bags  # of each profile id, for the split memory
    listed_keys: Tensor  # [] keys from this one up are copied from a user


class PersonalizedMemN2N(nn.Module):
    def __init__(self, featurizer: Featurizer, schema: Schema) -> None:
        super().__init__()
        self.config = config = featurizer.config
        sizes, width = featurizer.vocabularies, config.embedding_size
        columns = len(featurizer.domain.kb.columns)
        self.A = Embeddings(len(sizes.utterance), width)
        self.W = Embeddings(len(sizes.response), width)
        if config.context_memory and config.context_attention:
            kind = AgeingMemory if config.time_features == "age" else IndexedMemory
            self.context_memory: AgeingMemory | IndexedMemory = kind(width)
        if config.profile_words == "split":
            self.profile_memory = Memory(width)
        if config.profile_embedding or config.tendency_weights:
            self.P = Embeddings(len(sizes.profile), width)
        if config.global_memory:
            self.global_memory = Memory(width)
            nn.init.zeros_(self.global_memory.R.weight)
        if config.preference:
            grades = _GRADES if config.mentioned == "graded" else 1
            self.E = Embeddings(len(sizes.profile), grades * columns)
        if config.xavier:
            for name, weight in self.named_parameters():
                nn.init.xavier_uniform_(weight)
                if isinstance(self.get_submodule(name.rpartition(".")[0]), Embeddings):
                    weight.data[0] = 0  # padding
        if config.preference and config.positive_preference:
            self.E.weight.data.abs_()
        if config.grounding:
            self.norm = nn.LayerNorm(width)
            self.residual = nn.Sequential(
                nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
            )
            self.G = Embeddings(len(sizes.grounding), WIDTH, deviation=0)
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
        query = self._read_context(utterance, profile, batch, knowledge.profile_words)
        if config.global_memory:
            query = query + self._read_global(utterance, batch, knowledge.global_entries)  # line 12
        tendency = profile if config.tendency_weights else None
        if config.grounding:
            return self._score_templates(query, tendency, batch, tables, knowledge)
        return self._score_wordings(query, tendency, batch, tables)

    def preference(self, profile: Tensor) -> Tensor:
        """Line 10: [D, attributes] -> [D, grades, columns]. The paper has one grade."""
        weights = self.E(profile).relu()
        return weights.unflatten(1, (_GRADES if self.config.mentioned == "graded" else 1, -1))

    def column_norms(self, catalog: Catalog) -> Tensor:
        """A group lasso over each column's categories. In few dialogs, any seems to matter."""
        embeddings = functional.embedding(catalog.seen, self.G.weight, padding_idx=0)
        return torch.linalg.vector_norm(embeddings, dim=(1, 2)).sum()

    def _score_wordings(
        self, query: Tensor, profile: Tensor | None, batch: Batch, tables: Tables
    ) -> Scores:
        """Lines 11 to 14 as published. Turns lie along the last axis, so look-ups copy rows."""
        wordings = tables.wordings
        assert wordings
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

    def _score_templates(
        self,
        query: Tensor,
        profile: Tensor | None,
        batch: Batch,
        tables: Tables,
        knowledge: Knowledge,
    ) -> Scores:
        """Lines 11 to 14 with grounding: over templates, and what may fill them."""
        query = self.norm(query)
        query = query + self.residual(query)
        responses = self.W(*tables.words)
        scores = query @ responses.T
        if profile is not None:
            scores = scores * (profile @ responses.T).sigmoid().index_select(0, batch.window)
        choices, keys = self._score_fillers(query, responses, batch, tables, knowledge)
        is_listed = (keys < knowledge.listed_keys)[:, tables.takes_mentions]
        named = ((choices > IMPOSSIBLE / 2) & is_listed)[..., 1:].sum(2)
        keeps_floor = self.floor(query.detach()), responses.detach()
        return Scores(tables, scores, choices, keys, tables.sizes - named, *keeps_floor)

    def _embed(self, bags: Bags) -> Tensor:
        """In training, words are hidden or swapped, and some utterances lose most of theirs.

        So each word learns what it alone means, and a stray one can't outvote the context. Live
        users say a bare "No.", or "make it Paris" where training has only "make a booking".
        """
        if not self.training or not self.config.word_dropout:
            return self.A(*bags)
        ids, offsets = bags
        rates = self.dropout_rates.index_select(0, ids)
        is_muffled = torch.rand(len(offsets), device=ids.device) < 2 * self.config.word_dropout
        is_muffled = is_muffled.index_select(0, bag_numbers(ids, offsets))
        rates = torch.where(is_muffled & (rates > 0), _MUFFLED_DROPOUT, rates)
        others = torch.randperm(len(ids), device=ids.device)
        draws = torch.rand_like(rates)
        strays = (ids * (rates > 0)).index_select(0, others) * (draws < rates * _STRAY_SHARE)
        return self.A(torch.where(draws < rates, strays, ids), offsets)

    def _read_context(
        self, utterance: Tensor, profile: Tensor | None, batch: Batch, profile_words: Bags
    ) -> Tensor:
        """Lines 5 and 6, at each hop: [N, d] -> [N, d]"""
        config, windows, width = self.config, len(batch.visible), utterance.shape[1]
        query = utterance.new_zeros(batch.visible.numel(), width)
        query = query.index_copy(0, batch.place, utterance).view(windows, -1, width)
        memories: list[tuple[nn.Module, tuple[Tensor, ...]]] = []
        if config.context_memory:
            entries = self._embed(batch.utterances).view(windows, -1, width)
            age, mask = ages_and_mask(batch.visible, entries.shape[1], config.memory_size)
            if config.context_attention:
                view = self.context_memory.view(entries, batch.first, age, mask)
                memories.append((self.context_memory, view))
            else:
                query = query + (mask == 0).to(entries.dtype) @ entries
        if config.profile_words == "split":
            mask = torch.where(batch.profile > 0, 0.0, IMPOSSIBLE)[:, None]
            memories.append((self.profile_memory, (self.A(*profile_words)[batch.profile], mask)))
        for _ in range(config.hops):
            query = sum((memory(query, *view) for memory, view in memories), query)
            if profile is not None and config.profile_embedding:
                query = query + profile[:, None]
        return query.flatten(0, 1).index_select(0, batch.place)

    def _read_global(self, query: Tensor, batch: Batch, entries: GlobalEntries) -> Tensor:
        """Lines 7 and 8, at each hop. Equal utterances are one entry, weighed by their count."""
        memory = self.A(*entries.utterances)
        log_counts = entries.log_counts.index_select(0, batch.group[batch.window])
        for _ in range(self.config.hops):
            query = query + self.global_memory(query, memory, log_counts)
        return query

    def _score_fillers(
        self,
        query: Tensor,
        responses: Tensor,
        batch: Batch,
        tables: Tables,
        knowledge: Knowledge,
    ) -> tuple[Tensor, Tensor]:
        """The `choices` and `keys` of `Scores`."""
        about = tables.item_templates
        templates, needs = responses.index_select(0, about), tables.columns[about]
        items = self.items(query, templates, needs, batch, knowledge.catalog, self.G)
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
        return torch.cat(factors, dim=1), torch.stack(keys, dim=1)
