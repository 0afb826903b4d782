"""Sums of embeddings, which train faster than `nn.EmbeddingBag` does.

That one leaves its vectorized kernel when it has a padding id, and sorts the ids for a gradient.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Embeddings(nn.Module):
    """Id 0 is padding: its vector is zero, and stays so."""

    def __init__(self, size: int, width: int, deviation: float = 0.1) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(size, width) * deviation)
        self.weight.data[0] = 0

    def forward(self, ids: Tensor, offsets: Tensor | None = None) -> Tensor:
        """A vector for each row of `ids`, or for each of the bags that start at `offsets`."""
        if self.weight.requires_grad and torch.is_grad_enabled():
            return _Sums.apply(self.weight, ids, offsets)
        return functional.embedding_bag(ids, self.weight, offsets, mode="sum")


def bag_numbers(ids: Tensor, offsets: Tensor) -> Tensor:
    """The bag that each id is in."""
    sizes = offsets.diff(append=offsets.new_full((1,), len(ids)))
    return torch.repeat_interleave(sizes, output_size=len(ids))


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weight: Tensor, ids: Tensor, offsets: Tensor | None) -> Tensor:
        context.save_for_backward(ids, offsets)
        context.shape = weight.shape
        return functional.embedding_bag(ids, weight.detach(), offsets, mode="sum")

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        (of_sums,), (ids, offsets) = gradients, context.saved_tensors
        total = of_sums.new_zeros(context.shape)
        if offsets is None:
            of_sums = of_sums.contiguous()
            for column in ids.T.contiguous():
                total.index_add_(0, column, of_sums)
        else:
            total.index_add_(0, ids, of_sums.index_select(0, bag_numbers(ids, offsets)))
        total[0].zero_()
        return total, None, None
