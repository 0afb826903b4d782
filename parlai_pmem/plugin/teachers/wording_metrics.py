"""Scores replies by what they do and tell, where the logs never word two alike."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Any

from parlai.core.message import Message

from parlai_pmem.dialogs.events import Call, Dialog
from parlai_pmem.dialogs.readers.answer_keys import KeyedCorpus, Meant
from parlai_pmem.plugin.teachers.response_metrics import Averages
from parlai_pmem.text.tokens import phrase
from parlai_pmem.values.quantities import normal


class Judge:
    """Reads any agent's text, by classifiers of the training split's labelled turns."""

    def __init__(self, keyed: KeyedCorpus) -> None:
        self.keyed = keyed
        self.move_of = cache(self._move_of)

    def tells(self, text: str, name: str, spellings: Sequence[str]) -> bool:
        """A yes or a no has no spelling to look for."""
        if (flag := normal(spellings[0])) not in ("true", "false"):
            return any(f" {phrase(each)} " in f" {phrase(text)} " for each in spellings)
        return bool(self._flags(name).predict([text])[0] == flag)

    def _move_of(self, text: str) -> str:
        """The logged mix of acts that fits best. Each act is told apart from the others."""
        acts, mixes, model = self._moves
        scores = dict(zip(acts, model.decision_function([text])[0], strict=True))
        return str(max(mixes, key=lambda move: sum(map(scores.__getitem__, move.split()))))

    @cached_property
    def _turns(self) -> list[tuple[str, Meant]]:
        return [
            (turn.text, meant)
            for dialog in self.keyed.corpus.dialogs("train")
            for at, turn in enumerate(dialog.turns)
            if (meant := self.keyed.key.get((dialog.id, at))) and meant.move
        ]

    @cached_property
    def _moves(self) -> Any:
        mixes = sorted({meant.move for _, meant in self._turns})
        acts = sorted({act for move in mixes for act in move.split()})
        rows = ((text, [act in meant.move.split() for act in acts]) for text, meant in self._turns)
        return acts, mixes, _fitted(rows)

    @cached_property
    def _flags(self) -> Any:
        def fitted(name: str) -> Any:
            return _fitted(
                (text, normal(meant.facts[name][0]) if name in meant.facts else "")
                for text, meant in self._turns
            )

        return cache(fitted)


class WordingTally(Averages):
    def __init__(self, judge: Judge) -> None:
        super().__init__()
        self.judge = judge

    def add_reply(self, dialog: Dialog, position: int, reply: Message, is_last: bool) -> None:
        turn, text, keyed = dialog.turns[position], reply["text"], self.judge.keyed
        called = reply.get("call", {}).get("name", "")
        is_logged = isinstance(turn, Call) and turn.name == called
        self.add("rash_calls", called in keyed.committing and not is_logged)
        if isinstance(turn, Call):
            self.add("call_accuracy", text == turn.text)
            self.add("move_accuracy", is_logged)
            return
        move, facts = keyed.key[dialog.id, position]
        if move:
            self.add("move_accuracy", not called and self.judge.move_of(text) == move)
            self.add("judge_accuracy", self.judge.move_of(turn.text) == move)
        if facts:
            is_told = all(self.judge.tells(text, *fact) for fact in facts.items())
            self.add("fact_accuracy", not called and is_told)


def _fitted(examples: Iterable[tuple[str, object]]) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(preprocessor=phrase, token_pattern=r"\S+", ngram_range=(1, 2))
    model = OneVsRestClassifier(LinearSVC(class_weight="balanced", random_state=0))
    texts, labels = zip(*examples, strict=True)
    return make_pipeline(words, model).fit(texts, list(labels))
