"""Lays a flat list of tokens out as padded rows, for the layers that need rows, and back."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from parlai_pmem.devices import send


class Rows:
    """Consecutive items, in rows of the given lengths. Layouts are worked out on the host."""

    def __init__(self, lengths: Sequence[int], device: torch.device, reverse: bool = False) -> None:
        self.lengths, self.device = lengths, device
        self.shape = len(lengths), max(lengths)
        self.sizes = sizes = np.array(lengths)
        self.ends = sizes.cumsum()
        self.starts = self.ends - sizes
        self.row_of_item = np.arange(len(sizes)).repeat(sizes)
        items = np.arange(self.ends[-1])
        self.step_of_item = (
            self.ends.repeat(sizes) - 1 - items if reverse else items - self.starts.repeat(sizes)
        )

    def pad(self, flat: Tensor) -> Tensor:
        """[items, ...] to [rows, longest, ...]. The padding repeats the first item."""
        return flat.index_select(0, self._sources).view(*self.shape, *flat.shape[1:])

    def pad_on_host(self, flat: np.ndarray, padding: int) -> np.ndarray:
        padded = np.full(self.shape, padding)
        padded[self.row_of_item, self.step_of_item] = flat
        return padded

    def flatten(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self._places)

    def previous(self, flat: Tensor, first: Tensor | int) -> Tensor:
        """For each item, the one before it in its row, or else `first`."""
        opens = self._opens_row.view(-1, *[1] * (flat.dim() - 1))
        return torch.where(opens, first, flat.roll(1, 0))

    @cached_property
    def filled(self) -> Tensor:
        """[rows, longest]: false for padding."""
        return send(np.arange(self.shape[1]) < self.sizes[:, None], self.device)

    @cached_property
    def backwards(self) -> "Rows":
        return Rows(self.lengths, self.device, reverse=True)

    @cached_property
    def last_items(self) -> Tensor:
        return send(self.ends - 1, self.device)

    @cached_property
    def _opens_row(self) -> Tensor:
        return send(self.step_of_item == 0, self.device)

    @cached_property
    def _sources(self) -> Tensor:
        return send(self.pad_on_host(np.arange(self.ends[-1]), 0).ravel(), self.device)

    @cached_property
    def _places(self) -> Tensor:
        return send(self.row_of_item * self.shape[1] + self.step_of_item, self.device)


def map_by_length(
    layer: Callable[[Tensor, Rows], Tensor], flat: Tensor, rows: Rows, call_cost: int
) -> Tensor:
    """`layer(flat, rows)`, on rows of like length at a time, or most work would be on padding.

    `call_cost` is how much padding one more call must save to be worth making.
    """
    lengths = rows.sizes
    groups = _group(np.argsort(lengths, kind="stable"), lengths, call_cost)
    if len(groups) == 1:
        return layer(flat, rows)
    items = np.split(np.arange(len(flat)), rows.starts[1:])
    order = np.concatenate([items[row] for group in groups for row in group])
    parts = flat.index_select(0, send(order, flat.device)).split(
        [int(lengths[group].sum()) for group in groups]
    )
    results = [
        layer(part, Rows(lengths[group].tolist(), flat.device))
        for part, group in zip(parts, groups, strict=True)
    ]
    return torch.cat(results).index_select(0, send(order.argsort(), flat.device))


def _group(shortest_first: np.ndarray, lengths: np.ndarray, call_cost: int) -> list[np.ndarray]:
    sizes = lengths[shortest_first]
    savings = (sizes[-1] - sizes) * np.arange(1, len(sizes) + 1)
    if savings.max() <= call_cost:
        return [shortest_first]
    halves = np.split(shortest_first, [savings.argmax() + 1])
    return [group for half in halves for group in _group(half, lengths, call_cost)]
