"""Several dialogs' exchanges as tensors: one flat list of tokens, and ways to lay it out."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from parlai_pmem.tagging.features import Exchange
from parlai_pmem.tagging.rows import Rows
from parlai_pmem.tagging.vocabulary import Vocabulary

WORDS_REMEMBERED = 128  # of one turn, so that no turn makes the memory large


class Batch:
    def __init__(
        self, dialogs: Sequence[Sequence[Exchange]], vocabulary: Vocabulary, device: torch.device
    ) -> None:
        self.device = device
        self.exchanges = exchanges = [exchange for dialog in dialogs for exchange in dialog]
        lengths = [len(exchange.ids) for exchange in exchanges]
        self.tokens_by_turn = Rows(lengths, device)
        self.turns_by_dialog = Rows([len(dialog) for dialog in dialogs], device)
        self.tokens_by_dialog = Rows(
            [sum(len(exchange.ids) for exchange in dialog) for dialog in dialogs], device
        )
        # [tokens, columns]
        self.ids = self._tensor(np.concatenate([exchange.ids for exchange in exchanges]))
        # [tokens]: which of the batch's turns each token is in
        self.turn_of_token = self._tensor(np.repeat(np.arange(len(exchanges)), lengths))
        # [turns]: each turn's number within its dialog
        self.turn_numbers = self._tensor([at for dialog in dialogs for at in range(len(dialog))])

        k_hot = np.zeros((len(exchanges), len(vocabulary.signals) + 1), dtype=np.float32)
        for row, exchange in zip(k_hot, exchanges, strict=True):
            row[exchange.signals] = 1
        self.signals = self._tensor(k_hot)  # [turns, signals + 1]: the last is never set

    @cached_property
    def remembered_tokens(self) -> tuple[Tensor, Rows]:
        """The tokens that enter the user memory, and their rows by dialog."""
        lengths = np.array(self.tokens_by_turn.lengths)
        to_turn_end = np.repeat(lengths.cumsum(), lengths) - np.arange(lengths.sum())
        first_turns = np.cumsum([0, *self.turns_by_dialog.lengths[:-1]])
        counts = np.add.reduceat(lengths.clip(max=WORDS_REMEMBERED), first_turns)
        tokens = self._tensor(np.flatnonzero(to_turn_end <= WORDS_REMEMBERED))
        return tokens, Rows(counts.tolist(), self.device)

    @cached_property
    def system_words(self) -> tuple[Tensor, Rows]:
        """The system's words as a flat list, and their rows by turn. Silence is one word."""
        said = [exchange.system_words or [0] for exchange in self.exchanges]
        flat = self._tensor([word for words in said for word in words])
        return flat, Rows([len(words) for words in said], self.device)

    def _tensor(self, values: np.ndarray | list[int]) -> Tensor:
        return torch.as_tensor(np.asarray(values), device=self.device)
