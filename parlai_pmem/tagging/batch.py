"""Several dialogs' exchanges as tensors: one flat list of tokens, and ways to lay it out."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from parlai_pmem.devices import send
from parlai_pmem.tagging.features import Exchange
from parlai_pmem.tagging.layers.rows import Rows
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
        self.ids = send(np.concatenate([exchange.ids for exchange in exchanges]), device)
        # [tokens]: which of the batch's turns each token is in
        self.turn_of_token = send(self.tokens_by_turn.row_of_item, device)
        # [turns] and [tokens], on the host: the turn's number within its dialog
        self.turn_numbers = self.turns_by_dialog.step_of_item
        self.turn_number_of_token = self.turn_numbers.repeat(lengths)

        k_hot = np.zeros((len(exchanges), len(vocabulary.signals) + 1), dtype=np.float32)
        for row, exchange in zip(k_hot, exchanges, strict=True):
            row[exchange.signals] = 1
        self.signals = send(k_hot, device)  # [turns, signals + 1]: the last is never set

    @cached_property
    def remembered_tokens(self) -> tuple[np.ndarray, Rows]:
        """The tokens that enter the user memory, and their rows by dialog."""
        turns = self.tokens_by_turn
        tokens = np.flatnonzero(turns.backwards.step_of_item < WORDS_REMEMBERED)
        counts = np.add.reduceat(
            turns.sizes.clip(max=WORDS_REMEMBERED), self.turns_by_dialog.starts
        )
        return tokens, Rows(counts.tolist(), self.device)

    @cached_property
    def system_words(self) -> tuple[Tensor, Rows]:
        """The system's words as a flat list, and their rows by turn. Silence is one word."""
        said = [exchange.system_words or [0] for exchange in self.exchanges]
        flat = send([word for words in said for word in words], self.device)
        return flat, Rows([len(words) for words in said], self.device)
