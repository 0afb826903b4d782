"""Joins the two papers: the tagger finds values for the ranker, whose acts the tagger remembers."""

import copy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from parlai_pmem.dialogs.events import USER, Dialog, Span, Turn
from parlai_pmem.dialogs.readers.jsonl import parse_text
from parlai_pmem.model import Device
from parlai_pmem.ranking.chat import Chat
from parlai_pmem.ranking.choices import Steps, run_alone
from parlai_pmem.ranking.look_ups import LookUp
from parlai_pmem.ranking.ranker import Ranker
from parlai_pmem.ranking.replies import Reply
from parlai_pmem.tagging.tagger import Conversation as Tagging
from parlai_pmem.tagging.tagger import TaggedSpan, Tagger

_LEAST_PROBABILITY = 0.5  # of a span that the ranker is given


class Answer(NamedTuple):
    replies: list[Reply]  # up to the user's next turn, look-ups included; or the fallback alone
    spans: list[TaggedSpan]  # the values in the user's turn, as it was typed
    slots: dict[str, str]  # the latest value of each slot, as the knowledge base spells it
    fell_back: bool


class Assistant:
    def __init__(
        self, ranker: Ranker, tagger: Tagger | None = None, look_up: LookUp | None = None
    ) -> None:
        self.ranker, self.tagger, self.look_up = ranker, tagger, look_up
        self.start()  # so that a look-up which doesn't suit the model is refused now

    @classmethod
    def load(
        cls,
        ranker: str | Path,
        tagger: str | Path | None = None,
        *,
        kb: str | Path | None = None,
        look_up: LookUp | None = None,
        fallback: str | None = None,
        no_match: str | None = None,
        device: Device = None,
    ) -> Self:
        return cls(
            Ranker.load(ranker, kb, fallback=fallback, no_match=no_match, device=device),
            None if tagger is None else Tagger.load(tagger, device=device),
            look_up,
        )

    def start(self, profile: Mapping[str, Any] | None = None) -> "Conversation":
        return Conversation(self.ranker.start(profile, self.look_up), self.tagger)


class Conversation:
    def __init__(self, chat: Chat, tagger: Tagger | None) -> None:
        self._chat = chat
        self._tagging = tagger.start() if tagger else None
        self._tagged_turns = 0
        self._other_slots: dict[str, str] = {}  # those that only the tagger knows

    def send(self, text: str) -> Answer:
        return run_alone(self.steps(text))

    def steps(self, text: str) -> Steps[Answer]:
        """`send`, in a form that can run beside other conversations' turns."""
        chat, at = self._chat, len(self._chat.turns)
        tagging = copy.copy(self._tagging)  # the original stays, if the turn falls back
        tagged = dict(self._tag(tagging, parse_text(text))) if tagging else {}
        replies = yield from chat.steps(text, list(tagged))
        if not replies:
            return Answer([chat.fallback], [], self.slots, fell_back=True)
        self._tagging, self._tagged_turns = tagging, at + 1
        for slot, start, end in tagged:
            if chat.ranker.domain.slot_named(slot) is None:
                self._other_slots[slot] = text[start:end]
        spans = [
            TaggedSpan(*span, text[span.start : span.end], tagged.get(span, 1.0))
            for span in chat.turns[at].spans
        ]
        return Answer(replies, spans, self.slots, fell_back=False)

    @property
    def slots(self) -> dict[str, str]:
        return self._other_slots | self._chat.slots

    @property
    def dialog(self) -> Dialog:
        """The turns so far, but for those that fell back."""
        return Dialog(tuple(self._chat.turns), self._chat.profile)

    def _tag(self, tagging: Tagging, text: str) -> Iterator[tuple[Span, float]]:
        """Each span with its probability. A slot that the ranker has too gets the ranker's name."""
        domain = self._chat.ranker.domain
        turns = [*self._chat.turns[self._tagged_turns :], Turn(USER, text)]
        for name, start, end, _, probability in tagging.tagger.advance([tagging], [turns])[0][0]:
            if probability >= _LEAST_PROBABILITY:
                slot = domain.slot_named(name)
                name = name if slot is None else domain.values.slots[slot]
                yield Span(name, start, end), probability
