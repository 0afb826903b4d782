"""Narrows a live look-up that found far more items than any in training.

An item's features tell where it stands among the others. Among thousands they take sizes that the
network has never seen, and near ties make it seem unsure. So the items meet in small groups, each
group's winner goes on, and the reply is chosen among the last few.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from parlai_pmem.devices import on_host, send
from parlai_pmem.ranking.inputs.batch import Window
from parlai_pmem.ranking.inputs.candidates import Candidates
from parlai_pmem.ranking.inputs.transcript import ITEM_FIELDS, Query
from parlai_pmem.ranking.layers.scores import IMPOSSIBLE, Scores
from parlai_pmem.tracking.state import RETURNED

LEAST_GROUP = 8
GROUPS_PER_PASS = 1024


def shortlisted(
    window: Window, candidates: Candidates, score: Callable[[Sequence[Window]], Scores]
) -> Window:
    """Items that the dialog has named all stay."""
    (query,), domain = window.queries, window.transcript.domain
    size = max(domain.searching.most_results, LEAST_GROUP)
    is_ordinary = not domain.searching.most_results or len(window.transcript.state.items) <= size
    if is_ordinary or not len(candidates.tables.item_templates):
        return window
    items = np.frombuffer(query.items, np.intc).reshape(-1, len(ITEM_FIELDS))
    is_unnamed = items[:, 1] == RETURNED
    named, running = np.flatnonzero(~is_unnamed), np.flatnonzero(is_unnamed)

    def among(*places: np.ndarray) -> Query:
        return query._replace(items=items[np.concatenate(places)].tobytes())

    while len(running) > size:
        groups = np.array_split(running, math.ceil(len(running) / size))
        winners: list[int] = []
        for start in range(0, len(groups), GROUPS_PER_PASS):
            playing = groups[start : start + GROUPS_PER_PASS]
            scores = score(
                [window._replace(queries=[among(each, named) for each in playing])]
            ).without_blanks()
            appeals = zip(playing, _appeal(scores, candidates), strict=True)
            winners += (group[appeal[: len(group)].argmax()] for group, appeal in appeals)
        running = np.array(winners)
    return window._replace(queries=[among(np.union1d(running, named))])


def _appeal(scores: Scores, candidates: Candidates) -> np.ndarray:
    """[N, items]: the score of the best offer of each."""
    about, domain = scores.tables.item_templates, candidates.featurizer.domain
    is_offer = [
        domain.may_offer(domain.number(each)) for each in candidates.templates if each.items
    ]
    templates = scores.templates[:, about].where(send(is_offer, about.device), IMPOSSIBLE)
    totals = templates[..., None] + scores.choices[:, 1 : 1 + len(about), 1:]
    return on_host(totals.amax(1))[0]
