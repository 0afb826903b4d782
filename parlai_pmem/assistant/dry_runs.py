"""Conversations in which no function of the builder's runs: for their tests, and for teaching."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from parlai_pmem.assistant.backend import Backend
from parlai_pmem.assistant.calls import BeforeCommit
from parlai_pmem.assistant.choices import run_alone
from parlai_pmem.assistant.conversation import Answer, Conversation
from parlai_pmem.dialogs.events import Call, Dialog, Result, Turn, UserTurn
from parlai_pmem.replies.templates import Action
from parlai_pmem.tracking.state import DialogState


class SampleCalls:
    """Searches the knowledge base. Any other tool returns what it last did among `samples`."""

    before_commit: BeforeCommit | None = None

    def __init__(self, backend: Backend, samples: Iterable[Turn]) -> None:
        self.backend, self.samples = backend, [t for t in samples if isinstance(t, Call)]

    def fetch(self, action: Action, state: DialogState) -> Result:
        return self.backend.fetch(action, state)

    def run(self, call: Call, state: DialogState) -> Result:
        if not self.backend.needs_function(state.domain.tools[call.name]):
            return self.backend.run(call, state, "")
        alike = (each for each in reversed(self.samples) if each.name == call.name)
        return next((each.result for each in alike if each.result), Result())


class Trial(NamedTuple):
    """A logged user's turn, with the logged replies and the live ones."""

    at: int
    turns: Sequence[Turn]
    answer: Answer

    @property
    def agrees(self) -> bool:
        """A logged reply may be given by its name. Without any, the turn should be declined."""
        expected, replies = self.turns[1:], self.answer.replies
        if not expected or self.answer.fell_back:
            return self.answer.fell_back and [t.text for t in expected] in ([], [replies[0].text])
        return len(expected) == len(replies) and all(
            turn.text.strip() in (reply.label.strip(), reply.name)
            for turn, reply in zip(expected, replies, strict=True)
        )


def trials(backend: Backend, conversation: Conversation, dialog: Dialog) -> Iterator[Trial]:
    """After a difference, it goes on from what was logged, so that one fault shows once."""
    starts = [at for at, turn in enumerate(dialog.turns) if isinstance(turn, UserTurn)]
    for start, end in pairwise([*starts, len(dialog.turns)]):
        turns, twin = dialog.turns[start:end], copy.copy(conversation)
        calls = SampleCalls(backend, [*dialog.turns, *turns])
        yield (trial := Trial(start, turns, run_alone(twin.steps(turns[0].text, calls))))
        if trial.agrees:
            conversation = twin
        else:
            run_alone(conversation.recall(turns))
