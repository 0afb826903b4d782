"""Gives each word a vector from its own turn alone, before the stateful LSTM reads it."""

import torch
from torch import Tensor, nn

from parlai_pmem.devices import send
from parlai_pmem.tagging import features
from parlai_pmem.tagging.batch import Batch
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.tagging.layers.lstm import read_rows
from parlai_pmem.tagging.layers.rows import Rows
from parlai_pmem.tagging.layers.transformer import Transformer
from parlai_pmem.tagging.vocabulary import Vocabulary

SYSTEM_TURN_SIZE = 32


class Dropout(nn.Dropout):
    """The same as torch's, whose way of drawing the mask is slower on a CPU."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return input
        return input * torch.rand_like(input).ge_(self.p).div_(1 - self.p)


class WordEmbedding(nn.Module):
    """The sum of a word's own vector, its pretrained one and its features'."""

    pretrained: Tensor

    def __init__(self, config: TaggerConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        size = config.embedding_size
        self.word_dropout = config.word_dropout
        self.words = nn.Embedding(len(vocabulary.words) + 1, size)
        nn.init.normal_(self.words.weight, std=0.1)
        # Fixed, so that a word which training never saw stays comparable with those that it did.
        self.register_buffer("pretrained", torch.zeros(len(vocabulary.pretrained_words) + 1, size))
        self.features = None
        if config.word_features:
            self.features = nn.EmbeddingBag(features.feature_count(vocabulary), size, mode="sum")
            nn.init.normal_(self.features.weight, std=0.03)

    def forward(self, ids: Tensor) -> Tensor:
        """[tokens, columns] to [tokens, embedding size]."""
        vectors = self.words(ids[:, features.WORD])
        if self.training and self.word_dropout:
            # Not UNKNOWN's vector, which would then say "a common word" more often than "a name".
            vectors = vectors * torch.rand_like(vectors[:, :1]).ge_(self.word_dropout)
        vectors = vectors + self.pretrained.index_select(0, ids[:, features.PRETRAINED_WORD])
        if self.features is not None:
            vectors = vectors + self.features(ids[:, features.FEATURES])
            vectors = nn.functional.layer_norm(vectors, vectors.shape[1:])
        return vectors


class TurnBiLSTM(nn.Module):
    """Two one-way LSTMs, which is much faster on a CPU than a packed BiLSTM."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(input_size, hidden_size, batch_first=True)
        self.leftward = nn.LSTM(input_size, hidden_size, batch_first=True)

    def forward(self, vectors: Tensor, turns: Rows) -> Tensor:
        """[tokens, input size] to [tokens, 2 * hidden size]."""
        ways = (self.rightward, turns), (self.leftward, turns.backwards)
        return torch.cat([read_rows(lstm, vectors, rows) for lstm, rows in ways], 1)


class WordEncoder(nn.Module):
    def __init__(
        self, config: TaggerConfig, vocabulary: Vocabulary, transformer: Transformer | None
    ) -> None:
        super().__init__()
        size = config.embedding_size
        self.embedding = WordEmbedding(config, vocabulary)
        self.transformer = transformer
        self.dropout = Dropout(config.dropout)
        self.size = size + (transformer.size if transformer else 0)
        self.layers = nn.ModuleList()
        if config.turn_layers:
            self.system_words = nn.EmbeddingBag(features.SYSTEM_WORD_BUCKETS, SYSTEM_TURN_SIZE)
            nn.init.normal_(self.system_words.weight, std=0.1)
            self.system_acts = nn.Linear(len(vocabulary.signals) + 1, SYSTEM_TURN_SIZE)
            self.size += SYSTEM_TURN_SIZE
        for _ in range(config.turn_layers):
            self.layers.append(TurnBiLSTM(self.size, config.hidden_size))
            self.size = 2 * config.hidden_size

    def forward(self, batch: Batch) -> Tensor:
        """[tokens, self.size]"""
        parts = [self.embedding(batch.ids)]
        if self.transformer is not None:
            parts.append(self.transformer(batch))
        if self.layers:
            parts.append(self._system_turns(batch).index_select(0, batch.turn_of_token))
        vectors = self.dropout(torch.cat(parts, 1))
        for layer in self.layers:
            vectors = self.dropout(layer(vectors, batch.tokens_by_turn))
        return vectors

    def _system_turns(self, batch: Batch) -> Tensor:
        """Its words matter where a corpus has no acts."""
        words, rows = batch.system_words
        said = self.system_words(words, send(rows.starts, batch.device))
        return self.system_acts(batch.signals) + said
