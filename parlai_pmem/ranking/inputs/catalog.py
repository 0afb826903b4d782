"""Items as arrays: the knowledge base's, and those that a dialog's tools returned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.ranking.inputs.featurizer import Featurizer
from parlai_pmem.ranking.inputs.vocabulary import pack, padded
from parlai_pmem.values.columns import numeric_columns, read_numbers
from parlai_pmem.values.gazetteer import NAME

MAX_CATEGORIES = 200  # a column with more values than this gets no embeddings
_FEW_NUMBERS = 5


class Catalog(NamedTuple):
    """A row for each item. In the knowledge base's, row 0 is padding."""

    cells: np.ndarray  # [items, columns] keys
    categories: np.ndarray  # [items, categorical columns] ids; 0 where training never saw the value
    numbers: np.ndarray  # [items, numeric columns] standardized; NaN where a cell has none


@dataclass(frozen=True)
class Schema:
    """What each column was in training. It holds when the knowledge base is swapped."""

    categorical: list[int]
    numeric: list[tuple[int, float, float]]  # column, mean, standard deviation

    @classmethod
    def of(cls, items: KnowledgeBase, anchors: Sequence[int]) -> "Schema":
        numbers = {c: np.array(cells, float) for c, cells in numeric_columns(items).items()}
        categorical = [
            column
            for column in range(len(items.columns))
            if column not in anchors
            and len({row[column].casefold() for row in items.rows} - {""})
            <= (_FEW_NUMBERS if column in numbers else MAX_CATEGORIES)
        ]
        numeric = [(c, float(np.nanmean(x)), float(np.nanstd(x)) or 1) for c, x in numbers.items()]
        return cls(categorical, numeric)

    def catalog(self, featurizer: Featurizer) -> Catalog:
        """Of the knowledge base."""
        gazetteer = featurizer.domain.gazetteer
        ids = np.zeros(len(gazetteer), np.int64)
        for column in self.categorical:
            keys = gazetteer.keys_in[column]
            ids[keys] = [featurizer.category(column, gazetteer.spellings[key]) for key in keys]
        empty = [featurizer.category(column, "") for column in self._embedded]  # is a category too
        cells = gazetteer.cells[:, self._embedded]
        blank = [""] * len(gazetteer.kb.columns)
        numbers = self._numbers([blank, *gazetteer.kb.rows])
        return Catalog(gazetteer.cells, np.where(cells > 0, ids[cells], empty), numbers)

    def of_own(
        self, featurizer: Featurizer, items: Sequence[tuple[Sequence[str], Sequence[int]]]
    ) -> Catalog:
        """Of a dialog's own items, each as its cells and their keys."""
        rows, cells = zip(*items, strict=True)
        categories = [
            [0, *(featurizer.category(c, row[c]) for c in self.categorical)] for row in rows
        ]
        return Catalog(np.array(cells), np.array(categories), self._numbers(rows))

    def seen(self, featurizer: Featurizer) -> Tensor:
        """[categorical columns, values]: the ids of those that training saw, then zeros."""
        return padded([pack(featurizer.categories_seen(c).values()) for c in self._embedded])[
            ..., 0
        ]

    @property
    def _embedded(self) -> list[int]:
        """The names' column adds only id 0, and keeps the bags from being empty."""
        return [NAME, *self.categorical]

    def _numbers(self, rows: Sequence[Sequence[str]]) -> np.ndarray:
        numbers = np.empty((len(rows), len(self.numeric)), np.float32)
        for at, (column, mean, deviation) in enumerate(self.numeric):
            cells = np.array(read_numbers([row[column] for row in rows]), float)
            numbers[:, at] = (cells - mean) / deviation
        return numbers
