"""Replays a logged dialog's events into a state."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, singledispatch
from typing import NamedTuple

from parlai_pmem.caching import CACHED_TEXTS
from parlai_pmem.dialogs.events import Call, Dialog, Result, Say, SystemTurn, Turn, UserTurn
from parlai_pmem.replies.templates import Action, Template
from parlai_pmem.tracking.delexicalizing import Delexicalizer
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.tracking.understanding import Tag, understand, understand_alone
from parlai_pmem.values.spelling import Speller


class Reader:
    """Reads texts as a domain means them."""

    def __init__(self, domain: Domain, speller: Speller | None = None) -> None:
        self.domain, self.speller = domain, speller
        self.delexicalizer = domain.derived(Delexicalizer)
        self._alone = lru_cache(CACHED_TEXTS)(
            lambda text: understand_alone(text, self.delexicalizer.blank, speller)
        )

    def live_turn(self, text: str, tags: Sequence[Tag], state: DialogState) -> Heard:
        return understand(text, tags, state, self.speller)

    def user_turn(self, text: str, tags: Sequence[Tag], state: DialogState) -> Heard:
        """The same as `live_turn`, with a cache: a corpus says the same things again and again."""
        needs_state = tags or state.listed or state.values.own_items or self.domain.slots_of_kind
        return (None if needs_state else self._alone(text)) or self.live_turn(text, tags, state)

    def bare_move(self, text: str) -> str:
        """The move of a text without values, where an encoder is sure of it."""
        return ""

    def system_turn(self, turn: SystemTurn, state: DialogState) -> Action:
        if isinstance(turn, Call) and self.domain.grounded:
            return Action(Template.of_call(turn.name))
        return self.delexicalizer.read(turn if isinstance(turn, Say) else Say(turn.text), state)

    def candidate(self, text: str) -> Action:
        """A line of a list of candidates, which belongs to no dialog."""
        return self.delexicalizer.alone(text)

    def guess(self, text: str) -> Action:
        """With placeholders for its values, whatever the domain's templates are."""
        return self.delexicalizer.guess(text)


@singledispatch
def reader_for(domain: Domain, speller: Speller | None = None) -> Reader:
    return Reader(domain, speller)


def take_system_turn(state: DialogState, turn: SystemTurn, action: Action) -> None:
    if isinstance(turn, Call) and state.domain.grounded:
        state.call(turn)
        return
    state.say(action)
    if result := result_of(turn):
        state.look_up(result)


def result_of(turn: SystemTurn) -> Result | None:
    """An api_call without results found nothing."""
    return turn.result or (Result() if isinstance(turn, Say) and turn.is_look_up else None)


def tags_of(turn: UserTurn) -> list[Tag]:
    return [Tag(*span) for span in turn.spans]


class Moment(NamedTuple):
    """A turn, as it was read, and the state before it."""

    dialog: Dialog
    at: int
    state: DialogState
    heard: Heard | None = None
    action: Action | None = None

    @property
    def turn(self) -> Turn:
        return self.dialog.turns[self.at]

    @property
    def place(self) -> str:
        return f"{self.dialog.place}: turn {self.at + 1}"


def replay(reader: Reader, dialog: Dialog) -> Iterator[Moment]:
    """For learning: it takes the dialog's own spans for true."""
    state = DialogState(reader.domain, dialog.profile, dialog.known, dialog.now)
    for at, turn in enumerate(dialog.turns):
        if isinstance(turn, UserTurn):
            heard = reader.user_turn(turn.text, tags_of(turn), state)
            yield Moment(dialog, at, state.snapshot(), heard=heard)
            state.hear(heard)
        else:
            action = reader.system_turn(turn, state)
            yield Moment(dialog, at, state.snapshot(), action=action)
            take_system_turn(state, turn, action)
