"""A tool as the assistant knows it: its parameters, where their values come from, its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from parlai_pmem.dialogs.events import Fields
from parlai_pmem.replies.styles import styled
from parlai_pmem.replies.templates import ITEM
from parlai_pmem.text.tokens import name_words
from parlai_pmem.values.columns import read_numbers
from parlai_pmem.values.dialog_values import same
from parlai_pmem.values.quantities import normal

Arguments = Mapping[str, tuple[str, ...]]  # each parameter's values, as canonical text


class Parameter(NamedTuple):
    """A call takes the latest value that any of the `sources` gave, or else the default."""

    name: str
    slot: str
    sources: Sequence[str] = ("user",)  # or as `item.price`, `profile.city`, `book.reference`
    default: str | None = None  # for a date, "+1" is the day after the conversation's
    is_required: bool = True
    type: str = "str"  # or int, float, bool
    is_list: bool = False
    style: str = ""  # how the logs write it, as a date in another order than ISO's

    @property
    def is_users(self) -> bool:
        return "user" in self.sources

    @property
    def is_items(self) -> bool:
        return any(source.startswith(f"{ITEM}.") for source in self.sources)

    def takes(self, values: Sequence[str]) -> bool:
        """Where the logs pass whole numbers, a user's 2.5 is none."""
        is_count = self.type == "int" and self.is_users
        return not is_count or all(type(self._typed(value)) is int for value in values)

    def typed(self, values: Sequence[str]) -> Any:
        converted = list(map(self._typed, values))
        return converted if self.is_list else converted[0]

    def _typed(self, value: str) -> Any:
        if self.type == "bool":
            return normal(value) == "true"
        if self.type == "str" or (number := read_numbers([value])[0]) is None:
            return styled(value, self.style)
        return int(number) if self.type == "int" and number.is_integer() else number


def same_arguments(one: Arguments, other: Arguments) -> bool:
    return one.keys() == other.keys() and all(same(one[name], other[name]) for name in one)


@dataclass(frozen=True)
class Tool:
    name: str
    parameters: Sequence[Parameter] = ()
    commits: bool = True  # it needs the user's consent
    follows_yes: bool = False  # the logs call it only after a yes
    yeses: Sequence[str] = ()  # the logs' ways to say that yes, beside English's usual ones
    returns_items: bool = False
    fields: Sequence[str] = ()  # that each of its results had
    numbers: Sequence[str] = ()  # fields that were always a number
    envelope: Sequence[str] = ()  # fields that came beside its list of items, such as a count
    searches_kb: bool = False  # so it needs no function

    @property
    def is_search(self) -> bool:
        return self.returns_items and not self.commits

    @property
    def verb(self) -> str:
        """By which a user orders it: "book" for `book_table`."""
        return name_words(self.name)[0]

    def typed(self, arguments: Arguments) -> Fields:
        """As the logs have them."""
        return {p.name: p.typed(arguments[p.name]) for p in self.parameters if p.name in arguments}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "Tool":
        return cls(**{**record, "parameters": [Parameter(*each) for each in record["parameters"]]})
