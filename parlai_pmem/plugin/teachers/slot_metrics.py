"""A slot tagger's replies as ParlAI's metrics."""

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, Metric

from parlai_pmem.dialogs.events import Dialog, Span, UserTurn
from parlai_pmem.tagging.markup import read_spans
from parlai_pmem.tagging.scoring import SpanCounts

METRICS = ("slot_f1", "slot_precision", "slot_recall", "slot_macro_f1", "turn_accuracy")


class MacroF1(Metric):
    """It keeps the counts: the mean of two shards' macro F1 isn't that of the whole."""

    macro_average = True  # over several tasks

    def __init__(self, counts: SpanCounts) -> None:
        self.counts = counts

    def __add__(self, other: "MacroF1 | None") -> "MacroF1":
        return self if other is None else MacroF1(self.counts + other.counts)

    def value(self) -> float:
        return self.counts.macro_f1


class SlotTally:
    def __init__(self) -> None:
        self.counts = SpanCounts()
        self.turns = self.right_turns = 0

    def add_reply(self, dialog: Dialog, position: int, reply: Message, is_last: bool) -> None:
        """An agent that gives no `spans` is scored on those that its text marks."""
        turn = dialog.turns[position]
        if "spans" in reply:
            spans = [Span(span["slot"], span["start"], span["end"]) for span in reply["spans"]]
        else:
            spans = read_spans(reply["text"], turn.text)
        assert isinstance(turn, UserTurn)
        self.counts.add(turn.spans, spans)
        self.turns += 1
        self.right_turns += set(spans) == set(turn.spans)

    def report(self) -> dict[str, Metric]:
        """Each keeps its counts, so that ParlAI can add several tasks' or processes' together."""
        if not self.turns:
            return {}
        gold, predicted, correct = self.counts.gold, self.counts.predicted, self.counts.correct
        both = gold + predicted
        return {
            "slot_f1": AverageMetric(2 * correct.total(), both.total()),
            "slot_precision": AverageMetric(correct.total(), predicted.total()),
            "slot_recall": AverageMetric(correct.total(), gold.total()),
            "slot_macro_f1": MacroF1(SpanCounts() + self.counts),
            "turn_accuracy": AverageMetric(self.right_turns, self.turns),
            **{f"slot_f1_{slot}": AverageMetric(2 * correct[slot], both[slot]) for slot in both},
        }
