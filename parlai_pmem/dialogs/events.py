"""What every reader produces and both models consume."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Final, Literal, NamedTuple

Speaker = Literal["user", "system"]
Profile = Mapping[str, str]
Acts = Mapping[str, tuple[str, ...]]

USER: Final = "user"
SYSTEM: Final = "system"
LOOK_UP: Final = "api_call"
NO_PROFILE: Profile = MappingProxyType({})


def is_look_up(response: str) -> bool:
    return response.lstrip().startswith(LOOK_UP)


class Span(NamedTuple):
    """A slot's value at `text[start:end]` of a turn."""

    slot: str
    start: int
    end: int


class Turn(NamedTuple):
    speaker: Speaker
    text: str
    spans: tuple[Span, ...] = ()
    acts: Acts = MappingProxyType({})  # act name, in lower case -> the slots that it targets
    results: tuple[str, ...] = ()  # items that this turn's look-up returned
    candidates: tuple[str, ...] = ()  # when given, this system turn is one of these

    @property
    def is_look_up(self) -> bool:
        return self.speaker == SYSTEM and is_look_up(self.text)


@dataclass(frozen=True, eq=False)
class Dialog:
    """Compared by identity, so that a model can cache a dialog's features under a weak key."""

    turns: tuple[Turn, ...]
    profile: Profile = field(default_factory=dict)
    known: tuple[str, ...] = ()  # items that were looked up before the first turn
    id: str = ""
    place: str = ""  # where it was read from, for error messages

    def prefix(self, length: int) -> "Dialog":
        if length >= len(self.turns):
            return self
        return Dialog(self.turns[:length], self.profile, self.known, self.id, self.place)
