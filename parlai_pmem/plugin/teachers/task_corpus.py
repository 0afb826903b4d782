"""The dialogs behind a `-t`, for commands that run none of ParlAI's loops."""

import shlex
from typing import NoReturn

from parlai.core.loader import load_teacher_module
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.tasks.tasks import ids_to_tasks

from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.errors import InputError
from parlai_pmem.plugin.teachers.stock_teachers import stock_corpus
from parlai_pmem.plugin.teachers.teacher import CorpusTeacher


def task_corpus(task: str) -> Corpus:
    """The task's own flags may follow its name, as in "personalized_babi:small:5 --oov true"."""

    parser = ParlaiParser()
    parser.error = _refuse  # or it prints all of its options
    try:
        opt = parser.parse_args(["--task", *shlex.split(task)])
        names = ids_to_tasks(opt["task"]).split(",")
        return Corpus.joined([_corpus_of(Opt({**opt, "task": name})) for name in names])
    except InputError:
        raise
    except (ImportError, AttributeError, KeyError, RuntimeError, ValueError) as error:
        # ParlAI's parser, loader and teachers each have their own way to refuse.
        cause = next(iter(str(error).strip().splitlines()), "")
        raise InputError(f"-t {task}: ParlAI can't load it: {cause}") from None


def _corpus_of(opt: Opt) -> Corpus:
    teacher = load_teacher_module(opt["task"])
    return teacher.corpus(opt) if issubclass(teacher, CorpusTeacher) else stock_corpus(opt)


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)
