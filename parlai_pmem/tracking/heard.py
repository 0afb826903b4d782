"""A user's turn, as it was understood."""

from typing import NamedTuple

from parlai_pmem.text.moves import Meaning
from parlai_pmem.tools.search import Criterion


class Finding(NamedTuple):
    """A value in the text."""

    start: int  # in characters
    end: int
    first: int  # in words
    stop: int
    keys: tuple[int, ...]  # more than one if its slot is left open
    probability: float = 1.0
    is_ruled_out: bool = False


class Belief(NamedTuple):
    """What the user wants for a slot. With no keys, anything will do."""

    slot: int
    keys: tuple[int, ...]
    said: str = ""  # in their own words
    time: int = 0  # the number of events before it


class Heard(NamedTuple):
    text: str
    words: tuple[str, ...]  # with their typos mended
    findings: tuple[Finding, ...] = ()
    beliefs: tuple[Belief, ...] = ()
    items: tuple[int, ...] = ()  # that it names or points to
    limits: tuple[Criterion, ...] = ()  # on columns that no slot stands for
    contested: tuple[int, ...] = ()  # slots that take one value, and got several
    has_stray_value: bool = False  # something stands where a value would, and is none that we know
    asked_about: tuple[int, ...] = ()  # columns of the item in focus, by one of their values
    meaning: Meaning | None = None  # with each value as its slot; None without an encoder

    @property
    def move(self) -> str:
        return self.meaning.move if self.meaning else ""
