"""`-t response_ranking`, over a folder, the demo or a public corpus: each system turn is asked."""

from abc import abstractmethod
from collections import UserList
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, NoReturn

from parlai.core.message import Message
from parlai.core.opt import Opt

from parlai_pmem.demo.dialogs import SIZES, demo_corpus
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog, Fields, Result
from parlai_pmem.dialogs.readers import star
from parlai_pmem.dialogs.readers.answer_keys import KeyedCorpus
from parlai_pmem.dialogs.readers.babi import SILENCE
from parlai_pmem.dialogs.readers.questions import FEW_EXAMPLES, OUT_OF_SCOPE, read_questions
from parlai_pmem.dialogs.readers.sgd import read_sgd, read_sgd_logs, read_transactional
from parlai_pmem.errors import InputError
from parlai_pmem.plugin.teachers import sources
from parlai_pmem.plugin.teachers.download import ensure
from parlai_pmem.plugin.teachers.response_metrics import QuestionTally, ResponseTally
from parlai_pmem.plugin.teachers.teacher import (
    CorpusTeacher,
    FolderTeacher,
    Tally,
    unknown_teacher,
)
from parlai_pmem.plugin.teachers.wording_metrics import Judge, WordingTally


class AllCandidates(UserList[str]):
    """Not a `list`, so that world logs don't write tens of thousands of them for each turn."""

    def __iter__(self) -> Any:
        return iter(self.data)


class ResponseTeacher(CorpusTeacher):
    asks_for = SYSTEM
    parent: "ResponseTeacher"

    def new_tally(self) -> Tally:
        return ResponseTally(self.parent.data.kb)

    def message(self, dialog: Dialog, position: int) -> tuple[Message, str]:
        turns = dialog.turns
        start = position
        while start and turns[start - 1].speaker == USER:
            start -= 1
        # Stock agents read only the text, so it also has the profile and the looked-up facts.
        lines = [turn.text for turn in turns[start:position]] or [SILENCE]
        result = getattr(turns[start - 1], "result", None) if start else Result(dialog.known)
        if result:
            lines[:0] = self.parent.facts(result)
        if not start and dialog.profile:
            lines.insert(0, " ".join(dialog.profile.values()))
        text, candidates = "\n".join(lines), self.parent.candidates
        message = Message(text=text, profile=dialog.profile, label_candidates=candidates)
        if not self.training:  # in training, `act` adds the dialog with its answer
            message.update(dialog=dialog.prefix(position))
            if not self.opt.get("hide_labels"):
                message.update(answer=turns[position])  # the label, with its acts or arguments
        return message, turns[position].text

    @cached_property
    def candidates(self) -> AllCandidates:
        """For stock agents, which can't fill templates and need the label to be a candidate."""
        data = self.data
        texts = data.candidates or [*data.responses("train"), *data.responses(self.split)]
        return AllCandidates(dict.fromkeys(texts))

    def facts(self, result: Result) -> Iterator[str]:
        """A line for each item, and one for the other fields."""
        for item in result.items:
            yield self._rows(item) if isinstance(item, str) else _line(item)
        if result.fields or result.error:
            yield result.error or _line(result.fields)

    @cached_property
    def _rows(self) -> Callable[[str], str]:
        kb = self.data.kb
        return cache(lambda name: name if (at := kb.find(name)) is None else " ".join(kb.rows[at]))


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
        return replace(whole, read=lambda split: whole.dialogs(split)[: limits.get(split)])


class SgdTeacher(ResponseTeacher):
    """`response_ranking:sgd:SERVICE`, with its acts, spans and calls."""

    @classmethod
    def corpus(cls, opt: Opt) -> Corpus:
        return _read_sgd(*_sgd_service(opt))

    def new_tally(self) -> ResponseTally:
        return ResponseTally(self.parent.data.kb, self.parent.committing)

    @cached_property
    def committing(self) -> Collection[str]:
        return read_transactional(*_sgd_service(self.opt))


class _KeyedTeacher(ResponseTeacher):
    """It gives only the texts and the calls, and keeps the labels to score by."""

    parent: "_KeyedTeacher"

    @classmethod
    @abstractmethod
    def keyed(cls, opt: Opt) -> KeyedCorpus: ...

    @classmethod
    def corpus(cls, opt: Opt) -> Corpus:
        return cls.keyed(opt).corpus

    def new_tally(self) -> WordingTally:
        return WordingTally(self.parent.judge)

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.keyed(self.opt))


class SgdLogsTeacher(_KeyedTeacher):
    """`response_ranking:sgd_logs:SERVICE`"""

    @classmethod
    def keyed(cls, opt: Opt) -> KeyedCorpus:
        return _read_sgd_logs(*_sgd_service(opt))


class StarTeacher(_KeyedTeacher):
    """`response_ranking:star:TASK`"""

    @classmethod
    def keyed(cls, opt: Opt) -> KeyedCorpus:
        if (task := ":".join(opt["task"].split(":")[2:])) not in star.TASKS:
            tasks = ", ".join(f"response_ranking:star:{each}" for each in star.TASKS)
            raise InputError(f"-t {opt['task']}: name one of STAR's tasks: {tasks}")
        return _read_star(ensure(Path(opt["datapath"], "people", "star"), sources.STAR), task)


class _QuestionTeacher(ResponseTeacher):
    """Single questions. With `:5` or `:10`, training has that many of each intent."""

    folder: str

    @classmethod
    def corpus(cls, opt: Opt) -> Corpus:
        parts = opt["task"].split(":")
        task, size = ":".join(parts[:2]), ":".join(parts[2:])
        if size and size not in map(str, FEW_EXAMPLES):
            few = " or ".join(f"{task}:{examples}" for examples in FEW_EXAMPLES)
            raise InputError(
                f"-t {opt['task']}: use {few} for that many training questions of each intent, "
                f"or {task} for all"
            )
        both = ensure(Path(opt["datapath"], "people", "questions"), sources.QUESTIONS)
        return _read_questions(both / cls.folder, int(size) if size else None)

    def message(self, dialog: Dialog, position: int) -> tuple[Message, str]:
        message, label = super().message(dialog, position)
        message.update(may_decline=True)
        if "answer" in message and label == OUT_OF_SCOPE:
            message.update(out_of_scope=True)  # so that an agent's own ranks leave it out too
        return message, label

    def new_tally(self) -> QuestionTally:
        return QuestionTally()


class Clinc150Teacher(_QuestionTeacher):
    folder = "CLINC150"


class Banking77Teacher(_QuestionTeacher):
    folder = "BANKING77"


_read_questions = lru_cache(maxsize=8)(read_questions)
_read_sgd = lru_cache(maxsize=32)(read_sgd)
_read_sgd_logs = lru_cache(maxsize=32)(read_sgd_logs)
_read_star = lru_cache(maxsize=8)(star.read_star)


def _sgd_service(opt: Opt) -> tuple[Path, str]:
    if not (service := ":".join(opt["task"].split(":")[2:])):
        example = f"{opt['task'].rstrip(':')}:Buses_2"
        raise InputError(f"-t {opt['task']}: name a service, as in {example}")
    return ensure(Path(opt["datapath"], "people", "sgd-calls"), sources.SGD_CALLS), service


def _line(fields: Fields) -> str:
    return " ".join(map(str, fields.values()))


def __getattr__(name: str) -> NoReturn:
    raise unknown_teacher(
        name,
        "response_ranking",
        "response_ranking:demo, response_ranking:sgd:SERVICE, response_ranking:sgd_logs:SERVICE, "
        "response_ranking:star:TASK, response_ranking:clinc150, response_ranking:banking77, "
        "or response_ranking --dialogs DIR",
    )
