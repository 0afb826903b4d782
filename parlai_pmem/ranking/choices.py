"""Chooses the next replies of live conversations, many in one pass.

A pass costs about the same for one conversation as for ten. So a turn is a generator, which yields
its transcript whenever it needs a reply, and whoever runs it may run others beside it.
"""

from collections import defaultdict
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from parlai_pmem.devices import send
from parlai_pmem.ranking.live_transcript import LiveTranscript
from parlai_pmem.ranking.replies import Reply

T = TypeVar("T")


class Choice(NamedTuple):
    reply: Reply
    keeps_floor: bool
    sayable: float  # the probability of all candidates whose items and values the dialog knows


Steps = Generator[LiveTranscript, Choice, T]


def run_alone(steps: Steps[T]) -> T:
    (outcome,) = run_together([steps])
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def run_together(turns: Sequence[Steps[T]]) -> list[T | Exception]:
    """Each turn's result, or else what it raised."""
    outcomes: list[Any] = [None] * len(turns)
    chosen: dict[int, Any] = dict.fromkeys(range(len(turns)))
    try:
        while chosen:
            by_ranker: dict[int, dict[int, LiveTranscript]] = defaultdict(dict)
            for at, choice in chosen.items():
                try:
                    live = turns[at].send(choice)
                    by_ranker[id(live.ranker)][at] = live
                except StopIteration as end:
                    outcomes[at] = end.value
                except Exception as error:
                    outcomes[at] = error
            chosen = {}
            for asking in by_ranker.values():
                chosen.update(zip(asking, _choose(list(asking.values())), strict=True))
    finally:
        for turn in turns:
            turn.close()  # one that is cut short undoes itself
    return outcomes


@torch.inference_mode()
def _choose(lives: Sequence[LiveTranscript]) -> list[Choice]:
    ranker = lives[0].ranker
    ranking = ranker.rank([live.transcript for live in lives], live=True)
    replies = ranking.replies(ranker.ALTERNATIVES)
    located = [
        ranking.candidates.locate(reply.text, state.parse(reply.text))
        for reply, state in zip(replies, ranking.states, strict=True)
    ]
    templates = [each[0] if each else 0 for each in located]
    floor = ranking.scores.keeps_floor(send(templates, ranking.log_total.device))
    return [
        Choice(reply, bool(place) and logit > 0, share)
        for reply, place, logit, share in zip(
            replies, located, floor.tolist(), ranking.share.tolist(), strict=True
        )
    ]
