"""What training found out about the values that users give for a slot."""

from collections.abc import Callable
from dataclasses import dataclass

from parlai_pmem.values.quantities import DATE, NUMBER, TEXT, TIME, Kind, Quantity

_CASES: dict[str, Callable[[str], str]] = {
    "": str,
    "lower": str.lower,
    "upper": str.upper,
    "title": str.title,
}


@dataclass(frozen=True)
class Slot:
    kind: Kind = TEXT
    is_open: bool = False  # it takes any text, as a name does: "Marie" is no typo of "Maria"
    takes_new: bool = True  # if not, users only choose among its known values
    has_digits: bool = False  # all of its values have, as codes do
    takes_several: bool = False
    accumulates: bool = False  # later values join the earlier ones
    ignores_negation: bool = False  # "no onions" is how its values are given
    letter_case: str = ""  # that tools get a new value in
    hours: tuple[int, ...] = ()  # the earliest and latest of its times

    def read(self, quantity: Quantity) -> str | None:
        """A quantity as our value. For a table, "7:30" and "at 7" are in the evening."""
        if self.kind != TIME or quantity.kind == DATE:
            return quantity.value if quantity.kind == self.kind else None
        hour, _, minute = quantity.value.partition(":")
        if quantity.kind == NUMBER:
            hour, _, minute = hour.partition(".")
            if int(hour) > 23 or int(minute := minute.ljust(2, "0")) > 59 or len(minute) > 2:
                return None
        is_open = quantity.may_be_later or quantity.kind == NUMBER
        earliest, latest = self.hours or (0, 0)
        is_later = is_open and int(hour) < earliest and int(hour) + 12 <= min(latest + 1, 23)
        return f"{int(hour) + 12 * is_later:02}:{minute}"

    def respell(self, said: str) -> str:
        """A new value in the case of the known ones, unless the user's own says more: McKay."""
        if self.letter_case != "title" or said.isupper():
            return _CASES[self.letter_case](said)
        return " ".join(word.capitalize() if word.islower() else word for word in said.split(" "))

    @staticmethod
    def case_of(values: list[str]) -> str:
        fitting = (
            name
            for name, case in _CASES.items()
            if name and sum(case(value) == value for value in values) >= 0.8 * len(values)
        )
        return next(fitting, "") if values else ""
