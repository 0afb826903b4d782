"""What each part of a ranker adds to the scores of a turn's winner and its runner-up.

The parts are switched on one after another, and each is credited with the change in the score.
So their shares sum to the real score.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from parlai_pmem.analysis.probes import switched
from parlai_pmem.analysis.questions import Question, ask
from parlai_pmem.ranking.ranker import Ranker
from parlai_pmem.ranking.replies import Ranking
from parlai_pmem.ranking.scores import IMPOSSIBLE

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


def contenders(
    ranker: Ranker, batch: Sequence[Question], ranking: Ranking
) -> list[list[Contender]]:
    """For each turn the winner, and the runner-up if there is one."""
    best = ranking.scores.best(_CONSIDERED)
    texts, located = _read_out(ranking, best.entries, best.keys, best.scores > IMPOSSIBLE / 2)
    names = parts_of(ranker)
    totals = [_scores_without(names[at + 1 :], ranker, batch, located) for at in range(len(names))]
    shares = torch.stack(totals, dim=2).diff(prepend=torch.zeros(*best.scores.shape, 1)).tolist()
    probabilities = (best.scores - ranking.log_total[:, None]).exp().clamp(max=1)
    return [
        [
            Contender(
                text,
                float(probabilities[turn, place]),
                float(best.scores[turn, place]),
                dict(zip(names, shares[turn][place], strict=True)),
            )
            for text, place in list(places.items())[:2]
        ]
        for turn, places in enumerate(texts)
    ]


def _read_out(
    ranking: Ranking, entries: Tensor, keys: Tensor, is_possible: Tensor
) -> tuple[list[dict[str, int]], Tensor]:
    """Each turn's texts with their places among its k best, and [N, k, 1 + K] for `Scores.of`."""
    candidates, known = ranking.candidates, ranking.scores.keys.numpy()
    texts: list[dict[str, int]] = [{} for _ in entries]
    located = torch.cat([entries[..., None] - len(candidates.texts), keys], dim=2)
    for turn, place in is_possible.nonzero().tolist():
        entry, copied = int(entries[turn, place]), ranking.states[turn].copied
        text = candidates.text(entry, keys[turn, place].tolist(), known[turn], copied)
        texts[turn].setdefault(text, place)
        if entry < len(candidates.texts):
            located[turn, place] = torch.tensor(candidates.locate(text, candidates.listed[text]))
    return texts, located * is_possible[..., None]


def _scores_without(
    parts: Sequence[str], ranker: Ranker, batch: Sequence[Question], located: Tensor
) -> Tensor:
    """[N, k]"""
    options = {name: off for part in parts for name, off in _SWITCHES.get(part, {}).items()}
    with switched(ranker.network, **options):
        scores = ask(ranker, batch).scores
    if "grounding" in parts:
        return scores.templates.gather(1, located[..., 0])
    return torch.stack([scores.of(each) for each in located.unbind(1)], dim=1)
