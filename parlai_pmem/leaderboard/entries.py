"""What a leaderboard shows: an entry for each system on each task, from its runs."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from parlai_pmem.dialogs.readers.lines import read_text
from parlai_pmem.errors import InputError, did_you_mean
from parlai_pmem.leaderboard.cells import Cell
from parlai_pmem.leaderboard.spec import MEAN, Spec

# A stock teacher's `accuracy` ignores case and punctuation, so the exact one goes first.
_USUAL_METRICS = ("slot_f1", "exact_accuracy", "accuracy")
_SHARES = ("accuracy", "f1", "precision", "recall", "hits@", "mrr")


class Run(NamedTuple):
    score: float
    training_seconds: float | None = None
    training_rate: float | None = None  # turns a second
    evaluation_rate: float | None = None


@dataclass
class Entry:
    system: str
    task: str
    metric: str = ""
    published: str = ""
    runs: dict[int | None, Run] = field(default_factory=dict)  # by seed
    failed: int = 0
    waiting: int = 0


def score_of(report: Mapping[str, Any], metric: str, place: object) -> tuple[str, float]:
    """The metric's name, and its value: a percentage, if it is a share."""
    metric = metric or next((name for name in _USUAL_METRICS if name in report), "accuracy")
    if not isinstance(report.get(metric), int | float):
        hint = did_you_mean(metric, report) or f"; it has {', '.join(report) or 'none'}"
        raise InputError(f"{place}: has no metric {metric!r}{hint}")
    return metric, report[metric] * (100 if any(kind in metric for kind in _SHARES) else 1)


def entries_of_grid(spec: Spec, cells: Sequence[Cell], failures: dict[Cell, str]) -> list[Entry]:
    """A cell whose report lacks the metric is added to the `failures`."""
    entries = {
        (system.name, task.name): Entry(
            system.name, task.name, published=system.published.get(task.name, "")
        )
        for system in spec.systems
        for task in spec.tasks
    }
    for cell in cells:
        entry = entries[cell.system, cell.task]
        if result := cell.result():
            try:
                entry.metric, entry.runs[cell.seed] = _run_of(result, spec.metric)
            except InputError as error:
                failures[cell] = str(error)
        if cell in failures:
            entry.failed += 1
        elif not result:
            entry.waiting += 1
    means = [
        _mean([entries[system.name, task.name] for task in spec.tasks], system.published)
        for system in (spec.systems if spec.mean else ())
    ]
    return [*entries.values(), *means]


def _run_of(result: Mapping[str, Any], metric: str) -> tuple[str, Run]:
    metric, score = score_of(result["report"], metric, "its report")
    evaluation_rate = result["report"].get("exs", 0) / result["seconds"]
    if not (training := result["training"]):
        return metric, Run(score, evaluation_rate=evaluation_rate)
    seconds = training["seconds"]
    return metric, Run(score, seconds, training["turns"] / seconds, evaluation_rate)


def _mean(row: Sequence[Entry], published: Mapping[str, str]) -> Entry:
    """Over all tasks, for each seed that has them all."""
    seeds = [seed for seed in row[0].runs if all(seed in entry.runs for entry in row)]
    runs = {seed: Run(mean(entry.runs[seed].score for entry in row)) for seed in seeds}
    return Entry(row[0].system, MEAN, row[0].metric, published.get(MEAN, ""), runs)


def entries_of_reports(paths: Sequence[Path], metric: str) -> list[Entry]:
    """From the files that `eval_model --report-filename` writes."""
    found: dict[Path, list[Entry]] = defaultdict(list)
    for path in dict.fromkeys(paths):
        opt, report = _read_report(path)
        system = opt.get("model_file") or opt.get("model") or str(path)
        for task, metrics in _by_task(opt, report):
            name, score = score_of(metrics, metric, path)
            found[path].append(Entry(system, task, name, runs={None: Run(score)}))
    # Two reports of one model on one task differ in some option: their files tell them apart.
    counts = Counter((entry.system, entry.task) for own in found.values() for entry in own)
    for path, own in found.items():
        if any(counts[entry.system, entry.task] > 1 for entry in own):
            for entry in own:
                entry.system += f" ({path})"
    return [entry for own in found.values() for entry in own]


def _read_report(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    text = read_text(path)
    try:
        content = json.loads(text)
        return dict(content["opt"]), dict(content["report"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path}: isn't a report of `eval_model --report-filename`") from None


def _by_task(opt: Mapping[str, Any], report: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    details = [opt.get("dialogs"), opt.get("datatype"), "OOV" if opt.get("oov") else None]
    tasks = str(opt.get("task")).split(",")
    for task in tasks:
        prefix = f"{task}/" if len(tasks) > 1 else ""
        own = {
            name.removeprefix(prefix): x for name, x in report.items() if name.startswith(prefix)
        }
        yield ", ".join(map(str, filter(None, [task, *details]))), own
