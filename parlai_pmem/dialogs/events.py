"""A dialog as typed events: what every reader produces, and both models consume."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from types import MappingProxyType
from typing import Any, Final, Literal, NamedTuple

Speaker = Literal["user", "system"]
Profile = Mapping[str, str]
Acts = Mapping[str, tuple[str, ...]]  # an act's name, in lower case -> the slots that it targets
Fields = Mapping[str, Any]  # JSON values; those of a nested object are named as `driver.phone`

USER: Final = "user"
SYSTEM: Final = "system"
LOOK_UP: Final = "api_call"
NOTHING: Mapping[str, Any] = MappingProxyType({})


def is_look_up(text: str) -> bool:
    return text.lstrip().startswith(LOOK_UP)


class Span(NamedTuple):
    """A slot's value at `text[start:end]` of a turn."""

    slot: str
    start: int
    end: int


class Result(NamedTuple):
    """What a tool or a look-up returned: items to choose from, one object's fields, or both."""

    items: tuple[str | Fields, ...] = ()  # a name stands for that item of the knowledge base
    fields: Fields = NOTHING
    error: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(item for item in self.items if isinstance(item, str))


class UserTurn(NamedTuple):
    text: str
    spans: tuple[Span, ...] = ()

    @property
    def speaker(self) -> Speaker:
        return USER


class Say(NamedTuple):
    """The system speaks. A text that starts with `api_call` is also a look-up."""

    text: str
    acts: Acts = NOTHING
    result: Result | None = None
    candidates: tuple[str, ...] = ()  # when given, the text is one of these
    reply: str = ""  # the approved reply that it is, where that is known
    is_learnt: bool = True  # if not, it is only the context of later turns

    @property
    def speaker(self) -> Speaker:
        return SYSTEM

    @property
    def is_look_up(self) -> bool:
        return is_look_up(self.text)


class Call(NamedTuple):
    """The system calls a tool."""

    name: str
    arguments: Fields = NOTHING
    result: Result | None = None  # None if it hasn't run, or the log doesn't tell
    is_learnt: bool = True

    @property
    def speaker(self) -> Speaker:
        return SYSTEM

    @property
    def text(self) -> str:
        """For ParlAI's labels, and for models that know only strings."""
        arguments = (
            f"{name}={json.dumps(self.arguments[name], ensure_ascii=False)}"
            for name in sorted(self.arguments)
        )
        return f"{self.name}({', '.join(arguments)})"


SystemTurn = Say | Call
Turn = UserTurn | Say | Call


def candidates_of(turn: Turn) -> tuple[str, ...]:
    return turn.candidates if isinstance(turn, Say) else ()


@dataclass(frozen=True, eq=False)
class Dialog:
    """Compared by identity, so that a model can cache a dialog's features under a weak key."""

    turns: tuple[Turn, ...]
    profile: Profile = field(default_factory=dict)
    known: tuple[str, ...] = ()  # items that were looked up before the first turn
    id: str = ""
    place: str = ""  # where it was read from, for error messages
    now: datetime | None = None  # what "tomorrow" counts from
    user: str = ""  # who it was with; only privacy reads it

    @property
    def person(self) -> Hashable:
        return self.user or self

    def prefix(self, length: int) -> "Dialog":
        if length >= len(self.turns):
            return self
        turns = self.turns[:length]
        return Dialog(turns, self.profile, self.known, self.id, self.place, self.now, self.user)

    def with_turns(self, turns: "list[Turn] | tuple[Turn, ...]") -> "Dialog":
        return replace(self, turns=tuple(turns))

    def without_spans(self) -> "Dialog":
        if not any(isinstance(turn, UserTurn) and turn.spans for turn in self.turns):
            return self
        return self.with_turns(
            [UserTurn(t.text) if isinstance(t, UserTurn) else t for t in self.turns]
        )

    @property
    def calls(self) -> list[Call]:
        return [turn for turn in self.turns if isinstance(turn, Call)]

    @property
    def results(self) -> list[Result]:
        return [t.result for t in self.turns if not isinstance(t, UserTurn) and t.result]
