"""`-t response_ranking --dialogs DIR` and `-t response_ranking:demo`: each system turn is asked."""

from collections import UserList
from functools import cached_property
from typing import Any, NoReturn

from parlai.core.message import Message
from parlai.core.opt import Opt

from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.demo import SIZES, demo_corpus
from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog
from parlai_pmem.dialogs.readers.babi import SILENCE
from parlai_pmem.errors import InputError
from parlai_pmem.plugin.teachers.response_metrics import Accuracies
from parlai_pmem.plugin.teachers.teacher import (
    CorpusTeacher,
    FolderTeacher,
    unknown_teacher,
)


class AllCandidates(UserList[str]):
    """Not a `list`, so that world logs don't write tens of thousands of them for each turn."""

    def __iter__(self) -> Any:
        return iter(self.data)


class _Tally(Accuracies):
    def add_reply(self, dialog: Dialog, position: int, reply: Message, is_last: bool) -> None:
        label = dialog.turns[position].text
        self.add_turn(dialog, label, reply["text"] == label, is_last)
        if ranked := reply.get("text_candidates"):
            self.add_hits(label, ranked)


class ResponseTeacher(CorpusTeacher):
    asks_for = SYSTEM
    parent: "ResponseTeacher"

    def new_tally(self) -> _Tally:
        return _Tally(self.parent.data.kb)

    def message(self, dialog: Dialog, position: int) -> tuple[Message, str]:
        turns = dialog.turns
        start = position
        while start and turns[start - 1].speaker == USER:
            start -= 1
        # Stock agents read only the text, so it also has the profile and the looked-up facts.
        lines = [turn.text for turn in turns[start:position]] or [SILENCE]
        if results := turns[start - 1].results if start else dialog.known:
            lines[:0] = map(self.parent.facts.__getitem__, results)
        if not start and dialog.profile:
            lines.insert(0, " ".join(dialog.profile.values()))
        text, candidates = "\n".join(lines), self.parent.candidates
        message = Message(text=text, profile=dialog.profile, label_candidates=candidates)
        if not self.training:  # in training, `act` adds the dialog with its answer
            message.update(dialog=dialog.prefix(position))
        return message, turns[position].text

    @cached_property
    def candidates(self) -> AllCandidates:
        """For stock agents, which can't fill templates and need the label to be a candidate."""
        data = self.data
        texts = data.candidates or [*data.responses("train"), *data.responses(self.split)]
        return AllCandidates(dict.fromkeys(texts))

    @cached_property
    def facts(self) -> dict[str, str]:
        """A line for each item that a look-up returns."""
        kb = self.data.kb
        names = {name for dialog, _ in self.episodes for name in dialog.known}
        names.update(name for d, _ in self.episodes for turn in d.turns for name in turn.results)
        rows = {name: kb.find(name) for name in names}
        return {name: name if at is None else " ".join(kb.rows[at]) for name, at in rows.items()}


class DefaultTeacher(ResponseTeacher, FolderTeacher):
    """Over the folder that `--dialogs` names."""


class DemoTeacher(ResponseTeacher):
    """`response_ranking:demo:N` has only N training dialogs."""

    @classmethod
    def corpus(cls, opt: Opt) -> Corpus:
        whole, size = demo_corpus(), ":".join(opt["task"].split(":")[2:])
        if not size:
            return whole
        if not size.isdecimal() or not 0 < int(size) <= SIZES["train"]:
            raise InputError(
                f"-t {opt['task']}: the demo has 1 to {SIZES['train']} training dialogs"
            )
        limits = {"train": int(size)}
        return Corpus(lambda split: whole.dialogs(split)[: limits.get(split)], whole.kb)


def __getattr__(name: str) -> NoReturn:
    raise unknown_teacher(
        name, "response_ranking", "response_ranking:demo, or response_ranking --dialogs DIR"
    )
