"""Has ParlAI's training loop write its files beside our model whole, or not at all.

It opens them through `PathManager`, whether the loop was imported or is `__main__`.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from parlai.utils.io import PathManager

from parlai_pmem import files
from parlai_pmem.plugin.exits import exit_on_bad_input

_open_in_place = PathManager.open
_guarded: set[str] = set()


def guard(paths: Iterable[str]) -> None:
    """All other paths are opened as ever."""
    _guarded.update(paths)
    PathManager.open = _open


def _open(path: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
    if path in _guarded and mode in ("w", "a"):
        return _replacing(Path(path), appends=mode == "a")
    return _open_in_place(path, mode, *arguments, **options)


@contextmanager
def _replacing(path: Path, appends: bool) -> Iterator[io.StringIO]:
    yield (text := io.StringIO())
    with exit_on_bad_input(), files.writing(path):
        earlier = path.read_bytes() if appends and path.exists() else b""
        files.replace(path, earlier + text.getvalue().encode())
