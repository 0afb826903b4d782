"""The Speaker-Sensitive Dual Memory Network (Kim, Lee and Sarikaya, 2017), by section."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from parlai_pmem.devices import send
from parlai_pmem.tagging.batch import Batch
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.tagging.features import SYSTEM_WORD_BUCKETS
from parlai_pmem.tagging.layers.decoder import Decoder
from parlai_pmem.tagging.layers.lstm import read_rows
from parlai_pmem.tagging.layers.memory import Entries, Memory
from parlai_pmem.tagging.layers.tag_scores import TagScores
from parlai_pmem.tagging.layers.transformer import Transformer
from parlai_pmem.tagging.layers.word_encoder import Dropout, WordEncoder
from parlai_pmem.tagging.vocabulary import Vocabulary


class Past(NamedTuple):
    """All that a dialog's later turns need of its earlier ones."""

    state: Tensor  # [2, hidden size]: the stateful LSTM's output and cell
    memories: dict[str, Entries]


class SSDMN(nn.Module):
    def __init__(
        self, config: TaggerConfig, vocabulary: Vocabulary, transformer: Transformer | None = None
    ) -> None:
        super().__init__()
        self.config = config
        size = config.hidden_size
        self.word_encoder = WordEncoder(config, vocabulary, transformer)
        self.stateful_lstm = nn.LSTM(self.word_encoder.size, size, batch_first=True)  # 2.2
        self.memories = nn.ModuleDict()  # 2.4
        if config.user_memory != "none" or config.system_memory == "utterances":
            self.memories["user"] = Memory(size, config.memory_turns, config.act_types)
        if config.system_memory == "utterances":
            self.system_words = nn.Embedding(SYSTEM_WORD_BUCKETS, config.embedding_size)
            nn.init.normal_(self.system_words.weight, std=0.1)
            self.system_lstm = nn.LSTM(config.embedding_size, size, batch_first=True)
        elif config.system_memory != "none":
            self.projection = nn.Linear(len(vocabulary.signals) + 1, size, bias=False)  # 2.3: P
            reach = 1 if config.system_memory == "last" else config.memory_turns
            self.memories["system"] = Memory(size, reach, config.act_types)
        self.dropout = Dropout(config.dropout)
        width = size * (1 + len(self.memories)) + self.word_encoder.size * bool(config.turn_layers)
        self.tag_scores = TagScores(width, config, vocabulary)  # 2.6
        self.decoder = Decoder(len(vocabulary.labels), config.crf)

    def forward(
        self, batch: Batch, pasts: Sequence[Past] | None = None
    ) -> tuple[Tensor, list[Past]]:
        """Tag scores [tokens, tags]. Given each dialog's past, also its past after the batch.

        With pasts, the dialogs come longest first.
        """
        words = self.word_encoder(batch)
        hidden, states = self._read_statefully(words, batch, pasts)
        said = self._system_entries(batch)
        if not pasts and not batch.turn_numbers.any():
            return self._score(words, hidden, self._recall_at_start(hidden, said, batch), batch), []
        contents = self._new_entries(hidden, said, batch)
        if pasts:
            for name, entries in contents.items():
                earlier = Entries.stack([past.memories[name] for past in pasts])
                contents[name] = earlier.extend(entries)
        recalled = [self._recall(name, hidden, contents[name], batch) for name in self.memories]
        scores = self._score(words, hidden, recalled, batch)
        return scores, self._pasts(states, contents, batch) if pasts else []

    def empty_past(self) -> Past:
        state = self.tag_scores.output.weight.new_zeros(2, self.config.hidden_size)
        nothing = Entries(state[:0], np.zeros(0, dtype=np.int64))
        return Past(state, dict.fromkeys(self.memories, nothing))

    def _read_statefully(
        self, words: Tensor, batch: Batch, pasts: Sequence[Past] | None
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """One run over each dialog's user turns, end to end."""
        rows = batch.tokens_by_dialog
        if not pasts:
            return read_rows(self.stateful_lstm, words, rows), ()
        padded = rows.pad(words)
        start = torch.stack([past.state for past in pasts], 1).split(1)
        if len(pasts) == 1:
            hidden, end = self.stateful_lstm(padded, start)
        else:  # packing is slower, but stops each state at its own dialog's last word
            packed = pack_padded_sequence(padded, list(rows.lengths), batch_first=True)
            packed, end = self.stateful_lstm(packed, start)
            hidden, _ = pad_packed_sequence(packed, batch_first=True)
        return rows.flatten(hidden), torch.cat(end).unbind(1)

    def _system_entries(self, batch: Batch) -> dict[str, Tensor]:
        """A vector for each system turn, under the name of the memory that holds them."""
        if self.config.system_memory == "none":
            return {}
        if self.config.system_memory != "utterances":
            return {"system": self.projection(batch.signals)}
        words, rows = batch.system_words
        embedded = self.dropout(self.system_words(words))
        return {"user": read_rows(self.system_lstm, embedded, rows)[rows.last_items]}

    def _new_entries(
        self, hidden: Tensor, said: dict[str, Tensor], batch: Batch
    ) -> dict[str, Entries]:
        """A turn may read the system turn that it answers, but only earlier user turns."""
        turns, by_dialog = batch.turn_numbers, batch.turns_by_dialog
        contents = {}
        if self.config.user_memory == "words":
            tokens, rows = batch.remembered_tokens
            vectors = hidden.index_select(0, send(tokens, batch.device))
            since = batch.turn_number_of_token[tokens] + 1
            contents["user"] = Entries.by_dialog(vectors, since, rows)
        elif self.config.user_memory == "utterances":
            utterances = hidden[batch.tokens_by_turn.last_items]
            contents["user"] = Entries.by_dialog(utterances, turns + 1, by_dialog)
        for name, vectors in said.items():
            entries = Entries.by_dialog(vectors, turns, by_dialog)
            contents[name] = contents[name].extend(entries) if name in contents else entries
        return contents

    def _recall(self, name: str, hidden: Tensor, entries: Entries, batch: Batch) -> Tensor:
        """2.5. A memory of utterances is read with the whole utterance, not word by word."""
        if name == "user" and self.config.user_memory == "utterances":
            hidden = hidden[batch.tokens_by_turn.last_items[batch.turn_of_token]]
        rows = batch.tokens_by_dialog
        turns = rows.pad_on_host(batch.turn_number_of_token, 0)
        return rows.flatten(self.memories[name](rows.pad(hidden), turns, entries))

    def _recall_at_start(
        self, hidden: Tensor, said: dict[str, Tensor], batch: Batch
    ) -> list[Tensor]:
        """First turns need no attention: there is one system turn to read, and no earlier word."""
        return [
            said[name].index_select(0, batch.turn_of_token)
            if name in said
            else torch.zeros_like(hidden)
            for name in self.memories
        ]

    def _score(self, words: Tensor, hidden: Tensor, recalled: list[Tensor], batch: Batch) -> Tensor:
        evidence = self.dropout(torch.cat([hidden, *recalled], 1))
        if self.config.turn_layers:
            evidence = torch.cat([evidence, words], 1)
        return self.tag_scores(evidence, batch)

    def _pasts(
        self, states: Sequence[Tensor], contents: dict[str, Entries], batch: Batch
    ) -> list[Past]:
        kept = {
            name: cast(Memory, memory).keep(contents[name], batch.turns_by_dialog.sizes)
            for name, memory in self.memories.items()
        }
        return [
            Past(state, {name: entries[dialog] for name, entries in kept.items()})
            for dialog, state in enumerate(states)
        ]
