"""The knowledge base as tensors. Row 0 is padding."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.numbers import numeric_columns, read_numbers
from parlai_pmem.grounding.values import NAME
from parlai_pmem.ranking.features import Featurizer
from parlai_pmem.ranking.vocabulary import pack, padded

MAX_CATEGORIES = 200  # a column with more values than this gets no embeddings


class Catalog(NamedTuple):
    cells: Tensor  # [items, columns] keys
    categories: Tensor  # [items, categorical columns] ids; 0 where training never saw the value
    seen: Tensor  # [categorical columns, values] the ids of those that it saw, then zeros
    numbers: Tensor  # [items, numeric columns] standardized; NaN where a cell has none


@dataclass(frozen=True)
class Schema:
    """What each column was in training. It holds when the knowledge base is swapped."""

    categorical: list[int]
    numeric: list[tuple[int, float, float]]  # column, mean, standard deviation

    @classmethod
    def of(cls, domain: Domain) -> "Schema":
        numbers = {c: np.array(cells, float) for c, cells in numeric_columns(domain.kb).items()}
        sizes = [len(keys) for keys in domain.values.keys_in[: len(domain.kb.columns)]]
        categorical = [
            column
            for column, size in enumerate(sizes)
            if column not in domain.anchors and size <= (5 if column in numbers else MAX_CATEGORIES)
        ]
        numeric = [(c, float(np.nanmean(x)), float(np.nanstd(x)) or 1) for c, x in numbers.items()]
        return cls(categorical, numeric)

    def catalog(self, featurizer: Featurizer) -> Catalog:
        values = featurizer.domain.values
        ids = np.zeros(len(values), np.int64)
        for column in self.categorical:
            keys = values.keys_in[column]
            ids[keys] = [featurizer.category(column, key) for key in keys]
        numbers = np.full((len(values.cells), len(self.numeric)), np.nan, np.float32)
        for at, (column, mean, deviation) in enumerate(self.numeric):
            cells = np.array(read_numbers([row[column] for row in values.kb.rows]), float)
            numbers[1:, at] = (cells - mean) / deviation
        # The names' column adds only id 0, and keeps the bags from being empty.
        columns = [NAME, *self.categorical]
        seen = padded([pack(featurizer.categories_seen(column)) for column in columns])[..., 0]
        empty = [featurizer.category(column, 0) for column in columns]  # is a category too
        cells = values.cells
        categories = np.where(cells[:, columns] > 0, ids[cells[:, columns]], empty)
        return Catalog(*map(torch.as_tensor, (cells, categories, seen, numbers)))
