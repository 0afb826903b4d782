"""A live conversation: takes in the user's turn, and keeps it only if it was understood."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from parlai_pmem.assistant.asides import aside_in, help_replies, repair
from parlai_pmem.assistant.backend import Backend
from parlai_pmem.assistant.calls import Calls, LiveCalls, NotRecorded, RecordedCalls
from parlai_pmem.assistant.choices import Steps, run_alone
from parlai_pmem.assistant.doubts import starts_anew
from parlai_pmem.assistant.exchange import LastExchange
from parlai_pmem.assistant.reading import Reading, read_on, tag
from parlai_pmem.assistant.responding import Responder
from parlai_pmem.devices import one_thread
from parlai_pmem.dialogs.events import Call, Dialog, Say, Turn, UserTurn, is_look_up
from parlai_pmem.dialogs.readers.records import parse_text
from parlai_pmem.ranking.ranking import Reply
from parlai_pmem.tagging.tagger import TaggedSpan
from parlai_pmem.text.moves import DOUBT, HELP, NEVER_MIND, PERSON, REPEAT, START_OVER, THANKS
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.tracking.understanding import Tag, meet


class Answer(NamedTuple):
    replies: list[Reply]  # up to the user's next turn, calls included; or the fallback alone
    spans: list[TaggedSpan]  # the values in the user's turn, as it was typed
    slots: dict[str, str]  # the latest value of each slot, as a tool would get it
    fell_back: bool
    needs_person: bool = False  # the user asked for one, or the last turn fell back too


class Conversation:
    """`dialog` has the turns so far. One that fell back isn't among them."""

    def __init__(
        self, backend: Backend, reading: Reading, dialog: Dialog, *, dry_run: bool = False
    ) -> None:
        self.dialog = dialog
        self._backend, self._reading, self._dry_run = backend, reading, dry_run
        self._other_slots: dict[str, str] = {}  # those that only a builder's own tagger knows
        self._opening = reading  # which is never changed: each turn goes on from a fork
        self._last = LastExchange()
        self._fell_back = False
        state = reading.transcript.state
        state.is_live, state.knows_all_items = True, not backend.may_wait

    def send(self, text: str, *, idempotency_key: str = "") -> Answer:
        """A tool's function gets the key if it has a parameter of that name."""
        with one_thread(self._backend.model.is_small):
            return run_alone(self.steps(text, LiveCalls(self._backend, lambda _: idempotency_key)))

    def steps(self, text: str, calls: Calls | None = None) -> Steps[Answer]:
        """`send`, in a form that can run beside other conversations' turns."""
        text, last, calls = parse_text(text), self._last, calls or LiveCalls(self._backend)
        meant = last.option_picked_by(text) or text
        reading, tags, heard = _heard_after(self._reading, meant)
        if (
            last.has_committed
            and not last.question
            and starts_anew(heard, reading.transcript.state)
        ):
            reading, tags, heard = _heard_after(self._opening, meant)
            last = LastExchange(has_committed=True)
        transcript, state = reading.transcript, reading.transcript.state
        is_opening = not self.dialog.turns and not text.strip()
        if not is_opening and (move := aside_in(heard, state, transcript.featurizer)):
            return self._answer_aside(move, text)

        responder = Responder(self._backend, calls, reading, heard, last, dry_run=self._dry_run)
        transcript.hear(_without_contested(heard, state))
        others = [each for each in tags if state.domain.slot_named(each.slot) is None]
        spans = _spans(heard, others, state) if meant == text else []
        is_whole, fell_back_before = False, self._fell_back
        try:
            yield from responder.respond(is_opening=is_opening)
            is_whole = bool(responder.replies)
        finally:
            self._fell_back = not is_whole
            self._last = responder.exchange() if is_whole else self._last.interrupted()
            if is_whole or responder.has_committed:  # what a tool has done can't be taken back
                self._reading = self._reading if responder.only_asks_back else reading
                self._record(UserTurn(text, tuple(each.span for each in spans)), *responder.turns)
                self._other_slots = self._other_slots | {
                    each.slot: meant[each.start : each.end] for each in others
                }
        if not is_whole:
            fallback = Reply(self._backend.model.config.fallback, 0.0)
            return Answer([fallback], [], self.slots, True, needs_person=fell_back_before)
        return Answer(responder.replies, spans, self.slots, fell_back=False)

    def recall(self, turns: Sequence[Turn]) -> Steps[None]:
        """Takes in an earlier exchange, and runs no tool. One that fell back has no turns."""
        if not turns:
            self._last, self._fell_back = self._last.interrupted(), True
            return
        twin, earlier = copy.copy(self), self.dialog
        with suppress(NotRecorded):
            yield from twin.steps(turns[0].text, RecordedCalls(turns))
        redone = twin.dialog.turns[len(earlier.turns) :]
        if [each.text for each in redone] == [each.text for each in turns]:
            vars(self).update(vars(twin))
            return
        # Another model spoke. Ours may know its words less well than its own for the same step.
        self._read_as_log(turns)
        is_same_item = twin._reading.transcript.state.focus == self._reading.transcript.state.focus
        if redone and is_same_item and _calls_in(redone) == _calls_in(turns):
            self._reading = twin._reading
        self._record(*turns)

    def _read_as_log(self, turns: Sequence[Turn]) -> None:
        self._reading, self._fell_back = self._reading.fork(), False
        read_on([self._reading], [turns])
        tools = self._reading.transcript.domain.tools
        called = (tools.get(each.name) for each in turns if isinstance(each, Call))
        self._last = LastExchange(
            [Reply(each.text, 0.0) for each in turns if isinstance(each, Say) and not each.result],
            is_interrupted=True,  # what it asked for is in doubt, so a yes commits to nothing
            has_committed=self._last.has_committed or any(t and t.commits for t in called),
        )

    def _answer_aside(self, move: str, text: str) -> Answer:
        """The policy never hears of it, so the open question stays open."""
        last, domain = self._last, self._reading.transcript.domain
        if move == REPEAT and last.said:
            replies = list(last.said)
        elif move in (HELP, REPEAT):
            replies = list(help_replies(domain))
        else:
            replies = [repair(domain, move)]
        if move in (HELP, DOUBT, THANKS) and last.question:
            replies.append(last.question.reply)
        if move in (START_OVER, NEVER_MIND) and last.has_committed:
            replies.insert(0, repair(domain, "still_stands"))
        if move == START_OVER:
            self._reading, self._other_slots = self._opening, {}
            last = LastExchange(has_committed=last.has_committed)
        is_asked_again = bool(last.question and last.question.reply in replies)
        self._last = last._replace(
            said=replies,
            question=last.question if is_asked_again else None,
            is_interrupted=not is_asked_again,
        )
        self._fell_back = False
        self._record(UserTurn(text), *(Say(each.text) for each in replies))
        return Answer(replies, [], self.slots, fell_back=False, needs_person=move == PERSON)

    def _record(self, *turns: Turn) -> None:
        self.dialog = replace(self.dialog, turns=(*self.dialog.turns, *turns))

    @property
    def slots(self) -> dict[str, str]:
        state = self._reading.transcript.state
        names = state.domain.gazetteer.slots
        believed = {names[slot]: ", ".join(state.believed(slot)) for slot in state.beliefs}
        return self._other_slots | {name: value for name, value in believed.items() if value}


def _calls_in(turns: Sequence[Turn]) -> list[str]:
    return [each.text for each in turns if isinstance(each, Call) or is_look_up(each.text)]


def _heard_after(earlier: Reading, text: str) -> tuple[Reading, list[Tag], Heard]:
    """A fork, whose taggers have read the turn, and whose state has yet to."""
    transcript = (reading := earlier.fork()).transcript
    (tags,) = tag([reading], [text])
    return reading, tags, transcript.featurizer.reader.live_turn(text, tags, transcript.state)


def _without_contested(heard: Heard, state: DialogState) -> Heard:
    """The rest of the turn stands while the user is asked which of two values they meant."""
    if not heard.contested:
        return heard
    slot_of, contested = state.values.slot_of, heard.contested
    return heard._replace(
        findings=tuple(f for f in heard.findings if slot_of(f.keys[0]) not in contested),
        beliefs=tuple(each for each in heard.beliefs if each.slot not in contested),
        items=() if set(contested) & set(state.domain.anchors) else heard.items,
    )


def _spans(heard: Heard, others: Sequence[Tag], state: DialogState) -> list[TaggedSpan]:
    believed = {key for belief in heard.beliefs for key in belief.keys}
    tags = list(others)
    for each in heard.findings:
        if not each.is_ruled_out and not any(meet(each, other) for other in others):
            slot = state.values.slot_of(next((k for k in each.keys if k in believed), each.keys[0]))
            tags.append(Tag(state.domain.gazetteer.slots[slot], *each[:2], each.probability))
    return [
        TaggedSpan(slot, start, end, heard.text[start:end], probability)
        for slot, start, end, probability in sorted(tags, key=lambda each: each.start)
    ]
