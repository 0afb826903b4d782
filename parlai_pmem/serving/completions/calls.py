"""Who answers a call: the client, the knowledge base, or a function, once for a history."""

import hashlib
import time
from collections.abc import Collection, Sequence

from fastapi import HTTPException

from parlai_pmem.assistant.backend import UNUSABLE
from parlai_pmem.assistant.calls import BeforeCommit, NotRecorded
from parlai_pmem.dialogs.events import Call, Result, Turn
from parlai_pmem.replies.templates import Action
from parlai_pmem.serving import history
from parlai_pmem.serving.conversations import Conversations
from parlai_pmem.serving.history import Exchange, Opening
from parlai_pmem.tracking.state import DialogState

_SECONDS_BETWEEN_POLLS = 0.05


class ForTheClient(Exception):
    def __init__(self, call: Call) -> None:
        self.call = call


class HistorysCalls:
    """Of one exchange. `digest` stands for the history up to its user's turn."""

    before_commit: BeforeCommit | None = None

    def __init__(
        self,
        served: Conversations,
        digest: str,
        turns: Sequence[Turn],
        clients_tools: Collection[str],
        *,
        is_past: bool,
    ) -> None:
        self.served, self.backend, self.store = served, served.assistant.backend, served.store
        self.digest, self.clients_tools, self.is_past = digest, clients_tools, is_past
        self._answered = [turn for turn in turns if isinstance(turn, Call)]
        self.unseen: list[Call] = []  # the server's own calls, which the client never sees

    def fetch(self, action: Action, state: DialogState) -> Result:
        return self.backend.fetch(action, state)

    def run(self, call: Call, state: DialogState) -> Result:
        if self._answered and self._answered[0].text == call.text:
            if (result := self._answered.pop(0).result) is None:
                raise HTTPException(400, f"messages: no tool message answers {call.name!r}")
            return result
        if call.name in self.clients_tools:
            raise NotRecorded if self.is_past or self._answered else ForTheClient(call)
        self.unseen.append(call)
        if not self.backend.needs_function(state.domain.tools[call.name]):
            return self.backend.run(call, state, "")
        if call.name not in self.backend.functions and not self.is_past:
            cause = "list it in `tools`, or give the server its function"
            raise HTTPException(400, f"the assistant would call {call.name!r}: {cause}")
        return self._once(call, state)

    def _once(self, call: Call, state: DialogState) -> Result:
        """The store has each call as a conversation of its own, which expires as any does."""
        named = f"{self.digest} {len(self.unseen)} {call.name}"
        key = hashlib.sha256(named.encode()).hexdigest()
        id, store = f"call/{key}", self.store  # which no path of a request can name

        def noted(result: Result, busy_until: float = 0) -> str:
            records = history.records_of([call._replace(result=result)])
            return history.as_event(Exchange(key, "", records, "", busy_until))

        while history.is_busy(events := store.read(id, 0, 0) or []):
            time.sleep(_SECONDS_BETWEEN_POLLS)
        if events[1:]:
            if state.domain.tools[call.name].commits:  # any other result mustn't grow old
                store.touch(id)
            (made,) = history.exchanges_in(events[1:])[0].turns
            return made.result or Result()  # type: ignore[union-attr]
        if self.is_past:
            raise NotRecorded
        self.served.check_room(store.count())
        store.append(id, 0, history.as_event(Opening({}, is_logged=False, is_dry_run=True)))
        if not store.append(id, 1, noted(UNUSABLE, self.served.call_deadline())):
            return self._once(call, state)  # another request came first
        with self.served.committing(id):
            result = self.backend.run(call, state, key)
            store.append(id, 2, noted(result))
        return result
