"""A memory and its attention (sections 2.4 and 2.5 of the paper)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from parlai_pmem.tagging.rows import Rows

NEVER = 1 << 30
DISTINCT_AGES = 6


class Entries(NamedTuple):
    """A memory's content, for one dialog or, with a leading dimension, for several."""

    vectors: Tensor  # [entries, size]
    since: Tensor  # [entries]: the first turn that may read each one; NEVER for padding

    @classmethod
    def by_dialog(cls, vectors: Tensor, since: Tensor, rows: Rows) -> "Entries":
        return cls(rows.pad(vectors), rows.pad(since).masked_fill(~rows.filled, NEVER))

    @classmethod
    def stack(cls, dialogs: Sequence["Entries"]) -> "Entries":
        return cls(
            pad_sequence([each.vectors for each in dialogs], batch_first=True),
            pad_sequence([each.since for each in dialogs], batch_first=True, padding_value=NEVER),
        )

    def extend(self, other: "Entries") -> "Entries":
        return Entries(
            torch.cat([self.vectors, other.vectors], 1), torch.cat([self.since, other.since], 1)
        )


class Memory(nn.Module):
    """Reads with softmax(W (entry ∘ query)). The paper's bias would cancel in the softmax."""

    def __init__(self, size: int, reach: int, recency: bool) -> None:
        super().__init__()
        self.reach = reach
        self.weight = nn.Parameter(torch.full((size,), size**-0.5))
        self.age_bias = nn.Parameter(torch.zeros(DISTINCT_AGES)) if recency else None

    def attention(self, queries: Tensor, turns: Tensor, entries: Entries) -> Tensor:
        """Queries [dialogs, n, size] in turns [dialogs, n] to weights [dialogs, n, entries]."""
        logits = (queries * self.weight) @ entries.vectors.mT
        ages = turns[:, :, None] - entries.since[:, None, :]
        if self.age_bias is not None:
            distinct = ages.clamp(0, DISTINCT_AGES - 1).flatten()
            logits = logits + self.age_bias.index_select(0, distinct).view_as(logits)
        readable = (ages >= 0) & (ages < self.reach)
        # With nothing to read yet, all the weights are zero.
        return logits.masked_fill(~readable, -1e9).softmax(-1) * readable

    def forward(self, queries: Tensor, turns: Tensor, entries: Entries) -> Tensor:
        return self.attention(queries, turns, entries) @ entries.vectors

    def keep(self, entries: Entries, dialog: int, turns_taken: int) -> Entries:
        """What one dialog's next turn, counted as turn 0, can still read."""
        since = entries.since[dialog] - turns_taken
        kept = (since <= 0) & (since > -self.reach)
        return Entries(entries.vectors[dialog][kept], since[kept])
