"""Lays a flat list of tokens out as padded rows, for the layers that need rows, and back."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor


class Rows:
    """Consecutive items, in rows of the given lengths."""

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
    def backwards(self) -> "Rows":
        return Rows(self.lengths, self.filled.device, reverse=True)

    @cached_property
    def last_items(self) -> Tensor:
        return self.filled.sum(1).cumsum(0) - 1


def map_by_length(
    layer: Callable[[Tensor, Rows], Tensor], flat: Tensor, rows: Rows, call_cost: int
) -> Tensor:
    """`layer(flat, rows)`, on rows of like length at a time, or most work would be on padding.

    `call_cost` is how much padding one more call must save to be worth making.
    """
    lengths = np.array(rows.lengths)
    groups = _group(np.argsort(lengths, kind="stable"), lengths, call_cost)
    if len(groups) == 1:
        return layer(flat, rows)
    items = np.split(np.arange(lengths.sum()), lengths.cumsum()[:-1])
    order = np.concatenate([items[row] for group in groups for row in group])
    parts = flat.index_select(0, torch.as_tensor(order, device=flat.device)).split(
        [int(lengths[group].sum()) for group in groups]
    )
    results = [
        layer(part, Rows(lengths[group].tolist(), flat.device))
        for part, group in zip(parts, groups, strict=True)
    ]
    return torch.cat(results).index_select(0, torch.as_tensor(order.argsort(), device=flat.device))


def _group(shortest_first: np.ndarray, lengths: np.ndarray, call_cost: int) -> list[np.ndarray]:
    sizes = lengths[shortest_first]
    savings = (sizes[-1] - sizes) * np.arange(1, len(sizes) + 1)
    if savings.max() <= call_cost:
        return [shortest_first]
    halves = np.split(shortest_first, [savings.argmax() + 1])
    return [group for half in halves for group in _group(half, lengths, call_cost)]
