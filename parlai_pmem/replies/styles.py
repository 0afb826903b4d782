"""How a reply may spell a value. A placeholder names its style after a colon: `{date:long}`."""

import re
from collections.abc import Callable, Iterator
from datetime import date, time
from functools import lru_cache

from parlai_pmem.values.columns import read_numbers
from parlai_pmem.values.quantities import DATE, NUMBER, TEXT, TIME, Kind, as_quantity

AS_SAID = "as said"  # in the user's own words, as "tomorrow"
_LARGEST_IN_WORDS = 1000


def _figure(specification: str) -> Callable[[str], str]:
    def style(value: str) -> str:
        (number,) = read_numbers([value])
        return value if number is None else format(number, specification)

    return style


def _in_words(value: str) -> str:
    from num2words import num2words  # it loads each of its languages, and few replies need it

    is_small = value.isdecimal() and len(value) < 10 and int(value) < _LARGEST_IN_WORDS
    return str(num2words(int(value))) if is_small else value


def _date(pattern: str) -> Callable[[str], str]:
    def style(value: str) -> str:
        day = date.fromisoformat(value)
        ending = "th" if 3 < day.day < 21 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
        return day.strftime(pattern.format(day=day.day, nth=f"{day.day}{ending}"))

    return style


def _clock(pattern: str, *, whole_hours: bool) -> Callable[[str], str]:
    def style(value: str) -> str:
        clock = time.fromisoformat(value)
        half, hour = "am" if clock.hour < 12 else "pm", clock.hour % 12 or 12
        figure = str(hour) if whole_hours and not clock.minute else f"{hour}:{clock:%M}"
        return pattern.format(figure, half, half.upper())

    return style


_DATES = {
    "long": "%A, %B {day}",
    "weekday": "%A",
    "March 4": "%B {day}",
    "March 4th": "%B {nth}",
    "4 March": "{day} %B",
    "4th of March": "{nth} of %B",
    "Thursday 4 March": "%A {day} %B",
    "Thursday, 4 March": "%A, {day} %B",
    "March 4, 2027": "%B {day}, %Y",
    "4 March 2027": "{day} %B %Y",
    "Mar 4": "%b {day}",
    "4 Mar": "{day} %b",
    "March 04": "%B %d",
    "04 March": "%d %B",
    "04/03/2027": "%d/%m/%Y",
    "03/04/2027": "%m/%d/%Y",
    "04.03.2027": "%d.%m.%Y",
}
# Within a kind, the earlier style wins where several spell the logs' values alike.
_STYLES: dict[Kind, dict[str, Callable[[str], str]]] = {
    TEXT: {
        "": str,
        "lower": str.lower,
        "sentence": lambda value: value[:1].upper() + value[1:],
        "title": str.title,
        "upper": str.upper,
        "spaced": lambda value: value.replace("_", " "),
        "joined": lambda value: value.replace(" ", "_"),
        "lower joined": lambda value: value.lower().replace(" ", "_"),
        "decimal point": lambda value: value.replace(",", "."),
        **{each: _figure(each) for each in (".10g", ",.10g", ".1f", ".2f", ",.2f")},
    },
    NUMBER: {"words": _in_words, "Words": lambda value: _in_words(value).capitalize()},
    DATE: {name: _date(pattern) for name, pattern in _DATES.items()},
    TIME: {
        "7 pm": _clock("{0} {1}", whole_hours=True),
        "7pm": _clock("{0}{1}", whole_hours=True),
        "7 PM": _clock("{0} {2}", whole_hours=True),
        "7:00 pm": _clock("{0} {1}", whole_hours=False),
        "7:00pm": _clock("{0}{1}", whole_hours=False),
        "7:00 PM": _clock("{0} {2}", whole_hours=False),
    },
}
STYLES = {name: kind for kind, styles in _STYLES.items() for name in styles} | {AS_SAID: TEXT}
SPOKEN_STYLES: dict[str, str] = {DATE: "long", TIME: "7 pm"}  # where the logs settle on none


def styled(value: str, style: str) -> str:
    """A value of another kind than the style's stays as it is."""
    if not style or style == AS_SAID:
        return value
    if (kind := STYLES[style]) == TEXT:
        return _STYLES[TEXT][style](value)
    quantity = as_quantity(value)
    return _STYLES[kind][style](quantity.value) if quantity and quantity.kind == kind else value


@lru_cache(1 << 14)
def styles_between(value: str, spoken: str) -> tuple[str, ...]:
    """The styles that spell a value as a text has it."""
    return tuple(name for name in _worth_trying(value, spoken) if styled(value, name) == spoken)


def _worth_trying(value: str, spoken: str) -> Iterator[str]:
    yield from _STYLES[TEXT]
    quantity = as_quantity(value) if re.search(r"\d", value) else None
    if quantity and (quantity.kind != NUMBER or spoken[:1].isalpha()):
        yield from _STYLES[quantity.kind]
