"""Reads the messages of ParlAI's own teachers, and of people, as our dialogs."""

from collections.abc import Collection, Sequence
from pathlib import Path

from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.teachers import create_task_agent_from_taskname
from parlai.tasks.dialog_babi.build import RESOURCES

from parlai_pmem.dialogs.corpus import Corpus, Split
from parlai_pmem.dialogs.events import Dialog, Say
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.dialogs.readers import babi
from parlai_pmem.plugin.teachers.download import Pinned, ensure
from parlai_pmem.plugin.teachers.personalized_babi import kb_and_candidates

# These put a profile and looked-up facts before the user's text, and list every candidate.
PERSONALIZED, DIALOG_BABI = BABI_TASKS = ("personalized_dialog", "dialog_babi")
DIALOG_BABI_FILES = [Pinned(each.url, each.file_name, each.hashcode) for each in RESOURCES]

_corpora: dict[str, Corpus] = {}


class StockReader:
    """One episode. `hear` takes each message, and `answer` the response that followed it."""

    def __init__(self, task: str) -> None:
        self.is_babi = task.startswith(BABI_TASKS)
        self.builder = babi.DialogBuilder(personalized=task.startswith(PERSONALIZED), place=task)
        self.candidates: tuple[str, ...] = ()
        self._given: Collection[str] | None = None

    def hear(self, message: Message) -> None:
        lines = (message.get("text") or "").split("\n")
        if profile := message.get("profile"):
            self.builder.profile = dict(profile)
        if self.is_babi:
            for line in lines[:-1]:
                self.builder.add_context(line)
            del lines[:-1]
        elif (given := message.get("label_candidates")) is not self._given:
            self._given = given
            self.candidates = tuple(sorted(given) if isinstance(given, set) else given or ())
        for line in lines:
            self.builder.add_user(line)

    def answer(self, text: str) -> None:
        candidates = self.candidates
        if candidates and text not in candidates:
            candidates = (*candidates, text)
        self.builder.turns.append(Say(text, candidates=candidates))


def labels_of(message: Message) -> Sequence[str]:
    return message.get("labels") or message.get("eval_labels") or ()


def stock_corpus(opt: Opt) -> Corpus:
    """What a stock teacher gives in one pass. Our bAbI reader adds what it doesn't hand over."""
    settings = {key: opt[key] for key in sorted(opt) if key not in ("override", "starttime")}
    if (key := repr(settings)) not in _corpora:
        _corpora.clear()
        if opt["task"].startswith(f"{DIALOG_BABI}:"):  # ParlAI never recovers from a cut download
            ensure(Path(opt["datapath"], "dialog-bAbI"), DIALOG_BABI_FILES)
        corpus = Corpus(lambda split: _read(opt, split))
        corpus.dialogs("train")  # the teacher downloads what is missing
        corpus.kb, corpus.candidates = _babi_extras(opt["task"], opt["datapath"])
        _corpora[key] = corpus
    return _corpora[key]


def _read(opt: Opt, split: Split) -> list[Dialog]:
    datatype = "train:ordered" if split == "train" else split
    teacher = create_task_agent_from_taskname(Opt({**opt, "datatype": datatype, "batchsize": 1}))[0]
    dialogs = []
    for part in getattr(teacher, "tasks", [teacher]):  # a MultiTaskTeacher draws at random
        reader = StockReader(opt["task"])
        while not part.epoch_done() and not (message := Message(part.act())).is_padding():
            reader.hear(message)
            if labels := labels_of(message):
                reader.answer(labels[0])
            if message.get("episode_done"):
                dialogs.append(reader.builder.dialog())
                reader = StockReader(opt["task"])
    return dialogs


def _babi_extras(task: str, datapath: str) -> tuple[KnowledgeBase, tuple[str, ...]]:
    if task.startswith(PERSONALIZED):
        return kb_and_candidates(datapath)
    if not task.startswith(f"{DIALOG_BABI}:"):
        return KnowledgeBase(), ()
    folder = Path(datapath, "dialog-bAbI", "dialog-bAbI-tasks")
    is_dstc2 = task.endswith(":6")
    stem = "dialog-babi-task6-dstc2" if is_dstc2 else "dialog-babi"
    return (
        babi.read_facts(folder / f"{stem}-{'kb' if is_dstc2 else 'kb-all'}.txt"),
        babi.read_candidates(folder / f"{stem}-candidates.txt"),
    )
