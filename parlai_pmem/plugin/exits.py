"""Bad input ends a ParlAI command with one line, and no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

from parlai_pmem.errors import InputError


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SystemExit(f"error: {error}") from None
