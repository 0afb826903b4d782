"""Writing a file whole, or not at all."""

import os
from pathlib import Path

from parlai_pmem.errors import InputError


def replace(path: Path, content: bytes) -> None:
    """Write so that a crash or a full disk leaves the earlier file whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: can't be written: {error.strerror}") from None
