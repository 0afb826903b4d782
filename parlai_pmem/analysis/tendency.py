"""The paper's Figure 3: how each group's profiles weigh the responses of each group's dialogs."""

from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from parlai_pmem.analysis.accuracy import Outcome
from parlai_pmem.analysis.groups import Group, Groups, name_of
from parlai_pmem.analysis.matrix import Matrix
from parlai_pmem.analysis.probes import switched
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.dialogs.events import Profile, UserTurn
from parlai_pmem.ranking.inputs.transcript import Transcript
from parlai_pmem.ranking.policy import TURNS_PER_BATCH


def tendency_matrix(ranker: Ranker, groups: Groups, outcomes: Iterable[Outcome]) -> Matrix:
    """A profile counts once for each of its dialogs, and a response each time that it is said."""
    uses: dict[Group, Counter[int]] = {group: Counter() for group in groups.largest}
    for outcome in outcomes:
        if outcome.number is not None and groups.of[outcome.dialog] in uses:
            uses[groups.of[outcome.dialog]][outcome.number] += 1
    uses = {group: counts for group, counts in uses.items() if counts}

    cells = []
    for row in uses:
        profiles = [dialog.profile for dialog, group in groups.of.items() if group == row]
        weights = _mean_weights(ranker, profiles).tolist()
        cells.append(
            [sum(weights[at] * n for at, n in c.items()) / c.total() for c in uses.values()]
        )
    names = list(map(name_of, uses))
    return Matrix(names, names, cells)


def _mean_weights(ranker: Ranker, profiles: Sequence[Profile]) -> Tensor:
    """[templates]: equation 4's weight is a template's score with it, over its score without."""
    totals = []
    for start in range(0, len(profiles), TURNS_PER_BATCH):
        batch = [
            Transcript(ranker.policy.featurizer, p)
            for p in profiles[start : start + TURNS_PER_BATCH]
        ]
        for transcript in batch:
            transcript.add(UserTurn(""))  # any query serves, if it isn't zero
        weighed = ranker.policy.rank(batch).scores.templates
        with switched(ranker.network, tendency_weights=False):
            plain = ranker.policy.rank(batch).scores.templates
        # A response of unknown words scores 0 either way. Its weight is sigmoid(0).
        totals.append((weighed / plain).nan_to_num(0.5).sum(0))
    weights = torch.stack(totals).sum(0) / len(profiles)
    wordings = ranker.policy.candidates.tables.wordings
    return weights[wordings.of_candidate] if wordings else weights
