"""Brings a conversation up to the end of a client's history, and answers that."""

import copy
import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import NamedTuple

from fastapi import HTTPException

from parlai_pmem.assistant.calls import NotRecorded
from parlai_pmem.assistant.choices import Steps
from parlai_pmem.assistant.conversation import Conversation
from parlai_pmem.dialogs.events import Call, Dialog, Say, Turn, UserTurn, is_look_up
from parlai_pmem.serving import footprint, history
from parlai_pmem.serving.completions.calls import ForTheClient, HistorysCalls
from parlai_pmem.serving.conversations import Conversations, check_turn
from parlai_pmem.serving.replicas import Replica, Replicas

_SHARE_OF_MEMORY = 0.25  # for the conversations that spare a history its replay


class Completion(NamedTuple):
    text: str
    call: Call | None = None  # for the client to run
    is_declined: bool = False
    needs_person: bool = False


class Completer:
    def __init__(self, served: Conversations) -> None:
        self.served, self._recent = served, Replicas()

    async def complete(self, dialog: Dialog, clients_tools: Collection[str]) -> Completion:
        served, limits = self.served, self.served.limits
        starts = [at for at, turn in enumerate(dialog.turns) if isinstance(turn, UserTurn)]
        *past, last = [dialog.turns[a:b] for a, b in pairwise([*starts, len(dialog.turns)])] or [()]
        if not last or isinstance(last[-1], Say):
            raise HTTPException(400, "messages: must end with one of the user, or of a tool")
        for turns in (*past, last):
            check_turn(turns[0].text, len(past), limits)
        conversation = served.assistant.opened(dialog.profile, dialog.now)
        # Without `now`, which a client that sends the time changes with each try.
        opening = _digest("", [dialog.user, sorted(dialog.profile.items())])
        digests = list(accumulate(map(history.records_of, past), _digest, initial=opening))

        def calls_in(at: int, turns: Sequence[Turn]) -> HistorysCalls:
            digest = _digest(digests[at], turns[0].text)
            return HistorysCalls(served, digest, turns, clients_tools, is_past=at < len(past))

        today = str(conversation.dialog.now and conversation.dialog.now.date())
        done = next((n for n in range(len(past), 0, -1) if self._recent.get(today + digests[n])), 0)
        if kept := self._recent.get(today + digests[done]):
            conversation = copy.copy(kept.conversation)
        for at, turns in enumerate(past[done:], done):
            conversation = await served.run(_after(conversation, turns, calls_in(at, turns)))
        self._keep(today + digests[-1], conversation)
        return await served.run(_answer(copy.copy(conversation), last, calls_in(len(past), last)))

    def _keep(self, key: str, conversation: Conversation) -> None:
        assistant, dialog = self.served.assistant, conversation.dialog
        size = footprint.at_start(assistant, dialog.profile)
        self._recent.remove(key)
        self._recent.put(
            key, Replica(conversation, size + footprint.of_turns(assistant, dialog.turns))
        )
        self._recent.drop(0, beyond=_SHARE_OF_MEMORY * self.served.limits.max_megabytes * 2**20)


def _after(
    conversation: Conversation, turns: Sequence[Turn], calls: HistorysCalls
) -> Steps[Conversation]:
    """A person or another model may have answered in our place."""
    twin = copy.copy(conversation)
    with suppress(NotRecorded):
        answer = yield from twin.steps(turns[0].text, calls)
        if _spoken(each.text for each in answer.replies).split() == _said_in(turns).split():
            return twin
    yield from (twin := copy.copy(conversation)).recall(turns)
    return twin


def _answer(
    conversation: Conversation, turns: Sequence[Turn], calls: HistorysCalls
) -> Steps[Completion]:
    """It starts again after each call that the client runs. All of its words come at the end."""
    try:
        answer = yield from conversation.steps(turns[0].text, calls)
    except ForTheClient as wanted:
        return Completion("", wanted.call)
    except NotRecorded:
        raise HTTPException(400, "messages: the last tool call isn't this assistant's") from None
    text = _spoken(each.text for each in answer.replies)
    return Completion(text, None, answer.fell_back, answer.needs_person)


def _said_in(turns: Iterable[Turn]) -> str:
    return _spoken(turn.text for turn in turns if isinstance(turn, Say))


def _spoken(texts: Iterable[str]) -> str:
    return " ".join(text for text in texts if text and not is_look_up(text))


def _digest(earlier: str, more: object) -> str:
    return hashlib.sha256(json.dumps([earlier, more]).encode()).hexdigest()
