"""Tells the row of sums at the foot of a spreadsheet from an item."""

import re
from collections.abc import Sequence
from math import isclose

_LABEL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def is_total(last: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
    """Rows start with their name. Sums alone are no proof: a set menu costs what its dishes do."""
    filled = [at for at in range(1, len(last)) if last[at]]

    def is_sum(at: int, least: int) -> bool:
        return any(_is_sum(last[at], [row[at] for row in above], point, least) for point in ".,")

    if _LABEL.fullmatch(last[0]):  # its other columns may hold a mean or a count
        return any(is_sum(at, least=2) for at in filled)
    lacks_what_items_have = any(
        not last[at] and all(row[at] for row in above) for at in range(1, len(last))
    )
    return lacks_what_items_have and bool(filled) and all(is_sum(at, least=4) for at in filled)


def _is_sum(total: str, cells: Sequence[str], point: str, least: int) -> bool:
    """Whether `total` adds up `least` or more figures, if `point` marks their decimals."""
    others = re.compile(rf"[^\d{point}-]")

    def figure(cell: str) -> float:
        try:
            return float(others.sub("", cell).replace(point, "."))
        except ValueError:
            return 0

    if not (expected := figure(total)):
        return False
    figures = list(filter(None, map(figure, cells)))
    return len(figures) >= least and isclose(sum(figures), expected)
