"""A figure's numbers, which its plot, its table and the JSON file all come from."""

from collections.abc import Sequence
from typing import NamedTuple


class Matrix(NamedTuple):
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[float]]
