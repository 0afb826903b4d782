"""Chooses the next replies of live conversations, many in one pass.

A pass costs about the same for one conversation as for ten. So a turn is a generator, which yields
its transcript whenever it needs a reply, and whoever runs it may run others beside it.
"""

from collections import defaultdict
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from parlai_pmem.devices import send
from parlai_pmem.ranking.inputs.transcript import Transcript
from parlai_pmem.ranking.policy import Policy
from parlai_pmem.ranking.ranking import Choice
from parlai_pmem.replies.templates import Action

T = TypeVar("T")

ALTERNATIVES = 4  # the runners-up that each reply carries
MOSTLY = 0.5


class Decision(NamedTuple):
    choices: list[Choice]  # among what the dialog allows, best first
    keeps_floor: bool
    share: float  # of the network's probability that is on what the dialog allows
    barred: Action | None  # what it would rather do, if that share is low


Steps = Generator[tuple[Policy, Transcript], Decision, T]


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
            by_policy: dict[Policy, dict[int, Transcript]] = defaultdict(dict)
            for at, choice in chosen.items():
                try:
                    policy, transcript = turns[at].send(choice)
                    by_policy[policy][at] = transcript
                except StopIteration as end:
                    outcomes[at] = end.value
                except Exception as error:
                    outcomes[at] = error
            chosen = {}
            for policy, asking in by_policy.items():
                chosen.update(zip(asking, _decide(policy, list(asking.values())), strict=True))
    finally:
        for turn in turns:
            turn.close()  # one that is cut short undoes itself
    return outcomes


@torch.inference_mode()
def _decide(policy: Policy, transcripts: Sequence[Transcript]) -> list[Decision]:
    ranking = policy.rank(transcripts, live=True)
    choices, numbers = ranking.choices(1 + ALTERNATIVES), ranking.candidates.numbers
    if not policy.domain.grounded:  # no placeholder tells which item a literal string names
        read = policy.featurizer.reader.candidate
        choices = [
            [c._replace(action=read(c.action.template.parts[0])) for c in own] for own in choices
        ]
    templates = [numbers[each[0].action.template] if each else 0 for each in choices]
    floors = ranking.scores.keeps_floor(send(templates, ranking.log_total.device)).tolist()
    shares = ranking.share.tolist()
    preferred = ranking.preferred() if min(shares) < MOSTLY else []
    return [
        Decision(own, floors[at] > 0, shares[at], preferred[at] if shares[at] < MOSTLY else None)
        for at, own in enumerate(choices)
    ]
