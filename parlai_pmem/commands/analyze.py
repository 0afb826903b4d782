"""`pmem analyze MODEL`: finds the model's dialogs, and writes a page on what it has learnt."""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import torch

from parlai_pmem import model_file
from parlai_pmem.analysis import page
from parlai_pmem.analysis.preference import spoken_columns
from parlai_pmem.analysis.ranker_report import report_on_ranker
from parlai_pmem.analysis.selection import Selection
from parlai_pmem.analysis.tagger_report import report_on_tagger
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.dialogs.corpus import Corpus, Split
from parlai_pmem.dialogs.events import SYSTEM, USER
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.errors import InputError, did_you_mean
from parlai_pmem.model_zoo.store import card_of, locate
from parlai_pmem.tagging.tagger import Tagger

FOLDER_TASKS = ("response_ranking", "slot_tagging")
# A .opt may be anyone's, and ParlAI would import whatever module it named, and take flags from it.
_KNOWN_TASK = re.compile(
    r"(response_ranking|slot_tagging|personalized_babi|personalized_dialog|dialog_babi)(:\w+)*"
)


def run(
    model: Path,
    task: str,
    dialogs: Path | None,
    split: Split,
    dialog: list[str],
    by: str,
    columns: str,
    max_dialogs: int,
    out: Path | None,
) -> int:
    torch.set_flush_denormal(True)  # attention makes many, and CPUs are slow on them
    # A zoo model's page goes into the current folder, not beside its file.
    name = Path(card.folder.replace("/", "_")) if (card := card_of(model)) else model
    model = locate(model)
    is_tagger = model_file.read_header(model)["kind"] == Tagger.kind
    if is_tagger and (by or columns):
        raise InputError(f"{model}: is a tagger, and --by and --columns are for rankers")
    corpus, source = _find_corpus(model, task, dialogs)
    selection = None
    if corpus:
        source = f"the {split} split of {source}"
        selection = Selection(source, corpus.dialogs(split), max_dialogs, dialog)
        speaker = USER if is_tagger else SYSTEM
        if not any(turn.speaker == speaker for each in selection.measured for turn in each.turns):
            raise InputError(f"{source}: has no {speaker} turns to analyze")
    elif dialog:
        raise InputError(f"--dialog {dialog[0]!r}: {source}")

    if is_tagger:
        report = report_on_tagger(Tagger.load(model, device="cpu"), selection)
    else:
        ranker = Ranker.load(model, device="cpu")
        if corpus and dialogs:
            ranker.follow_kb(corpus.kb)
        attributes = _chosen("--by", by, ranker.attributes)
        compared = _chosen("--columns", columns, spoken_columns(ranker))
        report = report_on_ranker(ranker, selection, attributes, compared)
    lack = "" if corpus else source
    print("Wrote", page.write(report, out or Path(f"{name}.analysis"), name.name, lack))
    if lack:
        print(f"warning: most of the page needs dialogs: {lack}", file=sys.stderr)
    return 0


def _chosen(flag: str, given: str, choices: Iterable[str]) -> list[str]:
    """The choices that a list such as "Age, gender" names."""
    known = {name_key(choice): choice for choice in choices}
    names = dict.fromkeys(filter(None, map(name_key, given.split(","))))
    for name in names:
        if name not in known:
            raise InputError(
                f"{flag}: unknown name {name!r} (the model has {', '.join(known) or 'none'})"
                + did_you_mean(name, known)
            )
    return [known[name] for name in names]


def _find_corpus(model: Path, task: str, folder: Path | None) -> tuple[Corpus | None, str]:
    """A corpus and its name; or else None, and how to get one."""
    if folder:
        if task and task not in FOLDER_TASKS:
            raise InputError(f"-t {task}: has dialogs of its own; leave out -t or --dialogs")
        return read_folder(folder), str(folder)
    if not task and (task := _trained_on(model)) in FOLDER_TASKS:
        return None, "a model doesn't record its folder of dialogs; give --dialogs DIR"
    if not task:
        return None, f"no {model.name}.opt names a task; give -t TASK or --dialogs DIR"
    from parlai_pmem.plugin.teachers.task_corpus import task_corpus  # ParlAI is slow to import

    return task_corpus(task), task


def _trained_on(model: Path) -> str:
    path = Path(f"{model}.opt")
    try:
        task = str(json.loads(path.read_bytes()).get("task") or "") if path.exists() else ""
    except (OSError, ValueError, AttributeError):
        raise InputError(f"{path}: can't be read as JSON; give -t TASK or --dialogs DIR") from None
    if task and not all(map(_KNOWN_TASK.fullmatch, task.split(","))):
        raise InputError(f"{path}: names the task {task!r}; if you trust it, give it as -t")
    return task
