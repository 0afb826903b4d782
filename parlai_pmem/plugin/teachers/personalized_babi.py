"""`-t personalized_babi:{small,full}:{1..5}`: the corpus of Joshi, Mi and Faltings (2017)."""

from functools import lru_cache
from pathlib import Path
from typing import NoReturn

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.tasks.personalized_dialog.agents import tasks as TASK_NAMES
from parlai.tasks.personalized_dialog.build import RESOURCES

from parlai_pmem.dialogs.corpus import Corpus, Split
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.dialogs.readers import babi
from parlai_pmem.errors import InputError
from parlai_pmem.plugin.options import add_flag
from parlai_pmem.plugin.teachers.download import Pinned, ensure
from parlai_pmem.plugin.teachers.response_ranking import ResponseTeacher
from parlai_pmem.plugin.teachers.teacher import unknown_teacher

FILES = [Pinned(each.url, each.file_name, each.hashcode) for each in RESOURCES]
_USAGE = "personalized_babi:SIZE:TASK, where SIZE is small or full, and TASK is 1 to 5"
_SUFFIXES = {"train": "trn", "valid": "dev", "test": "tst"}


class SmallTeacher(ResponseTeacher):
    size = "small"

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        group = parser.add_argument_group("Personalized bAbI")
        help_ = "Test on the split whose restaurants no training dialog has."
        add_flag(parser, group, "--oov", type="bool", default=False, help=help_)
        return super().add_cmdline_args(parser, partial_opt)

    @classmethod
    def corpus(cls, opt: Opt) -> Corpus:
        number = ":".join(opt["task"].split(":")[2:])
        if number not in map(str, TASK_NAMES):
            raise InputError(f"-t {opt['task']}: unknown task; use {_USAGE}")
        if opt.get("oov") and opt["datatype"].startswith("valid") and "report_filename" in opt:
            raise InputError("--oov true: only the test split has an OOV version; add -dt test")
        return _corpus(opt["datapath"], cls.size, int(number), bool(opt.get("oov")))


class FullTeacher(SmallTeacher):
    size = "full"


@lru_cache(maxsize=5)
def _corpus(datapath: str, size: str, number: int, oov: bool) -> Corpus:
    def read(split: Split) -> list[Dialog]:
        suffix = _SUFFIXES[split] + ("-OOV" if oov and split == "test" else "")
        path = _folder(datapath) / size / f"{TASK_NAMES[number]}-{suffix}.txt"
        return babi.read_dialogs(path, personalized=True)

    return Corpus(read, *kb_and_candidates(datapath), is_scripted=True)


@lru_cache(maxsize=1)
def kb_and_candidates(datapath: str) -> tuple[KnowledgeBase, tuple[str, ...]]:
    folder = _folder(datapath)
    kb = folder / "personalized-dialog-kb-all.txt"  # some copies have it under full/
    return (
        babi.read_facts(kb if kb.exists() else folder / "full" / kb.name),
        babi.read_candidates(folder / "personalized-dialog-candidates.txt"),
    )


def _folder(datapath: str) -> Path:
    return ensure(Path(datapath, "personalized-dialog"), FILES) / "personalized-dialog-dataset"


def __getattr__(name: str) -> NoReturn:
    raise unknown_teacher(name, "personalized_babi", _USAGE)
