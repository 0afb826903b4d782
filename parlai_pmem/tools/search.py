"""The built-in search of the knowledge base, and the same tests on any item."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from parlai_pmem.caching import cached_on_argument
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.values.columns import numeric_columns, read_numbers
from parlai_pmem.values.gazetteer import Gazetteer
from parlai_pmem.values.quantities import normal

EQUALS = "=="
ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_FEW_VALUES = 1000  # of a column, which are worth reading for another spelling of one


class Criterion(NamedTuple):
    """A column equals one of the values, or its number is within the limit that they hold."""

    column: int
    comparison: str
    values: tuple[str, ...]

    def admits(self, row: Sequence[str]) -> bool:
        if self.comparison == EQUALS:
            return normal(row[self.column]) in map(normal, self.values)
        (number,) = read_numbers([row[self.column]])
        return number is not None and bool(ORDERS[self.comparison](number, self.limit))

    @property
    def limit(self) -> float:
        (number,) = read_numbers([normal(self.values[0])])
        return np.nan if number is None else number


def search(gazetteer: Gazetteer, criteria: Iterable[Criterion]) -> Sequence[int]:
    """The items that meet all of the criteria, in the knowledge base's order."""
    criteria = list(criteria)
    allowed = [(c.column, _keys(gazetteer, c)) for c in criteria if c.comparison == EQUALS]
    found = gazetteer.matching(tuple(keys[0] for _, keys in allowed if len(keys) == 1))
    if all(c.comparison == EQUALS for c in criteria) and all(len(k) == 1 for _, k in allowed):
        return found
    items = np.asarray(found, np.int64)
    for column, keys in allowed:
        items = items[np.isin(gazetteer.cells[items, column], keys)]
    for criterion in criteria:
        if criterion.comparison != EQUALS:
            numbers = _numbers(gazetteer.kb)(criterion.column)[items - 1]
            items = items[ORDERS[criterion.comparison](numbers, criterion.limit)]
    return items.tolist()


def _keys(gazetteer: Gazetteer, criterion: Criterion) -> list[int]:
    keys = [gazetteer.key(criterion.column, value) for value in criterion.values]
    if not all(keys) and len(own := gazetteer.keys_in[criterion.column]) <= _FEW_VALUES:
        meant = set(map(normal, criterion.values))
        keys += (key for key in own if normal(gazetteer.spellings[key]) in meant)
    return sorted(set(filter(None, keys)))


@cached_on_argument
def _numbers(kb: KnowledgeBase) -> Callable[[int], np.ndarray]:
    return cache(lambda at: np.array(numeric_columns(kb).get(at, [None] * len(kb.rows)), float))
