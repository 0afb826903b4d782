"""A JSON Lines file that only grows, by whole lines, and that only its owner can read."""

import json
import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parlai_pmem.errors import InputError

_OWNER_ONLY = stat.S_IRUSR | stat.S_IWUSR


class Journal:
    """The file is opened for each record, so it can be moved away while the server runs."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        try:
            if self.path.exists() and not self.path.is_file():
                raise InputError(f"{path}: can't be written: it isn't a plain file")
            self._write(b"")
            self.path.chmod(_OWNER_ONLY)
        except OSError as error:
            raise InputError(f"{path}: can't be written: {error.strerror}") from None

    def append(self, record: Mapping[str, Any]) -> None:
        """On an OSError, the file is as it was."""
        self._write(json.dumps(record).encode() + b"\n")

    def _write(self, line: bytes) -> None:
        with open(self.path, "a+b", buffering=0, opener=_open_privately) as file:
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
                if file.read(1) != b"\n":  # as an editor may leave it
                    line = b"\n" + line
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.truncate(size)
                raise


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, _OWNER_ONLY)
