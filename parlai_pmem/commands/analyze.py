"""`pmem analyze MODEL`: finds the model's dialogs, and writes a page on what it has learnt."""

import json
import sys
from pathlib import Path

import torch

from parlai_pmem import model_file
from parlai_pmem.analysis import page
from parlai_pmem.analysis.ranker_report import report_on_ranker
from parlai_pmem.analysis.selection import Selection
from parlai_pmem.analysis.tagger_report import report_on_tagger
from parlai_pmem.dialogs.corpus import Corpus, Split
from parlai_pmem.dialogs.dialog import SYSTEM, USER
from parlai_pmem.dialogs.folder import read_folder
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.errors import InputError, did_you_mean
from parlai_pmem.ranking.ranker import Ranker
from parlai_pmem.tagging.tagger import Tagger

FOLDER_TASKS = ("response_ranking", "slot_tagging")


def run(
    model: Path,
    task: str,
    dialogs: Path | None,
    split: Split,
    dialog: list[str],
    by: str,
    max_dialogs: int,
    out: Path | None,
) -> int:
    torch.set_flush_denormal(True)  # attention makes many, and CPUs are slow on them
    is_tagger = model_file.read_header(model)["kind"] == Tagger.kind
    loaded = (Tagger if is_tagger else Ranker).load(model, device="cpu")
    attributes = _attributes(by, loaded)
    corpus, source = _find_corpus(model, task, dialogs)

    selection = None
    if corpus:
        selection = Selection(
            f"the {split} split of {source}", corpus.dialogs(split), max_dialogs, dialog
        )
        speaker = USER if is_tagger else SYSTEM
        if not any(turn.speaker == speaker for each in selection.measured for turn in each.turns):
            raise InputError(f"{source}: the {split} dialogs have no {speaker} turns to analyze")
    elif dialog:
        raise InputError(f"--dialog {dialog[0]!r}: {source}")
    else:
        print(f"warning: most of the page needs dialogs: {source}", file=sys.stderr)

    with torch.inference_mode():
        if isinstance(loaded, Tagger):
            report = report_on_tagger(loaded, selection)
        else:
            if corpus and dialogs:
                _follow_kb(loaded, corpus.kb)
            report = report_on_ranker(loaded, selection, attributes)
    folder = out or Path(f"{model}.analysis")
    print(f"Wrote {page.write(report, folder, model.name, lack='' if corpus else source)}")
    return 0


def _attributes(by: str, model: Ranker | Tagger) -> list[str]:
    known = list(model.attributes) if isinstance(model, Ranker) else []
    names = list(dict.fromkeys(filter(None, map(name_key, by.split(",")))))
    for name in names:
        if name not in known:
            raise InputError(
                f"--by: unknown profile attribute {name!r} (the model knows "
                f"{', '.join(known) or 'none'}){did_you_mean(name, known)}"
            )
    return names


def _find_corpus(model: Path, task: str, folder: Path | None) -> tuple[Corpus | None, str]:
    """A corpus and its name; or else None, and how to get one."""
    if folder:
        if task and task not in FOLDER_TASKS:
            raise InputError(f"-t {task}: has dialogs of its own; leave out -t or --dialogs")
        return read_folder(folder), str(folder)
    task = task or _trained_on(model)
    if not task:
        return None, f"no {model.name}.opt names a task; give -t TASK or --dialogs DIR"
    if task in FOLDER_TASKS:
        return None, "a model doesn't record its folder of dialogs; give --dialogs DIR"
    from parlai_pmem.plugin.task_corpus import task_corpus  # ParlAI is slow to import

    return task_corpus(task), task


def _follow_kb(ranker: Ranker, kb: KnowledgeBase) -> None:
    """As in `eval_model`, a folder's kb.csv that has changed since training is the one in use."""
    stored, can_swap = ranker.domain.kb, ranker.config.grounding and len(kb.columns) > 1
    if can_swap and kb.select(stored.columns).rows != stored.rows:
        ranker.swap_kb(kb)


def _trained_on(model: Path) -> str:
    path = Path(f"{model}.opt")
    try:
        return str(json.loads(path.read_bytes()).get("task") or "") if path.exists() else ""
    except (OSError, ValueError, AttributeError):
        raise InputError(f"{path}: can't be read as JSON; give -t TASK or --dialogs DIR") from None
