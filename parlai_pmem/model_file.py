"""A model as one safetensors file: weights, and a JSON description of all the rest.

Neither part can hold code. The description travels compressed, as one more tensor, because a
large knowledge base would overflow safetensors' header.
"""

import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from parlai_pmem.errors import InputError
from parlai_pmem.files import replace
from parlai_pmem.migrations import headers
from parlai_pmem.model_header import FORMAT_VERSION, KEY, read_header

_DESCRIPTION = "__description__"
_BLANK = "0" * 64  # stands in for the SHA-256 while it is computed


def write(
    path: Path, kind: str, description: Any, weights: Mapping[str, torch.Tensor], **notes: Any
) -> None:
    """`notes` are further fields of the header."""
    packed = bytearray(zlib.compress(json.dumps(description).encode(), level=1))
    tensors = {name: weight.cpu().contiguous() for name, weight in weights.items()}
    tensors[_DESCRIPTION] = torch.frombuffer(packed, dtype=torch.uint8)
    header = {"format": FORMAT_VERSION, "kind": kind, "sha256": _BLANK}
    content = safetensors.torch.save(tensors, {KEY: json.dumps(header | notes)})
    replace(path, content.replace(_BLANK.encode(), _sha256(content).encode(), 1))


def read(path: Path, kind: str) -> tuple[Any, dict[str, torch.Tensor]]:
    header = read_header(path)
    if header["kind"] != kind:
        raise InputError(f"{path}: holds a model of -m {header['kind']}, not of -m {kind}")
    content = path.read_bytes()
    try:
        tensors = safetensors.torch.load(content)
        if _is_intact(header, content, tensors):
            return json.loads(zlib.decompress(tensors.pop(_DESCRIPTION).numpy().data)), tensors
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, zlib.error):
        pass
    raise InputError(f"{path}: is damaged: its checksum doesn't match its content")


@contextmanager
def interpreting(path: Path) -> Iterator[None]:
    """For making a model of what `read` gave. Its checksum doesn't say that it makes sense."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split()):.120}"
        raise InputError(f"{path}: is damaged, or needs a newer parlai_pmem ({cause})") from error


def restore(networks: Mapping[str, torch.nn.Module], weights: Mapping[str, torch.Tensor]) -> None:
    """torch checks shapes, but would convert any type."""
    left = dict(weights)
    for prefix, network in networks.items():
        own = {name: left.pop(prefix + name) for name in network.state_dict()}
        for name, fresh in network.state_dict().items():
            if own[name].is_floating_point() != fresh.is_floating_point():
                raise TypeError(f"{prefix}{name} holds {own[name].dtype}")
        network.load_state_dict(own)
    if left:
        raise KeyError(", ".join(left))


def _is_intact(header: dict[str, Any], content: bytes, tensors: dict[str, torch.Tensor]) -> bool:
    if headers.is_unsigned(header):
        return headers.has_its_crc(header, tensors)
    stated = str(header["sha256"])
    return _sha256(content.replace(stated.encode(), _BLANK.encode(), 1)) == stated


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
