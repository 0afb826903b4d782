"""`pmem leaderboard`: runs a spec's grid, or tabulates reports that exist."""

import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from parlai_pmem.errors import InputError, did_you_mean
from parlai_pmem.files import replace
from parlai_pmem.leaderboard import tables
from parlai_pmem.leaderboard.cells import Cell, cells_of
from parlai_pmem.leaderboard.entries import Entry, entries_of_grid, entries_of_reports, score_of
from parlai_pmem.leaderboard.grid import run_cells
from parlai_pmem.leaderboard.spec import Spec, read_spec


def run(inputs: list[Path], out: Path, jobs: int, gpus: str, only: list[str], metric: str) -> int:
    failures: dict[Cell, str] = {}
    if all(path.suffix.lower() == ".json" for path in inputs):
        name, table = "reports", _write(out, "reports", "", entries_of_reports(inputs, metric))
    elif len(inputs) > 1:
        raise InputError("give one spec, or else only reports that end in .json")
    else:
        spec = read_spec(inputs[0])
        spec.metric = metric or spec.metric
        devices = gpus.replace(",", " ").split()
        name, table = (
            spec.name,
            _fill(spec, out, jobs or len(devices) or 1, devices, only, failures),
        )
    print(table)
    print(f"Wrote {out / name}.md and {out / name}.csv", file=sys.stderr)
    for cell, cause in failures.items():
        print(f"error: {cell.name}: {cause} (see {cell.log})", file=sys.stderr)
    return 1 if failures else 0


def _fill(
    spec: Spec,
    out: Path,
    jobs: int,
    gpus: Sequence[str],
    only: Sequence[str],
    failures: dict[Cell, str],
) -> str:
    """The tables are rewritten after each cell, so that a long run can be looked at."""

    def write() -> str:
        return _write(out, spec.name, spec.title, entries_of_grid(spec, cells, failures))

    cells = list(cells_of(spec, out))
    chosen = _chosen(cells, only)
    missing = [cell for cell in chosen if not cell.report.exists()]
    table, done = write(), len(chosen) - len(missing)
    print(f"{done} of {len(chosen)} cells are done; the same command resumes", file=sys.stderr)
    with closing(run_cells(missing, jobs, gpus)) as outcomes:
        for number, (cell, failure, seconds_left) in enumerate(outcomes, done + 1):
            if failure:
                failures[cell] = failure
            table = write()
            if (result := cell.result()) and cell not in failures:
                news = "{} {:.2f}".format(*score_of(result["report"], spec.metric, cell.report))
            else:
                news = f"failed: {failures[cell]}"
            left = f"; about {tqdm.format_interval(seconds_left)} left" if seconds_left else ""
            print(f"[{number}/{len(chosen)}] {cell.name}: {news}{left}", file=sys.stderr)
    return table


def _chosen(cells: list[Cell], only: Sequence[str]) -> list[Cell]:
    systems, tasks = {cell.system for cell in cells}, {cell.task for cell in cells}
    for name in set(only) - systems - tasks:
        hint = did_you_mean(name, systems | tasks)
        raise InputError(f"--only {name}: the spec has no such system or task{hint}")
    systems, tasks = (names.intersection(only) or names for names in (systems, tasks))
    return [cell for cell in cells if cell.system in systems and cell.task in tasks]


def _write(out: Path, name: str, title: str, entries: Sequence[Entry]) -> str:
    table = tables.markdown(title or name, entries)
    replace(out / f"{name}.md", table.encode())
    replace(out / f"{name}.csv", tables.spreadsheet(entries).encode("utf-8-sig"))  # for Excel
    return table
