"""Finds an item's name or detail where a person has misspelt or reformatted it."""

import re
from collections.abc import Iterator
from itertools import islice

from rapidfuzz import fuzz

from parlai_pmem.text.tokens import has_digits
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.values.quantities import as_quantity

_ITEMS_COMPARED = 32
_SHORTEST, _LIKENESS = 7, 84  # characters, and out of 100
_FIGURE = re.compile(r"[+(]?\d(?:[ ().-]{0,2}\d){5,20}")
_WORD = re.compile(r"\w+")


def near_values(text: str, state: DialogState) -> Iterator[tuple[int, int, int]]:
    """(start, end, key), of the values that tell which of the dialog's items is meant."""
    figures = {_digits(match[0]): match.span() for match in _FIGURE.finditer(text)}
    folded = "".join(each.lower()[0] for each in text)
    for item in dict.fromkeys(filter(None, (state.focus, *islice(state.items, _ITEMS_COMPARED)))):
        row, keys = state.values.row(item), state.values.cells(item)
        columns = range(len(row)) if item == state.focus else state.domain.anchors
        for cell, key in ((row[c], keys[c]) for c in columns if _is_telling(row[c], c, state)):
            if _FIGURE.fullmatch(cell):
                own = _digits(cell)  # perhaps with a country's code
                same = (
                    at for each, at in figures.items() if own.endswith(each) or each.endswith(own)
                )
                yield from ((*at, key) for at in same)
            elif _SHORTEST <= len(cell) <= len(text) and (place := _place(cell.lower(), folded)):
                yield *place, key


def _is_telling(cell: str, column: int, state: DialogState) -> bool:
    """ "Inexpensive" is no slip for "expensive", nor one date for another."""
    return column in state.domain.anchors or (has_digits(cell) and not as_quantity(cell))


def _digits(figure: str) -> str:
    return re.sub(r"\D", "", figure).lstrip("0")


def _place(cell: str, text: str) -> tuple[int, int] | None:
    """Of the whole words that are most like it."""
    if not (match := fuzz.partial_ratio_alignment(cell, text, score_cutoff=_LIKENESS)):
        return None
    start, end = match.dest_start + 1, match.dest_end - 1
    words = [each for each in _WORD.finditer(text) if each.start() < end and start < each.end()]
    return (words[0].start(), words[-1].end()) if words else None
