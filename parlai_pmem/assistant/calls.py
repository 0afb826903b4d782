"""How one exchange's calls are answered: by the backend, or from a record of that exchange."""

import secrets
from collections.abc import Callable, Sequence
from typing import Protocol

from parlai_pmem.assistant.backend import Backend
from parlai_pmem.dialogs.events import Call, Result, Say, SystemTurn, Turn
from parlai_pmem.ranking.ranking import Reply
from parlai_pmem.replies.templates import Action
from parlai_pmem.tracking.replay import result_of
from parlai_pmem.tracking.state import DialogState

# Gets the system's turns and replies as they stand if the call never returns. It stops the call
# by raising.
BeforeCommit = Callable[[Sequence[SystemTurn], Sequence[Reply]], None]


class Calls(Protocol):
    before_commit: BeforeCommit | None

    def fetch(self, action: Action, state: DialogState) -> Result: ...

    def run(self, call: Call, state: DialogState) -> Result: ...


class LiveCalls:
    def __init__(
        self,
        backend: Backend,
        key_of: Callable[[Call], str] = lambda _: "",
        before_commit: BeforeCommit | None = None,
    ) -> None:
        self.backend, self.key_of, self.before_commit = backend, key_of, before_commit

    def fetch(self, action: Action, state: DialogState) -> Result:
        return self.backend.fetch(action, state)

    def run(self, call: Call, state: DialogState) -> Result:
        return self.backend.run(call, state, self.key_of(call) or secrets.token_hex(16))


class NotRecorded(Exception):
    """The model would do what it didn't when the record was made."""


class RecordedCalls:
    before_commit: BeforeCommit | None = None

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._fetches = filter(None, (result_of(t) for t in turns if isinstance(t, Say)))
        self._calls = (turn for turn in turns if isinstance(turn, Call))

    def fetch(self, action: Action, state: DialogState) -> Result:
        return next(self._fetches, Result())

    def run(self, call: Call, state: DialogState) -> Result:
        recorded = next(self._calls, None)
        if not recorded or recorded.text != call.text:
            raise NotRecorded
        return recorded.result or Result()
