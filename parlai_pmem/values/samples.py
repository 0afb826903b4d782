"""The ways in which people write numbers, dates and times, of which a log shows only a few."""

from parlai_pmem.values.quantities import DATE, NUMBER, TIME, Kind

_NUMBERS = (
    *map(str, (*range(1, 13), 15, 20, 24, 30, 45)),
    *"one two three four five six seven eight nine ten eleven twelve fifteen twenty".split(),
    "twenty two",
)
_DATES = (
    "today, tomorrow, the day after tomorrow, Monday, Wednesday, this Friday, next Tuesday, "
    "Saturday next week, the 3rd, the 21st, the 9th of next month, January 12, May 2nd, 4 August, "
    "17th of October, Sunday 6 June, 2027-11-30, 12/05"
).split(", ")
_TIMES = (
    "7pm, 9 am, 11:30, 19:45, 8:15 pm, noon, half past six, quarter to five, ten o'clock, "
    "3 in the afternoon, seven in the evening"
).split(", ")


def sample_spellings(kind: Kind) -> tuple[str, ...]:
    return tuple({NUMBER: _NUMBERS, DATE: _DATES, TIME: _TIMES}.get(kind, ()))
