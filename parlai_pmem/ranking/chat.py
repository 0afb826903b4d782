"""A live conversation: the system speaks until it yields, and its look-ups are answered."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch

from parlai_pmem.dialogs.dialog import SYSTEM, USER, Profile, Span, Turn
from parlai_pmem.dialogs.jsonl import parse_text
from parlai_pmem.grounding.edits import moved
from parlai_pmem.grounding.spotter import Spot
from parlai_pmem.grounding.state import NAMED_BY_USER
from parlai_pmem.ranking import look_ups
from parlai_pmem.ranking.look_ups import LookUp
from parlai_pmem.ranking.replies import Reply
from parlai_pmem.ranking.transcript import Transcript

if TYPE_CHECKING:
    from parlai_pmem.ranking.ranker import Ranker

MAX_REPLIES = 8  # to one user turn
_MOSTLY = 0.5


class _Choice(NamedTuple):
    reply: Reply
    keeps_floor: bool
    sayable: float  # the probability of all candidates whose items and values the dialog knows


class Chat:
    """`turns` is the dialog so far, as it was typed. A turn that fell back isn't in it."""

    def __init__(self, ranker: "Ranker", profile: Profile, look_up: LookUp | None = None) -> None:
        self.stored = self.ranker = ranker  # the second may have a look-up's own items
        self.profile, self.look_up = profile, look_up
        self.turns: list[Turn] = []
        self._read: list[tuple[Turn | None, Sequence[Spot]]] = []  # the turns as the model had them
        self._restart()

    def send(self, text: str) -> list[Reply]:
        """The replies up to the user's next turn: at least one, look-ups included."""
        return self.answer(text) or [self.fallback]

    def answer(self, text: str, tagged: Sequence[Span] = ()) -> list[Reply]:
        """The replies, or none if the turn falls back. Then, or on an error, nothing changes."""
        draft = copy.copy(self)
        draft.turns, draft._read = list(self.turns), list(self._read)
        draft.transcript = self.transcript.fork()
        familiarity = draft._listen(parse_text(text), tagged)
        is_familiar = familiarity > 0 and familiarity >= self.stored.thresholds.familiarity
        replies = draft._speak(familiarity) if is_familiar else []
        if replies:
            vars(self).update(vars(draft))
        return replies

    @property
    def fallback(self) -> Reply:
        return Reply(self.stored.config.fallback, 0.0)

    @property
    def slots(self) -> dict[str, str]:
        """The latest value that the user gave for each slot."""
        state = self.transcript.state
        return {state.values.slots[slot]: state.spell(key) for slot, key in state.wanted.items()}

    def _listen(self, text: str, tagged: Sequence[Span]) -> float:
        """Takes in the user's turn, and tells how familiar it is."""
        listener, state = self.ranker.listener, self.transcript.state
        is_opening = not self.turns and not text.strip()  # it lets the system speak first
        heard = listener.hear(text, state, tagged)
        self._tell(Turn(USER, heard.text), heard.spots)
        mentions = self.transcript.mentions
        spans = tuple(
            Span(state.values.slots[state.slot_of(key)], *moved(each.start, each.end, heard.undo))
            for each in mentions
            for key in [next((k for k in each.keys if k in state.wanted.values()), each.keys[0])]
        )
        self.turns.append(Turn(USER, text, spans))
        return 1 if is_opening else heard.familiarity

    def _speak(self, familiarity: float) -> list[Reply]:
        replies: list[Reply] = []
        keeps_floor = True
        while keeps_floor and len(replies) < MAX_REPLIES:
            reply, keeps_floor, sayable = self._choose()
            if self._has_nothing_to_offer(reply, sayable):
                return [*replies, self._admit_no_match()]
            confidence = familiarity * sayable * reply.probability
            if not replies and not (reply.text and confidence >= self._least_confidence()):
                return []
            if replies and (sayable < _MOSTLY or reply.text in (each.text for each in replies)):
                break  # it lacks a value for what it would say next, or has come full circle
            replies.append(reply)
            turn = self._say(reply.text)
            if turn.is_look_up:
                domain = self.ranker.domain
                keeps_floor = (
                    domain.goes_on_after_results if turn.results else domain.goes_on_after_none
                )
                if not (keeps_floor or turn.results) and (domain.kb.rows or self.look_up):
                    replies.append(self._admit_no_match())
        return replies

    @torch.inference_mode()
    def _choose(self) -> _Choice:
        ranking = self.ranker.rank([self.transcript], live=True)
        (reply,) = ranking.replies(self.ranker.ALTERNATIVES)
        located = ranking.candidates.locate(reply.text, self.transcript.state.parse(reply.text))
        template = torch.tensor(located[:1] if located else [0], device=ranking.log_total.device)
        keeps_floor = bool(located and ranking.scores.keeps_floor(template) > 0)
        return _Choice(reply, keeps_floor, float(ranking.share))

    def _least_confidence(self) -> float:
        thresholds, is_whole = self.stored.thresholds, all(self.transcript.profile)
        return thresholds.confidence if is_whole else thresholds.confidence_without_profile

    def _has_nothing_to_offer(self, reply: Reply, sayable: float) -> bool:
        """After an empty look-up, the model may want to offer an earlier item, or any at all."""
        state, domain = self.transcript.state, self.ranker.domain
        if state.results != 0:
            return False
        response = state.parse(reply.text)
        item = domain.item_of(reply.text, response)
        is_offer = item and not state.items.get(item, 0) & NAMED_BY_USER
        return sayable < _MOSTLY or bool(is_offer and domain.may_offer(response.template))

    def _admit_no_match(self) -> Reply:
        """The model has never seen this sentence, so it reads only that the user was answered."""
        self.turns.append(Turn(SYSTEM, self.stored.config.no_match))
        self._tell(None)
        return Reply(self.stored.config.no_match, 0.0)

    def _say(self, text: str) -> Turn:
        domain = self.ranker.domain
        number = domain.number(self.transcript.state.parse(text).template)
        turn = Turn(SYSTEM, text, acts=domain.acts_of(number))
        if turn.is_look_up or number in domain.fetching:
            turn = turn._replace(results=self._results(text))
        self.turns.append(turn)
        self._tell(turn)
        return turn

    def _results(self, text: str) -> tuple[str, ...]:
        state = self.transcript.state
        if not self.look_up:
            return state.values.names(state.look_up(text))
        rows = look_ups.ask(self.look_up, state, text, self.stored.domain.kb)
        if look_ups.lacks(kb := self.ranker.domain.kb, rows):
            earlier = [kb.rows[item - 1] for item in state.items]
            self.ranker = self.stored.over(look_ups.narrowed(self.stored.domain, earlier + rows))
            self._restart()
        return tuple(row[0] for row in rows)

    def _restart(self) -> None:
        self.ranker.featurizer.prepare_for_live_use()
        self.transcript = Transcript(self.ranker.featurizer, self.profile)
        self.transcript.state.knows_all_items = not self.look_up
        read, self._read = self._read, []
        for turn, spots in read:
            self._tell(turn, spots)

    def _tell(self, turn: Turn | None, spots: Sequence[Spot] = ()) -> None:
        self._read.append((turn, spots))
        if turn:
            self.transcript.add(turn, spots)
        else:
            self.transcript.unanswered = 0
