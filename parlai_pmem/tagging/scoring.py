"""Span precision, recall and F1, from counts that add up over a corpus."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from parlai_pmem.dialogs.events import Span


@dataclass
class SpanCounts:
    """Spans by slot. One is correct if its slot, start and end all equal a gold span's."""

    gold: Counter[str] = field(default_factory=Counter)
    predicted: Counter[str] = field(default_factory=Counter)
    correct: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "SpanCounts") -> "SpanCounts":
        return SpanCounts(
            self.gold + other.gold, self.predicted + other.predicted, self.correct + other.correct
        )

    def add(self, gold: Iterable[Span], predicted: Iterable[Span]) -> None:
        """Count one turn."""
        gold, predicted = set(gold), set(predicted)
        self.gold.update(span.slot for span in gold)
        self.predicted.update(span.slot for span in predicted)
        self.correct.update(span.slot for span in gold & predicted)

    @property
    def f1(self) -> float:
        return 2 * self.correct.total() / max(self.gold.total() + self.predicted.total(), 1)

    @property
    def f1_by_slot(self) -> dict[str, float]:
        both = self.gold + self.predicted
        return {slot: 2 * self.correct[slot] / both[slot] for slot in sorted(both)}

    @property
    def macro_f1(self) -> float:
        scores = self.f1_by_slot.values()
        return sum(scores) / max(len(scores), 1)
