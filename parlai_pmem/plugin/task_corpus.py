"""The dialogs behind a `-t`, for commands that run none of ParlAI's loops."""

import shlex
from typing import NoReturn

from parlai.core.loader import load_teacher_module
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.tasks.tasks import ids_to_tasks

from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.errors import InputError
from parlai_pmem.plugin.stock import stock_corpus
from parlai_pmem.plugin.teacher import CorpusTeacher


def task_corpus(task: str) -> Corpus:
    """The task's own flags may follow its name, as in "personalized_babi:small:5 --oov true"."""

    parser = ParlaiParser()
    parser.error = _refuse  # or it prints all of its options
    try:
        opt = parser.parse_args(["--task", *shlex.split(task)])
        teachers = {
            each: load_teacher_module(each) for each in ids_to_tasks(opt["task"]).split(",")
        }
    except (ImportError, AttributeError, RuntimeError):
        raise InputError(f"-t {task}: unknown task") from None
    except ValueError as error:  # an unknown flag, or an unclosed quote
        raise InputError(f"-t {task}: {error}") from None
    corpora = []
    for name, teacher in teachers.items():
        read = teacher.corpus if issubclass(teacher, CorpusTeacher) else stock_corpus
        corpora.append(read(Opt({**opt, "task": name})))
    return Corpus.joined(corpora)


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)
