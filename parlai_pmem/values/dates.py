"""Dates in running text, absolute or relative to a day."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from dateutil.parser import parserinfo
from dateutil.relativedelta import relativedelta, weekday

_NAMES = parserinfo()
_MONTH = rf"(?P<month>{'|'.join(n for names in _NAMES.MONTHS for n in names[::-1]).lower()})\b\.?"
_WEEKDAYS = "|".join(names[-1] for names in _NAMES.WEEKDAYS).lower()
_WEEKDAY = rf"(?P<weekday>{_WEEKDAYS}|tues?|thu(?:rs?)?|fri|mon|(?<=on |is |xt )(?:wed|sat|sun))\b"
_ITS_WEEKDAY = rf"(?:(?:{_WEEKDAYS}|mon|tue|wed|thu|fri|sat|sun),? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?:,? (?P<year>(?:19|20)\d\d)\b)?"
_DAYS_AWAY = {"yesterday": -1, "tomorrow": 1, "day after tomorrow": 2}


class Calendar(NamedTuple):
    """How a domain's users mean the dates that people disagree on. Training picks what fits."""

    day_first: bool = False  # in 03/04
    next_is_next_week: bool = True  # "next Friday", said on a Monday, is eleven days away
    weekday_may_be_today: bool = False  # "Friday", said on a Friday


def find_dates(text: str, today: date, calendar: Calendar) -> Iterator[tuple[int, int, date]]:
    """In a text from `in_digits`. They may overlap, and the fuller readings come first."""
    for pattern, read in _READINGS if _HINT.search(text) else ():
        for match in pattern.finditer(text):
            with suppress(ValueError, OverflowError):  # such as the 31st of June
                yield *match.span(), read(match, today, calendar)


def is_date_word(word: str) -> bool:
    return _NAMES.month(word) is not None or _NAMES.weekday(word) is not None


def _named_month(match: re.Match[str], today: date, _: Calendar) -> date:
    month = _NAMES.month(match["month"]) or 0
    return _coming(today, match["year"], month, int(match["day"]))


def _numeric(match: re.Match[str], today: date, calendar: Calendar) -> date:
    month, day = int(match[1]), int(match[3])
    if month > 12 or (day <= 12 and (calendar.day_first or match[2] == ".")):
        month, day = day, month
    return _coming(today, match["year"], month, day)


def _coming(today: date, year: str | None, month: int, day: int) -> date:
    if year:
        return date(int(year) + 2000 * (len(year) == 2), month, day)
    return date(today.year + ((month, day) < (today.month, today.day)), month, day)


def _day_of_month(match: re.Match[str], today: date, _: Calendar) -> date:
    day = int(match["day"])
    is_ahead = match["which"] == "next" or (match["which"] != "this" and day < today.day)
    return (today + relativedelta(months=int(is_ahead))).replace(day=day)


def _weekday(match: re.Match[str], today: date, calendar: Calendar) -> date:
    day = _NAMES.weekday(match["weekday"][:3]) or 0
    which, week = match["which"], match["week"] or match["week_before"]
    if which == "next" and calendar.next_is_next_week:
        week = "next"
    if week:
        return today + timedelta(day - today.weekday() + 7 * (week == "next"))
    if which == "last":
        return today + relativedelta(days=-1, weekday=weekday(day, -1))
    may_be_today = calendar.weekday_may_be_today and which != "next"
    return today + relativedelta(days=int(not may_be_today), weekday=day)


def _counted(match: re.Match[str], today: date, _: Calendar) -> date:
    count = int(match["count"].replace("a", "1"))
    return today + timedelta(count * (7 if match["unit"] == "week" else 1))


_Reading = Callable[[re.Match[str], date, Calendar], date]
_COUNT = r"(?P<count>\d{1,3}|a) (?P<unit>day|week)s?"
_PATTERNS: dict[str, _Reading] = {
    r"\d{4}-\d\d-\d\d(?!\d)": lambda match, *_: date.fromisoformat(match[0]),
    rf"{_ITS_WEEKDAY}(?:the )?{_DAY} (?:of )?{_MONTH}{_YEAR}(?<!\.)": _named_month,
    rf"{_ITS_WEEKDAY}{_MONTH} (?:the )?{_DAY}\b(?![:.]\d){_YEAR}": _named_month,
    r"(\d\d?)([/.-])(\d\d?)\2(?P<year>\d{4}|\d\d)\b": _numeric,
    r"(?<!\d[.,])(\d\d?)(/)(\d\d?)\b(?P<year>)": _numeric,
    rf"{_ITS_WEEKDAY}(?:the )?(?P<day>\d\d?)(?:st|nd|rd|th)"
    r"(?: (?:of )?(?P<which>this|next|the) month|\b(?! (?:1|option|choice)\b))": _day_of_month,
    rf"(?:(?P<week_before>this|next) week,? (?:on )?)?(?:(?P<which>this|next|last) )?(?:coming )?"
    rf"{_WEEKDAY}(?: (?:of )?(?P<week>this|next) week)?": _weekday,
    rf"{_COUNT} from (?:now|today)": _counted,
    rf"in {_COUNT}\b": _counted,
    r"(?:the |later )?(day after tomorrow|tomorrow|yesterday|today|tonight)\b": (
        lambda match, today, _: today + timedelta(_DAYS_AWAY.get(match[1], 0))
    ),
}
_READINGS = [(re.compile(rf"\b{pattern}"), read) for pattern, read in _PATTERNS.items()]
_HINT = re.compile(r"\d|day|week|tomorrow|tonight|\b(?:mon|tue|wed|thu|fri|sat|sun)")
