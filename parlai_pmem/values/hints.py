"""What the gazetteer and the readers of quantities tell the tagger about a text."""

from collections.abc import Iterator
from typing import Any

from parlai_pmem.dialogs.bio import Chunk
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.text.tokens import Tokens
from parlai_pmem.values.dates import Calendar
from parlai_pmem.values.gazetteer import Gazetteer
from parlai_pmem.values.quantities import ANY_DAY, KINDS, find_quantities


class Hints:
    """A kind of hint for each slot of the gazetteer, and perhaps for numbers, dates and times."""

    def __init__(self, gazetteer: Gazetteer, *, quantities: bool = False) -> None:
        self.gazetteer, self.quantities = gazetteer, quantities
        self._slots = len(gazetteer.slots) if len(gazetteer) > 1 or quantities else 0
        self.kinds = self._slots + len(KINDS) * quantities

    def find(self, text: str, tokens: Tokens) -> Iterator[Chunk]:
        for start, end, _, _, keys in self.gazetteer.find(text)[1] if self._slots else ():
            yield self.gazetteer.slot_of[keys[0]], *tokens.covering(start, end)
        for start, end, kind, _, _ in (
            find_quantities(text, ANY_DAY, Calendar()) if self.quantities else ()
        ):
            yield self._slots + KINDS.index(kind), *tokens.covering(start, end)

    def describe(self) -> dict[str, Any]:
        """Of a tagger that stands alone. An assistant's takes the assistant's gazetteer."""
        kb = self.gazetteer.kb
        return {"columns": kb.columns, "rows": kb.rows, "quantities": self.quantities}

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "Hints":
        kb = KnowledgeBase(description["columns"], description["rows"])
        return cls(Gazetteer.of(kb), quantities=description.get("quantities", False))
