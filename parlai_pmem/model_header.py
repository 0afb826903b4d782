"""What a model file says of itself. It needs no torch, so a command can look before it starts."""

import json
from pathlib import Path
from typing import Any

import safetensors

from parlai_pmem.errors import InputError
from parlai_pmem.migrations import headers

FORMAT_VERSION = 4
KEY = "parlai_pmem"  # in safetensors' metadata
KINDS = ("pmem", "ssdmn")
_REQUIRED = {"format", "kind", "sha256"}
_MARKS = (f'"{KEY}"'.encode(), rb"\"kind\"")  # two, as damage may have hit one


def resembles_ours(path: Path) -> bool:
    """True of our files even when they are damaged, and of no checkpoint of torch's."""
    try:
        if not path.is_file():  # reading a pipe would use it up
            return False
        with path.open("rb") as file:
            start = file.read(128)
    except OSError:
        return False
    return any(mark in start for mark in _MARKS)


def read_header(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = dict(json.loads((file.metadata() or {})[KEY]))
        if header["format"] > FORMAT_VERSION:
            raise InputError(
                f"{path}: has format {header['format']}; upgrade parlai_pmem to open it"
            )
    except InputError:
        raise
    except OSError:  # safetensors reports each as a missing file
        raise InputError(f"{path}: can't be read; check its permissions") from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{path}: isn't a parlai_pmem model, or is cut short") from None
    if not (header.keys() >= _REQUIRED or headers.is_unsigned(header)):
        raise InputError(f"{path}: is damaged: its header has the wrong fields")
    if header["kind"] not in KINDS:
        raise InputError(f"{path}: is damaged, or has a new kind of model: {header['kind']!r}")
    return header
