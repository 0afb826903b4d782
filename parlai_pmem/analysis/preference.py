"""The paper's Figure 4: the preference over the knowledge base's columns. It needs no dialogs."""

import random
from collections.abc import Sequence
from itertools import compress, product
from math import prod

import torch
from torch.nn.functional import normalize

from parlai_pmem.analysis.groups import FEW_GROUPS, MAX_GROUPS
from parlai_pmem.analysis.matrix import Matrix
from parlai_pmem.assistant.ranker import Ranker

MAX_ATTRIBUTES = 6  # of those that the user didn't choose
MAX_PROFILES = 1000  # for one value


@torch.inference_mode()
def preference_matrices(
    ranker: Ranker, by: Sequence[str] = (), columns: Sequence[str] = ()
) -> dict[str, Matrix]:
    """For each attribute, its values by the columns. Each row has length 1, or is all zero."""
    columns = columns or spoken_columns(ranker)
    places = list(map(ranker.domain.kb.columns.index, columns))
    matrices = {}
    for attribute in by or _coarsest(ranker):
        values = ranker.attributes[attribute][:MAX_GROUPS]
        if values and columns:
            means = torch.stack([_mean_preference(ranker, attribute, value) for value in values])
            matrices[attribute] = Matrix(values, columns, normalize(means[:, places]).tolist())
    return matrices


def spoken_columns(ranker: Ranker) -> list[str]:
    """Those that some response speaks of. No other column's preference is ever used, or trained."""
    return list(compress(ranker.domain.kb.columns, ranker.policy.candidates.tables.columns.any(0)))


def _coarsest(ranker: Ranker) -> list[str]:
    sizes = {name: len(values) for name, values in ranker.attributes.items() if values}
    ordered = sorted(sizes, key=sizes.__getitem__)
    return [name for name in ordered if sizes[name] <= FEW_GROUPS][:MAX_ATTRIBUTES] or ordered[:1]


def _mean_preference(ranker: Ranker, attribute: str, value: str) -> torch.Tensor:
    """Over whole profiles: the ReLU comes after their sum, so one value alone would mislead."""
    choices = [values or [""] for values in (ranker.attributes | {attribute: [value]}).values()]
    if prod(map(len, choices)) <= MAX_PROFILES:
        profiles = list(product(*choices))
    else:
        rng = random.Random(0)
        profiles = [tuple(map(rng.choice, choices)) for _ in range(MAX_PROFILES)]
    ids = torch.tensor(list(map(ranker.policy.featurizer.profile_ids, profiles)))
    return ranker.network.preference(ids)[:, -1].mean(0)  # of several grades, "named last"
