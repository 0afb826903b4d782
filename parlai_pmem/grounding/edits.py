"""Stretches of a text, and where they are before and after replacements in it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Stretch(Protocol):
    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


def meet(one: Stretch, other: Stretch) -> bool:
    return one.start < other.end and other.start < one.end


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, edits: Sequence[Edit]) -> str:
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def shifted(first: int, last: int, edits: Sequence[Edit]) -> tuple[int, int]:
    """Where a stretch of the text is after the edits. One that it cuts is taken whole."""
    for start, end, _ in edits:
        first = start if start < first < end else first
        last = end if start < last < end else last
    first, last = (
        place + sum(len(new) - (end - start) for start, end, new in edits if end <= place)
        for place in (first, last)
    )
    return first, last


def inverse(text: str, edits: Sequence[Edit]) -> list[Edit]:
    """The edits that lead back to the text."""
    return [Edit(*shifted(start, end, edits), text[start:end]) for start, end, _ in edits]
