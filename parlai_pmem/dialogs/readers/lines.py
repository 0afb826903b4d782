"""Text files, line by line."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from parlai_pmem.errors import InputError

MAX_LINE_LENGTH = 10_000_000


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line's number, from 1, and its text without the line break."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
                line = line.removesuffix("\n")
                if len(line) > MAX_LINE_LENGTH:
                    raise InputError(
                        f"{path}:{number}: the line is longer than {MAX_LINE_LENGTH:,} characters"
                    )
                yield number, line
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: isn't UTF-8 text; save it as UTF-8 (in Excel, CSV UTF-8)"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: can't be read: {error.strerror}") from None
