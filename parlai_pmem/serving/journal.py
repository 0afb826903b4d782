"""A JSON Lines file that only grows, by whole lines, and that only its owner can read."""

import json
import os
import stat
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parlai_pmem.errors import InputError

_OWNER_ONLY = stat.S_IRUSR | stat.S_IWUSR
_RECENT_BYTES = 2**20


class Journal:
    """The file is opened for each record, so it can be moved away while the server runs."""

    def __init__(self, path: str | Path) -> None:
        self.path, self._lock = Path(path), threading.Lock()
        try:
            if self.path.exists() and not self.path.is_file():
                raise InputError(f"{path}: can't be written: it isn't a plain file")
            self._write(b"")
            self.path.chmod(_OWNER_ONLY)
        except OSError as error:
            raise InputError(f"{path}: can't be written: {error.strerror}") from None

    def append(self, record: Mapping[str, Any], *, unless_recent: bool = False) -> None:
        """It is on disk when this returns. On an OSError, the file is as it was."""
        line = json.dumps(record).encode() + b"\n"
        self._write(line, _RECENT_BYTES + len(line) if unless_recent else 0)

    def _write(self, line: bytes, recent_bytes: int = 0) -> None:
        with self._lock, open(self.path, "a+b", buffering=0, opener=_open_privately) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - recent_bytes - 1, 0))
            tail = file.read()
            if recent_bytes and line in tail:
                return
            unwritten = whole = (
                line if tail[-1:] in b"\n" else b"\n" + line
            )  # as an editor leaves it
            try:
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
                os.fsync(file.fileno())
            except OSError:
                if file.seek(0, os.SEEK_END) == size + len(whole) - len(unwritten):
                    file.truncate(size)  # unless another worker has written meanwhile
                raise


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, _OWNER_ONLY)
