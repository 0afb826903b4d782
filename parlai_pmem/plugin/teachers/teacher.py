"""A teacher over a `Corpus`, for our agents and for stock ones.

Beside ParlAI's usual fields, each message has `dialog`: the turns so far. It holds the answer
only in training, when the message has `labels` too.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count, islice
from pathlib import Path
from typing import Any, Protocol

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, Metric, SumMetric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.teachers import Teacher
from parlai.utils.data import DatatypeHelper

from parlai_pmem import parallel
from parlai_pmem.authoring.project import read_project
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import SYSTEM, Dialog, Speaker
from parlai_pmem.dialogs.readers.file_names import files_by_role
from parlai_pmem.errors import InputError
from parlai_pmem.plugin.exits import exit_on_bad_input
from parlai_pmem.plugin.options import add_flag, require_agent, require_model_file
from parlai_pmem.plugin.patches import stock_agents


class Tally(Protocol):
    """Counts a task's metrics. Plain counts are many times cheaper than ParlAI's `Metric`s."""

    def add_reply(self, dialog: Dialog, position: int, reply: Message, is_last: bool) -> None: ...

    def report(self) -> dict[str, Metric]: ...


class CorpusTeacher(Teacher, ABC):
    asks_for: Speaker  # whose turns are the examples
    opt: Opt

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        require_model_file(partial_opt or {})
        require_agent(partial_opt or {}, cls.suited_agent())
        stock_agents.accommodate(parser)
        return parser

    @classmethod
    def suited_agent(cls) -> str:
        """Which of our two agents can answer."""
        return "pmem" if cls.asks_for == SYSTEM else "ssdmn"

    @classmethod
    @abstractmethod
    def corpus(cls, opt: Opt) -> Corpus:
        """The task's data. The agent asks too, before the teacher exists, so cache it."""

    @abstractmethod
    def message(self, dialog: Dialog, position: int) -> tuple[Message, str]:
        """The message for the turn at this position, without labels, and then its label."""

    @abstractmethod
    def new_tally(self) -> Tally: ...

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        # Teacher.__init__ would copy the options for each of a batch's hundreds of clones.
        self.parent: CorpusTeacher = shared["parent"] if shared else self
        self.opt = self.parent.opt if shared else opt.copy()
        self.id = self.opt["task"]
        self.training = DatatypeHelper.is_training(self.opt["datatype"])
        self.label_key = "labels" if self.training else "eval_labels"
        if not shared:
            self._load()
        self.reset()

    def share(self) -> dict[str, Any]:
        return {"class": type(self), "opt": {}, "parent": self.parent}

    def num_episodes(self) -> int:
        return len(self.parent.episodes)

    def num_examples(self) -> int:
        return self.parent.examples

    def epoch_done(self) -> bool:
        return not self.parent.cycles and self.parent.given >= self.parent.own_examples

    def reset(self) -> None:
        self.positions: list[int] = []  # those still to come in this dialog, last first
        self.asked: int | None = None
        if self.parent is self:
            self.queue = islice(self._episodes(), parallel.rank(), None, parallel.processes())
            self.given = 0
            self.reset_metrics()

    def reset_metrics(self) -> None:
        self.parent.tally, self.parent.answered = self.new_tally(), 0
        self.parent.agents_metrics = {}

    def act(self) -> Message:
        if not self.positions:
            episode = next(self.parent.queue, None)
            if episode is None:
                return Message.padding_example()
            self.dialog, self.positions = episode[0], episode[1][::-1]
        self.asked = position = self.positions.pop()
        self.parent.given += 1
        message, label = self.message(self.dialog, position)
        message.update(id=self.id, episode_done=not self.positions)
        if self.training:
            message.update(
                dialog=self.dialog.prefix(position + 1) if self.positions else self.dialog
            )
        if self.training or not self.opt.get("hide_labels"):
            message.update({self.label_key: (label,)})
        return message

    def observe(self, reply: Message) -> Message:
        parent, position, self.asked = self.parent, self.asked, None
        if position is not None:
            parent.answered += 1
            if reply.get("text") is not None:
                parent.tally.add_reply(self.dialog, position, reply, not self.positions)
            for name, value in reply.get("metrics", {}).items():  # a stock agent's loss, say
                metric = value if isinstance(value, Metric) else AverageMetric(value)
                parent.agents_metrics[name] = parent.agents_metrics.get(name) + metric
        return reply

    def report(self) -> dict[str, Metric]:
        parent = self.parent
        return {**parent.agents_metrics, **parent.tally.report(), "exs": SumMetric(parent.answered)}

    @exit_on_bad_input()
    def _load(self) -> None:
        datatype = self.opt["datatype"]
        self.data, self.split = self.corpus(self.opt), DatatypeHelper.fold(datatype)
        self.cycles = DatatypeHelper.should_cycle(datatype)
        self.shuffles = DatatypeHelper.should_shuffle(datatype)
        self.episodes = [
            (dialog, positions)
            for dialog in self.data.dialogs(self.split)
            if (
                positions := [at for at, t in enumerate(dialog.turns) if t.speaker == self.asks_for]
            )
        ]
        self.examples = sum(len(positions) for _, positions in self.episodes)
        if not self.examples:
            raise InputError(f"{self.id}: the {self.split} split has no {self.asks_for} turns")
        own = self.episodes[parallel.rank() :: parallel.processes()]
        self.own_examples = sum(len(positions) for _, positions in own)
        self.agents_metrics: dict[str, Metric]

    def _episodes(self) -> Iterator[tuple[Dialog, list[int]]]:
        """Each epoch has each dialog once, where ParlAI's teachers draw with replacement."""
        rng = random.Random(self.opt.get("seed") or 0)
        for _ in count() if self.cycles else range(1):
            episodes: Sequence[tuple[Dialog, list[int]]] = self.episodes
            yield from rng.sample(episodes, len(episodes)) if self.shuffles else episodes


class FolderTeacher(CorpusTeacher):
    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        group = parser.add_argument_group("Your own dialogs")
        add_flag(parser, group, "--dialogs", metavar="DIR", help="The folder of train.jsonl.")
        return super().add_cmdline_args(parser, partial_opt)

    @classmethod
    def corpus(cls, opt: Opt) -> Corpus:
        return folder_corpus(opt)


def folder_corpus(opt: Opt) -> Corpus:
    if not opt.get("dialogs"):
        raise InputError(f"-t {opt['task']}: needs --dialogs DIR, the folder of your train.jsonl")
    folder = Path(opt["dialogs"]).expanduser()
    inputs = files_by_role(list(folder.iterdir()) if folder.is_dir() else []).values()
    return _read_folder(folder, tuple((f, f.stat().st_mtime_ns) for f in inputs if f.exists()))


@lru_cache(maxsize=1)
def _read_folder(folder: Path, version: object) -> Corpus:
    return read_project(folder)


def unknown_teacher(name: str, task: str, choices: str) -> Exception | SystemExit:
    """What a task's module raises for a name that it lacks: `-t task:x` asks for `XTeacher`."""
    if not name.endswith("Teacher"):
        return AttributeError(name)
    asked = "" if name == "DefaultTeacher" else ":" + name.removesuffix("Teacher").lower()
    return SystemExit(f"error: -t {task}{asked}: unknown task; use {choices}")
