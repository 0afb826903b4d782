"""Scores responses by their exact strings, where ParlAI ignores case, punctuation and articles."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cache

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, Metric

from parlai_pmem.caching import cached_on_argument
from parlai_pmem.dialogs.events import Call, Dialog, UserTurn
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.dialogs.readers.questions import OUT_OF_SCOPE
from parlai_pmem.dialogs.readers.sgd import move_of
from parlai_pmem.values.gazetteer import Gazetteer, anchor_columns

HITS = (1, 5, 10, 100)


class Averages:
    def __init__(self) -> None:
        self.sums: dict[str, float] = {}
        self.counts: Counter[str] = Counter()

    def add(self, name: str, total: float, count: int = 1) -> None:
        self.sums[name] = self.sums.get(name, 0) + total
        self.counts[name] += count

    def add_ranks(self, ranks: Sequence[int]) -> None:
        self.add("rank", sum(ranks), len(ranks))
        self.add("mrr", sum(1 / rank for rank in ranks), len(ranks))
        for k in HITS:
            self.add(f"hits@{k}", sum(rank <= k for rank in ranks), len(ranks))

    def add_hits(self, label: str, ranked: Iterable[str]) -> None:
        best = list(ranked)[: max(HITS)]
        for k in HITS:
            self.add(f"hits@{k}", label in best[:k])

    def report(self) -> dict[str, Metric]:
        return {name: AverageMetric(self.sums[name], n) for name, n in self.counts.items() if n}


class Accuracies(Averages):
    def __init__(self, kb: KnowledgeBase, name: str = "accuracy") -> None:
        super().__init__()
        self.kb, self.name = kb, name
        self.spoiled: set[Hashable] = set()  # the unfinished dialogs that have had a wrong turn

    def add_turn(self, dialog: Hashable, label: str, is_right: bool, is_last: bool) -> None:
        self.add(self.name, is_right)
        if _entity_test(self.kb)(label):
            self.add("entity_accuracy", is_right)
        if not is_right:
            self.spoiled.add(dialog)
        if is_last:
            self.add("dialog_accuracy", dialog not in self.spoiled)
            self.spoiled.discard(dialog)


class ResponseTally(Accuracies):
    """With the tools that are `committing`, it also counts moves and rash calls."""

    def __init__(self, kb: KnowledgeBase, committing: Collection[str] | None = None) -> None:
        super().__init__(kb)
        self.committing = committing

    def add_reply(self, dialog: Dialog, position: int, reply: Message, is_last: bool) -> None:
        turn = dialog.turns[position]
        label = turn.text
        self.add_turn(dialog, label, reply["text"] == label, is_last)
        if ranked := reply.get("text_candidates"):
            self.add_hits(label, ranked)
        if isinstance(turn, Call):
            self.add("call_accuracy", reply["text"] == label)
        if self.committing is not None and not isinstance(turn, UserTurn):
            called = reply.get("call", {}).get("name", "")
            if isinstance(turn, Call):
                self.add("move_accuracy", called == turn.name)
            else:
                self.add("move_accuracy", move_of(reply.get("acts", ())) == move_of(turn.acts))
            is_logged = isinstance(turn, Call) and turn.name == called
            self.add("rash_calls", called in self.committing and not is_logged)


class QuestionTally(Averages):
    """For single questions, which an agent may decline with a true `declined` in its reply."""

    def add_reply(self, dialog: Dialog, position: int, reply: Message, is_last: bool) -> None:
        label, is_declined = dialog.turns[position].text, bool(reply.get("declined"))
        if label == OUT_OF_SCOPE:
            self.add("oos_recall", is_declined)
            return
        self.add("accuracy", reply["text"] == label)
        self.add("answered_accuracy", reply["text"] == label and not is_declined)
        if ranked := reply.get("text_candidates"):
            self.add_hits(label, ranked)


@cached_on_argument
def _entity_test(kb: KnowledgeBase) -> Callable[[str], bool]:
    """Whether a text names an item, or has a value that is one item's own."""
    values, anchors = Gazetteer.of(kb), anchor_columns(kb)

    @cache
    def has_entity(text: str) -> bool:
        return any(values.slot_of[k] in anchors for each in values.find(text)[1] for k in each.keys)

    return has_entity
