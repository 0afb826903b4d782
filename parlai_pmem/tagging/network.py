"""The Speaker-Sensitive Dual Memory Network (Kim, Lee and Sarikaya, 2017), by section."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from parlai_pmem.tagging.batch import Batch
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.tagging.decoder import Decoder
from parlai_pmem.tagging.features import SYSTEM_WORD_BUCKETS
from parlai_pmem.tagging.memory import Entries, Memory
from parlai_pmem.tagging.tag_scores import TagScores
from parlai_pmem.tagging.vocabulary import Vocabulary
from parlai_pmem.tagging.word_encoder import Dropout, WordEncoder

if TYPE_CHECKING:
    from parlai_pmem.tagging.transformer import Transformer


class Past(NamedTuple):
    """All that a dialog's later turns need of its earlier ones."""

    state: Tensor  # [2, hidden size]: the stateful LSTM's output and cell
    memories: dict[str, Entries]


class SSDMN(nn.Module):
    def __init__(
        self, config: TaggerConfig, vocabulary: Vocabulary, transformer: "Transformer | None" = None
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
        """Tag scores [tokens, tags]. Given each dialog's past, also its past after the batch."""
        words = self.word_encoder(batch)
        hidden, states = self._read_statefully(words, batch, pasts)
        contents = self._new_entries(hidden, batch)
        if pasts:
            for name, entries in contents.items():
                earlier = Entries.stack([past.memories[name] for past in pasts])
                contents[name] = earlier.extend(entries)
        recalled = [self._recall(name, hidden, contents[name], batch) for name in self.memories]
        evidence = self.dropout(torch.cat([hidden, *recalled], 1))
        if self.config.turn_layers:
            evidence = torch.cat([evidence, words], 1)
        return self.tag_scores(evidence, batch), [
            Past(state, self._kept(contents, dialog, batch)) for dialog, state in enumerate(states)
        ]

    def empty_past(self) -> Past:
        state = self.tag_scores.output.weight.new_zeros(2, self.config.hidden_size)
        nothing = Entries(state[:0], state.new_zeros(0, dtype=torch.long))
        return Past(state, dict.fromkeys(self.memories, nothing))

    def _read_statefully(
        self, words: Tensor, batch: Batch, pasts: Sequence[Past] | None
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """One run over each dialog's user turns, end to end."""
        rows = batch.tokens_by_dialog
        padded = rows.pad(words)
        if not pasts:
            return rows.flatten(self.stateful_lstm(padded)[0]), ()
        start = torch.stack([past.state for past in pasts], 1).split(1)
        if len(pasts) == 1:
            hidden, end = self.stateful_lstm(padded, start)
        else:  # packing is slower, but stops each state at its own dialog's last word
            packed = pack_padded_sequence(padded, list(rows.lengths), True, enforce_sorted=False)
            packed, end = self.stateful_lstm(packed, start)
            hidden, _ = pad_packed_sequence(packed, batch_first=True)
        return rows.flatten(hidden), torch.cat(end).unbind(1)

    def _new_entries(self, hidden: Tensor, batch: Batch) -> dict[str, Entries]:
        """A turn may read the system turn that it answers, but only earlier user turns."""
        turns, by_dialog = batch.turn_numbers, batch.turns_by_dialog
        contents = {}
        if self.config.user_memory == "words":
            tokens, rows = batch.remembered_tokens
            since = turns[batch.turn_of_token[tokens]] + 1
            contents["user"] = Entries.by_dialog(hidden.index_select(0, tokens), since, rows)
        elif self.config.user_memory == "utterances":
            utterances = hidden[batch.tokens_by_turn.last_items]
            contents["user"] = Entries.by_dialog(utterances, turns + 1, by_dialog)
        if self.config.system_memory == "utterances":
            words, rows = batch.system_words
            embedded = self.dropout(self.system_words(words))
            utterances = rows.flatten(self.system_lstm(rows.pad(embedded))[0])[rows.last_items]
            said = Entries.by_dialog(utterances, turns, by_dialog)
            contents["user"] = contents["user"].extend(said) if contents else said
        elif self.config.system_memory != "none":
            contents["system"] = Entries.by_dialog(self.projection(batch.signals), turns, by_dialog)
        return contents

    def _recall(self, name: str, hidden: Tensor, entries: Entries, batch: Batch) -> Tensor:
        """2.5. A memory of utterances is read with the whole utterance, not word by word."""
        if name == "user" and self.config.user_memory == "utterances":
            hidden = hidden[batch.tokens_by_turn.last_items[batch.turn_of_token]]
        rows = batch.tokens_by_dialog
        turns = rows.pad(batch.turn_numbers[batch.turn_of_token])
        return rows.flatten(self.memories[name](rows.pad(hidden), turns, entries))

    def _kept(self, contents: dict[str, Entries], dialog: int, batch: Batch) -> dict[str, Entries]:
        turns = batch.turns_by_dialog.lengths[dialog]
        return {
            name: cast(Memory, memory).keep(contents[name], dialog, turns)
            for name, memory in self.memories.items()
        }
