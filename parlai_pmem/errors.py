"""The one error that users are meant to see."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A fault in what the user gave. Its message is one line: the place, then the cause."""


# Readers hand each fault to one of these and read on, so that `pmem check` can list them all.
OnError = Callable[[InputError], None]


def stop(error: InputError) -> None:
    raise error from None


def did_you_mean(word: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """The end of a message that suggests the nearest known word, or "" if none is near."""
    near = get_close_matches(word, known, n=1, cutoff=likeness)
    return f"; did you mean {near[0]!r}?" if near else ""
