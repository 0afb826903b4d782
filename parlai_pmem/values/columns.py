"""Reads a column as numbers, if that is what it holds. Times and dates count by their order."""

import re
from collections.abc import Sequence

from parlai_pmem.caching import cached_on_argument
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase

# One number, with perhaps a currency before it or a unit after it. Spaces may group thousands.
_NUMBER = re.compile(
    r"(?:[A-Z]{3} |[A-Z]{0,2}[^\w\s+.-] ?)?"
    r"(?P<number>[-\u2212]?(?:\d+(?:[.,:]\d+|[\s']\d{3}(?!\d))*|\.\d+)(?:[eE][-+]\d+)?)"
    r"(?P<after>\D{0,12})"
)
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_CLOCK = re.compile(r"(\d\d?)(?:[:.](\d\d))? ?([ap])m", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r",(\d{1,2}|\d{4,})$|\.\d{3},|^-?0,|,\d+[eE]")
_MAX_DIGITS = 15
_NO_UNITS = {"", "am", "pm"}
_SAMPLE = 200  # cells that decide whether a column is numeric


@cached_on_argument
def numeric_columns(kb: KnowledgeBase) -> dict[int, list[float | None]]:
    """The numbers of each column in which most cells have one."""
    columns = {}
    for column in range(1, len(kb.columns)):
        cells = [row[column] for row in kb.rows]
        sample = [cell for cell in cells if cell][:_SAMPLE]
        # "12 Mill Lane" and "3 High Street", or "512 GB" and "1 TB", differ in more than numbers.
        matches = filter(None, map(_NUMBER.fullmatch, sample))
        units = {match["after"].strip().lower().removesuffix("s") for match in matches}
        if read_numbers(sample).count(None) * 4 < len(sample) and len(units - _NO_UNITS) <= 1:
            columns[column] = read_numbers(cells)
    return columns


def read_numbers(cells: Sequence[str]) -> list[float | None]:
    """Each cell's number, or None where it has none. The column decides what a comma means."""
    texts = {cell: _number_in(cell) for cell in set(cells)}
    has_decimal_commas = any(map(_DECIMAL_COMMA.search, texts.values()))
    grouping, point = ".," if has_decimal_commas else ",."
    numbers = {
        cell: _to_float(text.replace(grouping, "").replace(point, "."))
        for cell, text in texts.items()
    }
    return list(map(numbers.__getitem__, cells))


def _number_in(cell: str) -> str:
    if date := _ISO_DATE.fullmatch(cell):
        year, month, day = map(int, date.groups())
        return str((year * 12 + month) * 31 + day)
    if clock := _CLOCK.fullmatch(cell):
        return f"{int(clock[1]) % 12 + 12 * (clock[3] in 'pP')}:{clock[2] or 0}"
    match = _NUMBER.fullmatch(cell)
    return re.sub(r"[\s']", "", match["number"]).replace("\u2212", "-") if match else ""


def _to_float(text: str) -> float | None:
    hours, colon, minutes = text.partition(":")
    try:
        number = float(hours) + (float(minutes) / 60 if colon else 0)
    except ValueError:
        return None
    return number if abs(number) < 10**_MAX_DIGITS else None
