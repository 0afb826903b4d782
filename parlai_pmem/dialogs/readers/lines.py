"""Text files, gzipped or not."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from parlai_pmem.errors import InputError

MAX_LINE_LENGTH = 10_000_000
MAX_LENGTH = 500_000_000  # of a file that is parsed in one piece
GZIP = ".gz"


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line's number, from 1, and its text without the line break."""
    with opened(path) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
            line = line.removesuffix("\n")
            if len(line) > MAX_LINE_LENGTH:
                raise InputError(
                    f"{path}:{number}: the line is longer than {MAX_LINE_LENGTH:,} characters"
                )
            yield number, line


def read_text(path: Path, most: int = MAX_LENGTH) -> str:
    with opened(path) as file:
        text = file.read(most + 1)
    if len(text) > most:
        raise InputError(f"{path}: is longer than {most:,} characters")
    return text


def format_of(path: Path) -> str:
    """ ".jsonl", for train.jsonl and Train.JSONL.gz."""
    return Path(path.name.lower().removesuffix(GZIP)).suffix


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == GZIP else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file  # type: ignore[misc]
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: isn't UTF-8 text; save it as UTF-8 (in Excel, CSV UTF-8)"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: can't be read: {cause}") from None
