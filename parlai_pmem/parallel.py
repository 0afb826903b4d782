"""What processes that train one model need of `torch.distributed`. Alone, each is a no-op."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, distributed
from torch.nn.utils import parameters_to_vector


def processes() -> int:
    is_on = distributed.is_available() and distributed.is_initialized()
    return distributed.get_world_size() if is_on else 1


def rank() -> int:
    return distributed.get_rank() if processes() > 1 else 0


def agree_on(number: int, extreme: Literal["MIN", "MAX"], device: torch.device) -> int:
    if processes() == 1:
        return number
    numbers = torch.tensor(number, device=device)
    distributed.all_reduce(numbers, getattr(distributed.ReduceOp, extreme))
    return int(numbers)


def average_gradients(weights: Sequence[Tensor]) -> None:
    """A weight that one process's batch didn't use counts as zero there."""
    if processes() == 1:
        return
    gradients = (torch.zeros_like(each) if each.grad is None else each.grad for each in weights)
    total = parameters_to_vector(gradient.contiguous() for gradient in gradients)
    distributed.all_reduce(total)
    means = (total / processes()).split([weight.numel() for weight in weights])
    for weight, mean in zip(weights, means, strict=True):
        weight.grad = mean.view_as(weight)
