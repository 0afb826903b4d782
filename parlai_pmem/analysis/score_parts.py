"""What each part of a ranker adds to the scores of a turn's winner and its rivals.

The parts are switched on one after another, and each is credited with the change in the score.
So their shares sum to the real score.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from parlai_pmem.analysis.probes import switched
from parlai_pmem.analysis.questions import Question, ask
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.ranking.layers.scores import IMPOSSIBLE
from parlai_pmem.ranking.ranking import Ranking, reply_from

_SWITCHES: dict[str, dict[str, Any]] = {
    "profile": {"profile_embedding": False, "tendency_weights": False, "profile_words": "none"},
    "global memory": {"global_memory": False},
    "preference": {"preference": False},
}
_CONSIDERED = 4  # two templates can spell one text, so the runner-up may not be second


class Contender(NamedTuple):
    text: str
    probability: float
    score: float
    parts: dict[str, float]


class Contest(NamedTuple):
    best: list[Contender]  # the winner, and the runner-up if there is one
    expected: Contender | None  # if the network scores it, and apart from the winner


def parts_of(ranker: Ranker) -> list[str]:
    config, has_profiles = ranker.config, any(ranker.attributes.values())
    reads_profile = config.profile_embedding or config.tendency_weights
    has = {
        "context": True,
        "profile": has_profiles and (reads_profile or config.profile_words == "split"),
        "global memory": config.global_memory,
        "grounding": config.grounding,
        "preference": has_profiles and config.preference,
    }
    return [part for part in has if has[part]]


def contests(ranker: Ranker, batch: Sequence[Question], ranking: Ranking) -> list[Contest]:
    choices, locate = ranking.choices(_CONSIDERED), ranking.candidates.locate
    nowhere = (0,) * (1 + ranking.candidates.width)
    expected = [locate(question.answer.text, question.action) for question in batch]
    places = [[locate(each.text, each.action) for each in own] for own in choices]
    located = torch.tensor(
        [
            [*own, *[nowhere] * (_CONSIDERED - len(own)), label or nowhere]
            for own, label in zip(places, expected, strict=True)
        ]
    )
    names = parts_of(ranker)
    totals = [_scores_without(names[at + 1 :], ranker, batch, located) for at in range(len(names))]
    scores = torch.stack(totals, dim=2)
    shares = scores.diff(prepend=torch.zeros_like(scores[..., :1])).tolist()
    chances = (ranking.scores.of(located[:, -1]) - ranking.log_total).exp().tolist()

    def contender(turn: int, place: int, text: str, probability: float) -> Contender:
        parts = dict(zip(names, shares[turn][place], strict=True))
        return Contender(text, probability, float(scores[turn, place, -1]), parts)

    found = []
    for turn, own in enumerate(choices):
        best: dict[str, Contender] = {}
        for place, choice in enumerate(own):
            text = reply_from([choice], ranking.states[turn]).label
            best.setdefault(text, contender(turn, place, text, choice.probability))
        label = contender(turn, -1, batch[turn].answer.text, chances[turn])
        is_rival = expected[turn] not in (None, *places[turn][:1]) and label.score > IMPOSSIBLE / 2
        found.append(Contest(list(best.values())[:2], label if is_rival else None))
    return found


def _scores_without(
    parts: Sequence[str], ranker: Ranker, batch: Sequence[Question], located: Tensor
) -> Tensor:
    """[N, k], before the guards, so that a barred reply has its score too."""
    options = {name: off for part in parts for name, off in _SWITCHES.get(part, {}).items()}
    with switched(ranker.network, **options):
        scores = ask(ranker, batch).unguarded
    if "grounding" in parts:
        return scores.templates.gather(1, located[..., 0])
    return torch.stack([scores.of(each) for each in located.unbind(1)], dim=1)
