"""Personalized MemN2N (Luo et al., 2019): Algorithm 1, up to the scores of the candidates."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from parlai_pmem.ranking.inputs.batch import Batch
from parlai_pmem.ranking.inputs.candidates import Tables
from parlai_pmem.ranking.inputs.catalog import Schema
from parlai_pmem.ranking.inputs.featurizer import HISTORY, MARK, VALUE_WORD, Featurizer
from parlai_pmem.ranking.inputs.vocabulary import Bags
from parlai_pmem.ranking.layers.embeddings import Embeddings, bag_numbers
from parlai_pmem.ranking.layers.memories import AgeingMemory, IndexedMemory, Memory, ages_and_mask
from parlai_pmem.ranking.layers.scores import IMPOSSIBLE, Scores
from parlai_pmem.ranking.similar_users import GlobalEntries

# How often each kind of feature is hidden, against a word. A value's own words go most often, so
# that new values do as well.
_DROPOUT_FACTORS = {MARK: 0, HISTORY: 2, VALUE_WORD: 3}
_MUFFLED_DROPOUT = 0.85
_GRADES = 3  # of mention: looked up, named, and named last
_STRAY_SHARE = 0.2  # of the hidden words, which become other words of the batch


class Knowledge(NamedTuple):
    """The tensors that the network reads, but doesn't learn."""

    categories: Tensor  # [categorical columns, values] the ids of those that training saw
    global_entries: GlobalEntries
    profile_words: Bags  # of each profile id, for the split memory
    listed_keys: Tensor  # [2, 1] from these up, items and values are one dialog's own


class PersonalizedMemN2N(nn.Module, ABC):
    def __init__(self, featurizer: Featurizer, schema: Schema) -> None:
        super().__init__()
        self.config = config = featurizer.config
        self.only_answers = featurizer.only_answers
        sizes, width = featurizer.vocabularies, config.embedding_size
        columns = len(featurizer.domain.kb.columns)
        self.A = Embeddings(len(sizes.utterance), width)
        self.W = Embeddings(len(sizes.response), width)
        if featurizer.interpreter:
            self.meanings = nn.Linear(featurizer.interpreter.encoder.width, width, bias=False)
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

        rates = torch.tensor([0, *(_DROPOUT_FACTORS.get(f[0], 1) for f in sizes.utterance.ids)])
        self.dropout_rates: Tensor
        self.register_buffer("dropout_rates", rates * config.word_dropout, persistent=False)

    def forward(self, batch: Batch, tables: Tables, knowledge: Knowledge) -> Scores:
        config = self.config
        profile = self.P(batch.profile) if hasattr(self, "P") else None  # line 2
        utterance = self._embed(batch.words)
        if self.only_answers:
            return self.score(utterance, None, batch, tables, knowledge)
        if batch.meanings:
            utterance = utterance + self._project(batch.meanings.queries)
        query = self._read_context(utterance, profile, batch, knowledge.profile_words)
        if config.global_memory:
            query = query + self._read_global(utterance, batch, knowledge.global_entries)  # line 12
        tendency = profile if config.tendency_weights else None
        return self.score(query, tendency, batch, tables, knowledge)

    @abstractmethod
    def score(
        self,
        query: Tensor,
        profile: Tensor | None,
        batch: Batch,
        tables: Tables,
        knowledge: Knowledge,
    ) -> Scores:
        """Lines 11 to 14: [N, d] and the windows' profiles [D, d], to each candidate's score."""

    def preference(self, profile: Tensor) -> Tensor:
        """Line 10: [D, attributes] -> [D, grades, columns]. The paper has one grade."""
        weights = self.E(profile).relu()
        return weights.unflatten(1, (_GRADES if self.config.mentioned == "graded" else 1, -1))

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

    def _project(self, vectors: Tensor) -> Tensor:
        if self.training:
            vectors = vectors * (torch.rand_like(vectors) > 2 * self.config.word_dropout)
            vectors = vectors / max(1 - 2 * self.config.word_dropout, 0.1)
        return self.meanings(vectors)

    def _read_context(
        self, utterance: Tensor, profile: Tensor | None, batch: Batch, profile_words: Bags
    ) -> Tensor:
        """Lines 5 and 6, at each hop: [N, d] -> [N, d]"""
        config, windows, width = self.config, len(batch.visible), utterance.shape[1]
        query = utterance.new_zeros(batch.visible.numel(), width)
        query = query.index_copy(0, batch.place, utterance).view(windows, -1, width)
        memories: list[tuple[nn.Module, tuple[Tensor, ...]]] = []
        if config.context_memory:
            entries = self._embed(batch.utterances)
            if meanings := batch.meanings:
                entries = entries.index_add(0, meanings.places, self._project(meanings.entries))
            entries = entries.view(windows, -1, width)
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
