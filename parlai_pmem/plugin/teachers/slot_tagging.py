"""`-t slot_tagging`: each user turn is asked, and its label marks the spans inline."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

from parlai.core.message import Message
from parlai.core.opt import Opt

from parlai_pmem.caching import CACHED_TEXTS
from parlai_pmem.demo.dialogs import demo_corpus
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog, Say, UserTurn
from parlai_pmem.dialogs.readers.restaurants8k import MOST_HALVINGS, read_restaurants8k
from parlai_pmem.dialogs.readers.sgd import read_sgd
from parlai_pmem.dialogs.readers.sim_m import read_sim_m
from parlai_pmem.errors import InputError
from parlai_pmem.plugin.teachers import sources
from parlai_pmem.plugin.teachers.download import Pinned, ensure
from parlai_pmem.plugin.teachers.slot_metrics import SlotTally
from parlai_pmem.plugin.teachers.teacher import (
    CorpusTeacher,
    FolderTeacher,
    unknown_teacher,
)
from parlai_pmem.tagging.markup import mark_up, write_system_turn

_USAGE = (
    "slot_tagging:sgd:SERVICE, slot_tagging:restaurants8k, slot_tagging:sim_m, slot_tagging:demo, "
    "or slot_tagging --dialogs DIR"
)


class SlotTeacher(CorpusTeacher):
    asks_for = USER

    def new_tally(self) -> SlotTally:
        return SlotTally()

    def message(self, dialog: Dialog, position: int) -> tuple[Message, str]:
        text, label = _as_text(dialog, position)
        if self.training:  # `act` adds the dialog, spans and all
            return Message(text=text), label
        return Message(text=text, dialog=_without_spans(dialog).prefix(position + 1)), label


class DefaultTeacher(SlotTeacher, FolderTeacher):
    """Over the folder that `--dialogs` names."""


class DemoTeacher(SlotTeacher):
    @classmethod
    def corpus(cls, opt: Opt) -> Corpus:
        return demo_corpus()


class SgdTeacher(SlotTeacher):
    @classmethod
    def corpus(cls, opt: Opt) -> Corpus:
        if not (service := _argument(opt)):
            raise InputError(f"-t {opt['task']}: name a service, as in slot_tagging:sgd:Flights_1")
        return _read(read_sgd, _folder(opt, "sgd", sources.SGD), service)


class Restaurants8kTeacher(SlotTeacher):
    """`slot_tagging:restaurants8k:N` trains on 1/N of the training set."""

    @classmethod
    def corpus(cls, opt: Opt) -> Corpus:
        divisors = [str(2**halvings) for halvings in range(MOST_HALVINGS + 1)]
        if (divisor := _argument(opt) or "1") not in divisors:
            raise InputError(
                f"-t {opt['task']}: the training set can be divided by {', '.join(divisors)}"
            )
        folder = _folder(opt, "restaurants8k", sources.RESTAURANTS_8K)
        return _read(read_restaurants8k, folder, divisors.index(divisor))


class SimMTeacher(SlotTeacher):
    @classmethod
    def corpus(cls, opt: Opt) -> Corpus:
        return _read(read_sim_m, _folder(opt, "sim-M", sources.SIM_M))


def _argument(opt: Opt) -> str:
    return ":".join(opt["task"].split(":")[2:])


def _folder(opt: Opt, name: str, files: list[Pinned]) -> Path:
    return ensure(Path(opt["datapath"], "slot-tagging", name), files)


@lru_cache(maxsize=32)
def _read(reader: Callable[..., Corpus], *arguments: Any) -> Corpus:
    return reader(*arguments)


@lru_cache(CACHED_TEXTS)  # each epoch asks again
def _as_text(dialog: Dialog, position: int) -> tuple[str, str]:
    """Stock agents and people read only the text, so it also has what the system did."""
    turns, start = dialog.turns, position
    while start and turns[start - 1].speaker == SYSTEM:
        start -= 1
    turn = turns[position]
    assert isinstance(turn, UserTurn)
    said = (write_system_turn(each) for each in turns[start:position] if isinstance(each, Say))
    text = "\n".join([*said, turn.text])
    return text, mark_up(turn.text, turn.spans)


@lru_cache(maxsize=1024)  # a batch's dialogs are each asked turn by turn
def _without_spans(dialog: Dialog) -> Dialog:
    return dialog.without_spans()


def __getattr__(name: str) -> NoReturn:
    raise unknown_teacher(name, "slot_tagging", _USAGE)
