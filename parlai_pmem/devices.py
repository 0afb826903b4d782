"""Where tensors are worked on: moving them without waiting for a GPU, and the CPU's threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np
import torch
from numpy.typing import ArrayLike

T = TypeVar("T")


def moved(tensors: T, device: torch.device, floats: torch.dtype = torch.float32) -> T:
    """A tensor, or a named tuple of them at any depth, on a device."""
    parts: Any = tensors
    if isinstance(parts, tuple):
        return cast(T, type(parts)(*(moved(part, device, floats) for part in parts)))
    if parts is None:
        return tensors
    # A copy to a GPU needn't wait for the work that is queued there. One from it must.
    dtype, is_upload = floats if parts.is_floating_point() else None, device.type != "cpu"
    return parts.to(device, dtype, non_blocking=is_upload)


def send(values: ArrayLike, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.asarray(values)).to(device, non_blocking=True)


def on_host(*tensors: torch.Tensor) -> list[np.ndarray]:
    """Only the first copy has to wait for a GPU's work."""
    return [tensor.cpu().numpy() for tensor in tensors]


def use_one_thread() -> None:
    """More gain a small model little, and beside one busy process cost it most of its speed."""
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)


@contextmanager
def one_thread() -> Iterator[None]:
    """`use_one_thread`, inside someone else's program."""
    threads = torch.get_num_threads()
    use_one_thread()
    try:
        yield
    finally:
        torch.set_num_threads(threads)
