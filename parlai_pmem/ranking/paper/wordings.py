"""Candidates as the paper has them, bags of words, with each distinct sum worked out once.

A bag is linear, so q · candidate = q · its sentence + q · the entities in it. Candidates that
differ only in words without an embedding have one *wording*, and count as that many.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from parlai_pmem.ranking.inputs.vocabulary import Bags, pack, padded, unpack
from parlai_pmem.ranking.paper.featurizer import LiteralFeaturizer
from parlai_pmem.replies.templates import Template


class Wordings(NamedTuple):
    """U wordings of T candidates."""

    parts: Tensor  # [2, U] each one's sentence and entities, among the bags
    counts: Tensor  # [U]
    first_candidate: Tensor  # [U]
    of_candidate: Tensor  # [T]
    about: Tensor  # [items, most] 1 + each candidate that names an item's entity, then zeros


def tabulate(
    featurizer: LiteralFeaturizer, candidates: Sequence[Template]
) -> tuple[Bags, Tensor, Wordings]:
    """The bags, the columns [T, columns] that each candidate speaks of, and the wordings."""
    entities = {featurizer.vocabularies.response.ids.get(word) for word in featurizer.entity_words}
    bags: dict[bytes, int] = {}
    wordings: dict[bytes, int] = {}
    parts, of_candidate = [], []
    for words in map(featurizer.response, candidates):
        if words not in wordings:
            wordings[words] = len(wordings)
            ids = unpack(words)
            halves = (pack(id for id in ids if (id in entities) == it) for it in (False, True))
            parts.append([bags.setdefault(half, len(bags)) for half in halves])
        of_candidate.append(wordings[words])

    domain = featurizer.domain
    columns = np.zeros((len(candidates), len(domain.kb.columns)), np.float32)
    about: dict[int, list[int]] = defaultdict(list)
    for number, candidate in enumerate(candidates if featurizer.config.preference else ()):
        action = featurizer.reader.guess(candidate.parts[0])
        if action.items:
            columns[
                number, [domain.slot_numbers[name] for name in action.template.item_columns]
            ] = 1
            about[action.item].append(1 + number)

    numbers = torch.from_numpy(np.array(of_candidate))
    table = Wordings(
        parts=torch.from_numpy(np.array(parts).T.copy()),
        counts=numbers.bincount().float(),
        first_candidate=torch.from_numpy(np.unique(of_candidate, return_index=True)[1]),
        of_candidate=numbers,
        about=padded([pack(about.get(item, ())) for item in range(len(domain.gazetteer.cells))])[
            ..., 0
        ],
    )
    return Bags.of(list(bags)), torch.from_numpy(columns), table
