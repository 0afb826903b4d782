"""Times of day in running text."""

import re
from collections.abc import Iterator
from datetime import time

_PART = "morning|afternoon|evening|night"
_TIME = re.compile(
    rf"\b(?:(?P<before>{_PART}) (?:at )?)?"
    r"(?:(?:a )?(?P<offset>half|quarter|\d\d?(?: minutes)?(?= past| after))"
    r" (?:(?P<way>past|after|to) |(?<=half )))?"
    r"(?P<hour>\d\d?)(?:(?P<mark>[:. ]|h)(?P<minute>[0-5]\d)(?::00)?)?(?!\d)"
    r"(?P<clock> ?o\W? ?clock)?"
    rf"(?: ?(?P<half>[ap])(?:m\b|\.m\b\.?)| (?:in the|at|this) (?P<after>{_PART}))?"
)
_NOON = re.compile(r"\b(?:12 )?(noon|midday|midnight)\b")
_OFFSETS = {"half": 30, "quarter": 15}


def find_times(text: str) -> Iterator[tuple[int, int, time, bool]]:
    """In a text from `in_digits`. The flag says that it may also be twelve hours later."""
    for match in _NOON.finditer(text):
        yield *match.span(), time(0 if match[1] == "midnight" else 12), False
    for match in _TIME.finditer(text):
        part = match["half"] or match["before"] or match["after"]
        if not (part or match["offset"] or match["clock"] or match["mark"] in (":", "h")):
            continue  # a plain number
        hour, minute = int(match["hour"]), int(match["minute"] or 0)
        if part and hour <= 12:
            is_early = (
                part == "a"
                or (part == "morning" and hour < 12)
                or (part == "night" and not 5 < hour < 12)
            )
            hour = hour % 12 + 12 * (not is_early)
        if offset := match["offset"]:
            minutes = _OFFSETS.get(offset) or int(offset.split()[0])
            hour, minute = divmod((hour * 60 + minutes * (-1) ** (match["way"] == "to")) % 1440, 60)
        if hour < 24:
            is_open = not part and hour < 12 and not match["hour"].startswith("0")
            yield *match.span(), time(hour, minute), is_open
