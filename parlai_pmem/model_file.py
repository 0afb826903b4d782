"""A model as one safetensors file: weights, and a JSON description of all the rest.

Neither part can hold code. The description travels compressed, as one more tensor, because a
large knowledge base would overflow safetensors' header.
"""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from parlai_pmem.errors import InputError
from parlai_pmem.files import replace

FORMAT_VERSION = 2  # format 1 lacks some options and fields, whose defaults say what it meant
_HEADER_KEY = "parlai_pmem"
_DESCRIPTION = "__description__"


def write(path: Path, kind: str, description: Any, weights: Mapping[str, torch.Tensor]) -> None:
    packed = bytearray(zlib.compress(json.dumps(description).encode(), level=1))
    tensors = {name: weight.cpu().contiguous() for name, weight in weights.items()}
    tensors[_DESCRIPTION] = torch.frombuffer(packed, dtype=torch.uint8)
    header = {"format": FORMAT_VERSION, "kind": kind, "crc32": _checksum(tensors)}
    replace(path, safetensors.torch.save(tensors, {_HEADER_KEY: json.dumps(header)}))


def read(path: Path, kind: str) -> tuple[Any, dict[str, torch.Tensor]]:
    header = read_header(path)
    if header["format"] > FORMAT_VERSION:
        raise InputError(f"{path}: has format {header['format']}; upgrade parlai_pmem to open it")
    if header["kind"] != kind:
        raise InputError(f"{path}: holds a model of -m {header['kind']}, not of -m {kind}")
    tensors = safetensors.torch.load_file(path)
    if _checksum(tensors) != header["crc32"]:
        raise InputError(f"{path}: is damaged: its checksum doesn't match its content")
    return json.loads(zlib.decompress(tensors.pop(_DESCRIPTION).numpy().tobytes())), tensors


def read_header(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_HEADER_KEY])
        return {key: header[key] for key in ("format", "kind", "crc32")}
    except (safetensors.SafetensorError, KeyError, ValueError):
        raise InputError(f"{path}: isn't a parlai_pmem model, or is cut short") from None


def _checksum(tensors: Mapping[str, torch.Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
