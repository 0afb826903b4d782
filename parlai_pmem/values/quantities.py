"""Finds a text's dates, times and numbers, each with one canonical spelling."""

import re
from datetime import date
from functools import lru_cache
from typing import Final, Literal, NamedTuple

from parlai_pmem.text.english import COUNTS, FALSE, TRUE
from parlai_pmem.text.tokens import has_digits, phrase
from parlai_pmem.values.dates import Calendar, find_dates, is_date_word
from parlai_pmem.values.numbers import FIGURE, canonical_number, in_digits
from parlai_pmem.values.times import find_times

Kind = Literal["text", "number", "date", "time"]
TEXT: Final = "text"
NUMBER: Final = "number"
DATE: Final = "date"
TIME: Final = "time"
KINDS: tuple[Kind, ...] = (NUMBER, DATE, TIME)

ANY_DAY = date(2000, 1, 1)  # where only a quantity's place or kind matters
_NUMBER = re.compile(
    rf"(?<![\w.,:/-])(?:{FIGURE})(?!\d|[.,:/-]\d|st\b|nd\b|rd\b|th\b)"
    rf"|\b(?:{'|'.join(COUNTS)})\b"
)
# As in "on second thought", or "the first time".
_RANK = re.compile(
    r"(?:first|second|third)\b(?! (?:of )?(?:[A-Z][a-z]{2}|this month|next month)| of)"
    r"|[Tt]he (?:first|second|third) (?!(?:of|at|for|in|and|from|to|is|would|please)\b)[a-z]"
    r"|(?:First|Second|Third)\b(?! of)"
)
_WORD = re.compile(r"[^\W\d]{4,}")
_LONGEST_CACHED = 200  # characters, of a text
_CACHED, _LONGEST_VALUE = 1 << 16, 200


class Quantity(NamedTuple):
    start: int
    end: int
    kind: Kind
    value: str  # as 4.5, 2027-03-01 or 19:30
    may_be_later: bool = False  # a time without am or pm


def find_quantities(text: str, today: date, calendar: Calendar) -> list[Quantity]:
    """In the text's order. Of two that overlap, a date beats a time, and a time a number."""
    find = _recent_quantities if len(text) <= _LONGEST_CACHED else _quantities
    return list(find(text, today, calendar))


def _quantities(text: str, today: date, calendar: Calendar) -> list[Quantity]:
    digits = in_digits(text)
    found = [
        *(
            (a, b, DATE, day.isoformat(), False)
            for a, b, day in find_dates(digits.text, today, calendar)
        ),
        *(
            (a, b, TIME, f"{clock:%H:%M}", is_open)
            for a, b, clock, is_open in find_times(digits.text)
        ),
        *(
            (*match.span(), NUMBER, _number(match[0]), False)
            for match in _NUMBER.finditer(digits.text)
        ),
    ]
    is_taken, quantities = bytearray(len(digits.text)), []
    for start, end, kind, value, may_be_later in found:
        is_rank = kind == DATE and _RANK.match(text, digits.starts[start])
        if not any(is_taken[start:end]) and not is_rank:
            is_taken[start:end] = b"\1" * (end - start)
            quantities.append(Quantity(*digits.original(start, end), kind, value, may_be_later))  # type: ignore[arg-type]
    return sorted(quantities)


_recent_quantities = lru_cache(1 << 13)(_quantities)  # training reads each turn several times


def as_quantity(value: str, calendar: Calendar = Calendar()) -> Quantity | None:  # noqa: B008
    """The number, time or full date that a whole cell or argument is. "Friday" is none."""
    return _as_quantity(value.strip(), calendar) if len(value) <= _LONGEST_VALUE else None


def normal(value: str) -> str:
    """What two spellings of a value share, be it "4.50" and 4.5, or "7 pm" and 19:00."""
    return _normal(value) if len(value) <= _LONGEST_VALUE else phrase(value)


@lru_cache(_CACHED)
def _as_quantity(value: str, calendar: Calendar) -> Quantity | None:
    words = _WORD.findall(value)
    if "_" in value or (words and has_digits(value) and not any(map(is_date_word, words))):
        return None  # a code or an address, as most cells with a digit are
    match find_quantities(value, ANY_DAY, calendar):
        case [quantity] if (quantity.start, quantity.end) == (0, len(value)):
            is_code = quantity.kind == NUMBER and re.match(r"0\d", value)
            is_relative = quantity.kind == DATE and not re.search(r"\d{4}", value)
            return None if is_code or is_relative else quantity
    return None


@lru_cache(_CACHED)
def _normal(value: str) -> str:
    if quantity := as_quantity(value):
        return quantity.value
    words = phrase(value)
    return "true" if words in TRUE else "false" if words in FALSE else words


def _number(figure: str) -> str:
    return str(COUNTS[figure]) if figure in COUNTS else canonical_number(figure)
