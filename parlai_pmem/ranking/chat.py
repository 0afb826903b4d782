"""A live conversation, in which the knowledge base answers the system's look-ups."""

from typing import TYPE_CHECKING

import torch

from parlai_pmem.dialogs.dialog import SYSTEM, USER, Profile, Turn
from parlai_pmem.dialogs.jsonl import parse_text
from parlai_pmem.ranking.replies import Reply
from parlai_pmem.ranking.transcript import Transcript

if TYPE_CHECKING:
    from parlai_pmem.ranking.ranker import Ranker

MAX_REPLIES = 8  # to one user turn


class Chat:
    def __init__(self, ranker: "Ranker", profile: Profile) -> None:
        self.ranker = ranker
        self.transcript = Transcript(ranker.featurizer, profile)
        self.turns: list[Turn] = []

    def send(self, text: str) -> list[Reply]:
        """The replies up to the user's next turn: at least one, look-ups included."""
        self._add(Turn(USER, parse_text(text)))
        domain, state = self.ranker.domain, self.transcript.state
        replies: list[Reply] = []
        keeps_floor = True
        while keeps_floor and len(replies) < MAX_REPLIES:
            reply, keeps_floor = self._next_reply()
            if any(reply.text == earlier.text for earlier in replies):
                break  # it has come full circle
            replies.append(reply)
            turn = Turn(SYSTEM, reply.text)
            if (
                turn.is_look_up
                or domain.number(state.parse(reply.text).template) in domain.fetching
            ):
                items = state.look_up(reply.text)
                turn = turn._replace(results=domain.values.names(items))
            if turn.is_look_up:
                keeps_floor = domain.goes_on_after_results if items else domain.goes_on_after_none
            self._add(turn)
        return replies

    @torch.inference_mode()
    def _next_reply(self) -> tuple[Reply, bool]:
        ranking = self.ranker.rank([self.transcript], live=True)
        (reply,) = ranking.replies(self.ranker.ALTERNATIVES)
        located = ranking.candidates.locate(reply.text, self.transcript.state.parse(reply.text))
        template = torch.tensor(located[:1] if located else [0], device=self.ranker.device)
        return reply, bool(located and ranking.scores.keeps_floor(template) > 0)

    def _add(self, turn: Turn) -> None:
        self.turns.append(turn)
        self.transcript.add(turn)
