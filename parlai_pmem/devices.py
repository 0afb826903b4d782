"""Moves tensors to a GPU and back, and waits for it as seldom as can be."""

from typing import Any, TypeVar, cast

import numpy as np
import torch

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


def on_host(*tensors: torch.Tensor) -> list[np.ndarray]:
    """Only the first copy has to wait for a GPU's work."""
    return [tensor.cpu().numpy() for tensor in tensors]
