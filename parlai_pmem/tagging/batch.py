"""Several dialogs' exchanges as tensors: one flat list of tokens, and ways to lay it out."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from parlai_pmem.tagging.features import Exchange
from parlai_pmem.tagging.vocabulary import Vocabulary


class Rows:
    """Lays a flat list out as padded rows of the given lengths, each reversed if asked."""

    def __init__(self, lengths: Sequence[int], device: torch.device, reverse: bool = False) -> None:
        self.lengths = lengths
        sizes = np.array(lengths)[:, None]
        steps = np.arange(sizes.max())
        filled = steps < sizes
        starts = sizes.cumsum()[:, None] - sizes
        sources = (starts + (sizes - 1 - steps if reverse else steps)) * filled
        places = np.empty(sizes.sum(), dtype=np.int64)
        places[sources[filled]] = np.flatnonzero(filled)
        self.filled = torch.as_tensor(filled, device=device)  # [rows, longest]
        self._sources = torch.as_tensor(sources.ravel(), device=device)
        self._places = torch.as_tensor(places, device=device)

    def pad(self, flat: Tensor) -> Tensor:
        """[items, ...] to [rows, longest, ...]. The padding repeats the first item."""
        return flat.index_select(0, self._sources).unflatten(0, self.filled.shape)

    def flatten(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self._places)

    @cached_property
    def last_items(self) -> Tensor:
        return self.filled.sum(1).cumsum(0) - 1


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
    def tokens_by_turn_reversed(self) -> Rows:
        return Rows(self.tokens_by_turn.lengths, self.device, reverse=True)

    @cached_property
    def system_words(self) -> tuple[Tensor, Rows]:
        """The system's words as a flat list, and their rows by turn. Silence is one word."""
        said = [exchange.system_words or [0] for exchange in self.exchanges]
        flat = self._tensor([word for words in said for word in words])
        return flat, Rows([len(words) for words in said], self.device)

    def _tensor(self, values: np.ndarray | list[int]) -> Tensor:
        return torch.as_tensor(np.asarray(values), device=self.device)
