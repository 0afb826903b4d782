"""A memory and its attention (sections 2.4 and 2.5 of the paper)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from parlai_pmem.devices import send
from parlai_pmem.tagging.layers.rows import Rows

NEVER = 1 << 30
UNREADABLE = -1e9
DISTINCT_AGES = 6


class Entries(NamedTuple):
    """A memory's content, for one dialog or, with a leading dimension, for several."""

    vectors: Tensor  # [entries, size]
    # [entries]: the first turn that may read each one; NEVER for padding. It stays on the host,
    # which can then tell what to keep without waiting for a GPU.
    since: np.ndarray

    @classmethod
    def by_dialog(cls, vectors: Tensor, since: np.ndarray, rows: Rows) -> "Entries":
        return cls(rows.pad(vectors), rows.pad_on_host(since, NEVER))

    @classmethod
    def stack(cls, dialogs: Sequence["Entries"]) -> "Entries":
        vectors = pad_sequence([each.vectors for each in dialogs], batch_first=True)
        since = np.full(vectors.shape[:2], NEVER)
        for row, each in zip(since, dialogs, strict=True):
            row[: len(each.since)] = each.since
        return cls(vectors, since)

    def extend(self, other: "Entries") -> "Entries":
        return Entries(
            torch.cat([self.vectors, other.vectors], 1), np.hstack([self.since, other.since])
        )


class Memory(nn.Module):
    """Reads with softmax(W (entry ∘ query)). The paper's bias would cancel in the softmax."""

    def __init__(self, size: int, reach: int, recency: bool) -> None:
        super().__init__()
        self.reach = reach
        self.weight = nn.Parameter(torch.full((size,), size**-0.5))
        self.age_bias = nn.Parameter(torch.zeros(DISTINCT_AGES)) if recency else None

    def attention(self, queries: Tensor, turns: np.ndarray, entries: Entries) -> Tensor:
        """Queries [dialogs, n, size] in turns [dialogs, n] to weights [dialogs, n, entries]."""
        # Ages are the same for all the words of a turn: [dialogs * turns, entries].
        count = turns.max() + 1
        ages = np.concatenate(np.arange(count)[:, None] - entries.since[:, None, :])
        readable = (ages >= 0) & (ages < self.reach)
        row_of_query = (turns + count * np.arange(len(turns))[:, None]).ravel()
        biases = self._biases(ages, readable).index_select(0, send(row_of_query, queries.device))
        logits = biases.view(*turns.shape, -1).baddbmm(queries * self.weight, entries.vectors.mT)
        # With nothing to read yet, all the weights are zero.
        can_read = readable.any(1).take(row_of_query).reshape(*turns.shape, 1)
        return logits.softmax(-1) * send(can_read, queries.device).to(logits.dtype)

    def forward(self, queries: Tensor, turns: np.ndarray, entries: Entries) -> Tensor:
        return self.attention(queries, turns, entries).bmm(entries.vectors)

    def keep(self, entries: Entries, turns_taken: np.ndarray) -> list[Entries]:
        """What each dialog's next turn, counted as turn 0, can still read."""
        since = entries.since - turns_taken[:, None]
        kept = (since <= 0) & (since > -self.reach)
        places = send(np.flatnonzero(kept), entries.vectors.device)
        vectors = entries.vectors.flatten(0, 1).index_select(0, places).split(kept.sum(1).tolist())
        # Copies, or one conversation would keep its whole batch's memories alive.
        return [Entries(each.clone(), since[at][kept[at]]) for at, each in enumerate(vectors)]

    def _biases(self, ages: np.ndarray, readable: np.ndarray) -> Tensor:
        by_age = self.weight.new_zeros(DISTINCT_AGES) if self.age_bias is None else self.age_bias
        table = nn.functional.pad(by_age, (0, 1), value=UNREADABLE)
        kinds = np.where(readable, np.minimum(ages, DISTINCT_AGES - 1), DISTINCT_AGES)
        return table.index_select(0, send(kinds.ravel(), table.device)).view(ages.shape)
