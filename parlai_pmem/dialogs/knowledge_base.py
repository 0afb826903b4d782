"""The table of items that the system can look up and talk about."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from parlai_pmem.bulk import without_collections
from parlai_pmem.errors import InputError


@dataclass(frozen=True, eq=False)
class KnowledgeBase:
    """One item a row, its name first. Cells are text as the source spelt it; "" is no value."""

    columns: Sequence[str] = ("name",)
    rows: Sequence[Sequence[str]] = ()
    place: str = "the knowledge base"

    @cached_property
    def _row_numbers(self) -> dict[str, int]:
        return {name_key(row[0]): number for number, row in enumerate(self.rows)}

    def find(self, name: str) -> int | None:
        """The row of the item with this name, in any letter case."""
        return self._row_numbers.get(name_key(name))

    @without_collections()
    def select(self, columns: Sequence[str], optional: Collection[str] = ()) -> "KnowledgeBase":
        """The same items under a model's columns. An `optional` one that is missing is empty."""
        have = {name_key(column): at for at, column in enumerate(self.columns)}
        if missing := [c for c in columns if name_key(c) not in have and c not in optional]:
            raise InputError(
                f"{self.place}: the model needs the column {', '.join(map(repr, missing))}, "
                f"but the header has only {', '.join(self.columns)}"
            )
        order = [have.get(name_key(column)) for column in columns]
        rows = self.rows
        if order != list(range(len(self.columns))):
            rows = [["" if at is None else row[at] for at in order] for row in rows]
        return KnowledgeBase(columns, rows, self.place)


def name_key(name: str) -> str:
    """What two spellings of one item's, column's or attribute's name have in common."""
    return " ".join(name.casefold().split())
