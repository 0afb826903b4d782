"""What the policy chooses among: a template, and what fills its placeholders."""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from parlai_pmem.dialogs.events import is_look_up

# The sources of a placeholder's value. The policy chooses an item, and among stated values.
ITEM: Final = "item"  # a cell of the item that the reply is about, or of one that it lists
STATED: Final = "stated"  # one of a slot's values that the user, the system or the profile stated
# The dialog's state settles these.
ARGUMENT: Final = "argument"  # what a call would take now, or all that the user gave for the slot
RESULT: Final = "result"  # a field of a tool's latest result
COUNT: Final = "count"  # of the latest search's results
UNSOURCED: Final = "unsourced"  # a part of a logged reply that nothing explains; never spoken


class Placeholder(NamedTuple):
    source: str
    name: str = ""  # a column, a slot, or a tool's field as `book.reference`
    style: str = ""
    place: int = 0  # in a list of items, from 1

    @property
    def label(self) -> str:
        """As assistant.yaml has it, without the style."""
        if self.source == ITEM:
            return f"item{self.place or ''}.{self.name}"
        return "?" if self.source == UNSOURCED else self.name or self.source

    @property
    def short_name(self) -> str:
        """The same whichever source gives it: `price` for `{item.price}` and `{book.price}`."""
        return self.name.rpartition(".")[2] or self.source

    def __str__(self) -> str:
        return f"{{{self.label}:{self.style}}}" if self.style else f"{{{self.label}}}"


class Template(NamedTuple):
    """One wording of a reply; or, with a `tool`, a call, whose arguments the state settles."""

    parts: tuple[str, ...]  # the text around the placeholders
    placeholders: tuple[Placeholder, ...] = ()
    tool: str = ""
    variant: int = 0  # tells apart two replies in the same words, such as "Yes, they do."

    @classmethod
    def of_call(cls, tool: str) -> "Template":
        return cls(("",), tool=tool)

    @classmethod
    def from_json(cls, record: Any) -> "Template":
        parts, placeholders, *rest = record
        return cls(tuple(parts), tuple(Placeholder(*each) for each in placeholders), *rest)

    @property
    def is_look_up(self) -> bool:
        return is_look_up(self.parts[0])

    @property
    def is_question(self) -> bool:
        return self.parts[-1].rstrip().endswith(("?", "\uff1f", "\u061f"))

    @property
    def item_columns(self) -> list[str]:
        return [each.name for each in self.placeholders if each.source == ITEM]

    @property
    def stated(self) -> list[Placeholder]:
        return [each for each in self.placeholders if each.source == STATED]

    @property
    def items(self) -> int:
        """How many it speaks of."""
        return max(
            (each.place or 1 for each in self.placeholders if each.source == ITEM), default=0
        )

    def join(self, fillings: Sequence[str]) -> str:
        return self.parts[0] + "".join(map(str.__add__, fillings, self.parts[1:]))

    def __str__(self) -> str:
        if self.tool:
            return f"{self.tool}(…)"
        parts = tuple(part.replace("{", "{{").replace("}", "}}") for part in self.parts)
        return self._replace(parts=parts).join(list(map(str, self.placeholders)))


# Stands for the logged replies that may not be said, so that no unrelated one takes their place.
WITHHELD = Template(("\0",))


class Action(NamedTuple):
    template: Template
    items: tuple[int, ...] = ()  # the one that it is about, or those that it lists
    keys: tuple[int, ...] = ()  # one for each stated placeholder
    # Of a logged turn: the (slot, key) of each argument that it showed, whatever we had understood.
    shown: tuple[tuple[int, int], ...] = ()
    also: tuple[Template, ...] = ()  # more details of its item, or of the one in focus

    @property
    def item(self) -> int:
        return self.items[0] if self.items else 0
