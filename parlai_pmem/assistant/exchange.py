"""What a live conversation keeps of its last exchange, beside the dialog's state."""

from collections.abc import Sequence
from typing import NamedTuple

from parlai_pmem.ranking.ranking import Reply
from parlai_pmem.replies.templates import Action
from parlai_pmem.text import english


class Question(NamedTuple):
    """One that the user has yet to answer: the policy's, or ours about a tool or a slot."""

    reply: Reply
    action: Action | None = None
    tool: str = ""
    slot: str = ""


class LastExchange(NamedTuple):
    said: Sequence[Reply] = ()
    question: Question | None = None
    look_up: Action | None = None  # the latest, however long ago
    options: Sequence[str] = ()  # two questions, if we have asked which is meant
    is_interrupted: bool = False  # something has followed the question, so a yes may answer that
    has_committed: bool = False  # at some time, and that still stands

    def interrupted(self) -> "LastExchange":
        return self._replace(is_interrupted=True, options=())

    def option_picked_by(self, text: str) -> str:
        """As "the second" picks one, or ""."""
        places = [index for _, _, index in english.ordinals(text)] if self.options else []
        return self.options[places[0]] if places and places[0] < len(self.options) else ""
