"""Where tensors are worked on: the device, moving them there, and the CPU's threads."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
import torch
from numpy.typing import ArrayLike

log = logging.getLogger(__name__)
T = TypeVar("T")

Device = torch.device | str | None  # None: a GPU if there is one


def chosen(device: Device, gpu: int | None = None) -> torch.device:
    if device:
        return torch.device(device)
    cuda = torch.device("cuda" if gpu is None else f"cuda:{gpu}")
    return cuda if torch.cuda.is_available() and _works(cuda) else torch.device("cpu")


@cache
def _works(gpu: torch.device) -> bool:
    """Torch also offers a GPU that it has no kernels for."""
    try:
        return bool(torch.ones(1, device=gpu).add_(1))
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        log.warning(f"The CPU is used, as torch can't run on this GPU: {cause}")
        return False


def moved(tensors: T, device: torch.device, floats: torch.dtype = torch.float32) -> T:
    """A tensor, or a named tuple of them at any depth, on a device."""
    parts: Any = tensors
    if isinstance(parts, tuple):
        return cast(T, type(parts)(*(moved(part, device, floats) for part in parts)))
    if parts is None:
        return tensors
    if parts.dtype == torch.int32:  # numpy 1's default on Windows, which many operators refuse
        parts = parts.long()
    dtype = floats if parts.is_floating_point() else None
    return parts.to(device, dtype, non_blocking=_copies_at_once(device))


def send(values: ArrayLike, device: torch.device) -> torch.Tensor:
    return moved(torch.from_numpy(np.asarray(values)), device)


def _copies_at_once(device: torch.device) -> bool:
    """If so, the source may go before the queued work is done. On Apple's GPU it may not."""
    return device.type not in ("cpu", "mps")


def on_host(*tensors: torch.Tensor) -> list[np.ndarray]:
    """Only the first copy has to wait for a GPU's work."""
    return [tensor.cpu().numpy() for tensor in tensors]


def use_one_thread() -> None:
    """More gain a small model little, and beside one busy process cost it most of its speed."""
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)


@contextmanager
def one_thread(is_wanted: bool = True) -> Iterator[None]:
    """`use_one_thread`, inside someone else's program, which gets its own setting back."""
    threads = torch.get_num_threads()
    if not is_wanted or threads == 1 or "OMP_NUM_THREADS" in os.environ:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
