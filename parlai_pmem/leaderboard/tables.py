"""Writes entries as Markdown and as CSV. Names stay text in both."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from statistics import mean, stdev

from parlai_pmem.leaderboard.entries import Entry, Run

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")  # `_` within a word is plain


def markdown(title: str, entries: Sequence[Entry]) -> str:
    metrics = ", ".join(dict.fromkeys(entry.metric for entry in entries if entry.metric))
    legend = [_text(metrics) or "No results yet"]
    if any(len(entry.runs) > 1 for entry in entries):
        legend.append("the mean ± the standard deviation over seeds")
    if any(entry.published for entry in entries):
        legend.append("published figures are in parentheses")
    parts = [f"# {_text(title)}", "; ".join(legend) + ".", _grid(entries, _score)]
    if timed := [entry for entry in entries if _cost(entry)]:
        parts.append("Seconds of training, and its turns a second, validation included.")
        parts.append(_grid(timed, _cost))
    return "\n\n".join(parts) + "\n"


def spreadsheet(entries: Sequence[Entry]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    header = "system task metric mean deviation published runs failed training_seconds"
    writer.writerow([*header.split(), "training_turns_per_second", "evaluation_turns_per_second"])
    for entry in entries:
        if entry.runs or entry.failed or entry.published:
            score, *costs = (_mean(entry, figure) for figure in Run._fields)
            names = map(_spreadsheet_text, (entry.system, entry.task, entry.metric))
            counts = len(entry.runs), entry.failed
            writer.writerow([*names, score, _deviation(entry), entry.published, *counts, *costs])
    return text.getvalue()


def _grid(entries: Sequence[Entry], show: Callable[[Entry], str]) -> str:
    shown = {(entry.system, entry.task): show(entry) for entry in entries}
    systems, tasks = (list(dict.fromkeys(names)) for names in zip(*shown, strict=True))
    rows = [["System", *map(_text, tasks)], ["---"] * (1 + len(tasks))]
    rows += ([_text(s), *(shown.get((s, task), "") for task in tasks)] for s in systems)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _score(entry: Entry) -> str:
    score, deviation = _mean(entry, "score"), _deviation(entry)
    words = [] if score is None else [f"{score:.2f}"]
    if deviation is not None:
        words.append(f"± {deviation:.2f}")
    if entry.published:
        words.append(f"({entry.published})")
    parts = [" ".join(words), entry.failed and f"{entry.failed} failed"]
    parts.append(entry.waiting and f"{entry.waiting} to run")
    return "; ".join(map(str, filter(None, parts)))


def _cost(entry: Entry) -> str:
    seconds, rate = _mean(entry, "training_seconds"), _mean(entry, "training_rate")
    return "" if seconds is None else f"{seconds:,.0f} s, {rate:,.0f}/s"


def _mean(entry: Entry, figure: str) -> float | None:
    values = [x for run in entry.runs.values() if (x := getattr(run, figure)) is not None]
    return round(mean(values), 4) if values else None


def _deviation(entry: Entry) -> float | None:
    scores = [run.score for run in entry.runs.values()]
    return round(stdev(scores), 4) if len(scores) > 1 else None


def _text(name: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(name.split()))


def _spreadsheet_text(name: str) -> str:
    """A spreadsheet takes what doesn't start with a letter for a formula, a number or a date."""
    return name if not name or name[0].isalpha() else f"'{name}"
