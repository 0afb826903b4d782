"""Writing a file whole, or not at all."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from parlai_pmem.errors import InputError


def replace(path: Path, content: bytes) -> None:
    """Write so that a crash or a full disk leaves the earlier file whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with writing(path):
        try:
            while not _write_and_rename(partial, content, path):
                pass
        finally:
            partial.unlink(missing_ok=True)
    remove_leftovers(path)


def _write_and_rename(partial: Path, content: bytes, path: Path) -> bool:
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    try:
        partial.replace(path)
    except FileNotFoundError:  # another process took it for a leftover
        return False
    return True


def remove_leftovers(path: Path) -> None:
    """Removes what killed writers of this file have left."""
    leftover = re.compile(rf"\.{re.escape(path.name)}\.\d+\.partial")
    for each in path.parent.glob(".*.partial"):
        if leftover.fullmatch(each.name):
            with suppress(OSError):  # it is another user's, say
                each.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes the file's folder, and turns the system's refusals into one line."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"{path}: can't be written: {error.strerror}") from None
