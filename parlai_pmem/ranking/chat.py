"""A live conversation: the system speaks until it yields, or falls back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from parlai_pmem.dialogs.events import SYSTEM, USER, Profile, Span, Turn
from parlai_pmem.dialogs.readers.jsonl import parse_text
from parlai_pmem.grounding.edits import meet, shifted
from parlai_pmem.grounding.state import NAMED_BY_USER, RETURNED
from parlai_pmem.ranking.choices import Steps, run_alone
from parlai_pmem.ranking.live_transcript import LiveTranscript
from parlai_pmem.ranking.look_ups import LookUp
from parlai_pmem.ranking.replies import Reply

if TYPE_CHECKING:
    from parlai_pmem.ranking.ranker import Ranker

MAX_REPLIES = 8  # to one user turn
_MOSTLY = 0.5


class Chat:
    """`turns` is the dialog so far, as it was typed. A turn that fell back isn't in it."""

    def __init__(self, ranker: "Ranker", profile: Profile, look_up: LookUp | None = None) -> None:
        self.ranker, self.profile = ranker, profile
        self.turns: list[Turn] = []
        self._live = LiveTranscript(ranker, profile, look_up)
        self._has_items = bool(ranker.domain.kb.rows or look_up)

    def send(self, text: str) -> list[Reply]:
        """The replies up to the user's next turn: at least one, look-ups included."""
        return self.answer(text) or [self.fallback]

    def answer(self, text: str, tagged: Sequence[Span] = ()) -> list[Reply]:
        """The replies, or none if the turn falls back. Then, or on an error, nothing changes."""
        return run_alone(self.steps(text, tagged))

    def steps(self, text: str, tagged: Sequence[Span] = ()) -> Steps[list[Reply]]:
        live, length = self._live, len(self.turns)
        self._live = live.fork()
        replies: list[Reply] = []
        try:
            familiarity = self._listen(parse_text(text), tagged)
            if familiarity > 0 and familiarity >= self.ranker.thresholds.familiarity:
                replies = yield from self._speak(familiarity)
        finally:
            if not replies:
                self._live, self.turns[length:] = live, []
        return replies

    @property
    def fallback(self) -> Reply:
        return Reply(self.ranker.config.fallback, 0.0)

    @property
    def slots(self) -> dict[str, str]:
        """The latest value that the user gave for each slot."""
        state = self._live.transcript.state
        return {state.values.slots[slot]: state.spell(key) for slot, key in state.wanted.items()}

    def _listen(self, text: str, tagged: Sequence[Span]) -> float:
        """Takes in the user's turn, and tells how familiar it is."""
        live, is_opening = self._live, not self.turns and not text.strip()
        live.recall_items_in(text)
        state = live.transcript.state
        heard = live.ranker.listener.hear(text, state, tagged)
        live.add(Turn(USER, heard.text), heard.spots)
        spans = list(tagged)
        for start, end, _, _, keys in live.transcript.mentions:
            meant = next((key for key in keys if key in state.wanted.values()), keys[0])
            span = Span(state.values.slots[state.slot_of(meant)], *shifted(start, end, heard.undo))
            if not any(meet(span, other) for other in tagged):
                spans.append(span)
        self.turns.append(Turn(USER, text, tuple(sorted(spans, key=lambda span: span.start))))
        return 1 if is_opening else heard.familiarity

    def _speak(self, familiarity: float) -> Steps[list[Reply]]:
        replies: list[Reply] = []
        keeps_floor, found_nothing = True, False
        while keeps_floor and len(replies) < MAX_REPLIES:
            reply, keeps_floor, sayable = yield self._live
            if self._has_nothing_to_offer(reply, sayable):
                found_nothing = True
                break
            confidence = familiarity * sayable * self._support(reply)
            if not replies and not (reply.text and confidence >= self._least_confidence()):
                return []
            if replies and (sayable < _MOSTLY or reply.text in (each.text for each in replies)):
                break  # it lacks a value for what it would say next, or has come full circle
            replies.append(reply)
            if found_nothing := self._say(reply.text):
                keeps_floor = self.ranker.domain.goes_on_after_none
            elif self.turns[-1].is_look_up:
                keeps_floor = self.ranker.domain.goes_on_after_results
        if found_nothing:
            replies.append(Reply(self.ranker.config.no_match, 0.0))
            self.turns.append(Turn(SYSTEM, replies[-1].text))
            self._live.add(None)
        return replies

    def _support(self, reply: Reply) -> float:
        """Doubt about which new item to offer is no doubt about what the user meant."""
        state = self._live.transcript.state
        chosen = state.parse(reply.text)

        def is_like_offer(other: Reply) -> bool:
            template, item, keys = state.parse(other.text)
            is_new = state.items.get(item) == RETURNED
            return is_new and (template, keys) == (chosen.template, chosen.keys)

        if not (state.domain.may_offer(chosen.template) and is_like_offer(reply)):
            return reply.probability
        return sum(each.probability for each in (reply, *reply.alternatives) if is_like_offer(each))

    def _least_confidence(self) -> float:
        thresholds, is_whole = self.ranker.thresholds, all(self._live.transcript.profile)
        return thresholds.confidence if is_whole else thresholds.confidence_without_profile

    def _has_nothing_to_offer(self, reply: Reply, sayable: float) -> bool:
        """After an empty look-up, the model may want to offer an earlier item, or any at all."""
        state = self._live.transcript.state
        if state.results != 0 or not self._has_items:
            return False
        response = state.parse(reply.text)
        item = state.domain.item_of(reply.text, response)
        is_offer = item and not state.items.get(item, 0) & NAMED_BY_USER
        return sayable < _MOSTLY or bool(is_offer and state.domain.may_offer(response.template))

    def _say(self, text: str) -> bool:
        """Tells whether this was a look-up that found nothing."""
        state = self._live.transcript.state
        number = state.domain.number(state.parse(text).template)
        turn = Turn(SYSTEM, text, acts=state.domain.acts_of(number))
        if looks_up := turn.is_look_up or number in state.domain.fetching:
            turn = turn._replace(results=self._live.results(text))
        self.turns.append(turn)
        self._live.add(turn)
        return looks_up and self._has_items and not turn.results
