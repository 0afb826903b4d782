"""Runs cells side by side, each training in a fresh process."""

import multiprocessing
import os
import time
from collections import defaultdict, deque
from collections.abc import Generator, Sequence
from importlib import import_module
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, NamedTuple

from parlai_pmem.leaderboard.cells import Cell

_WORKER = "parlai_pmem.plugin.cell"  # named, not imported: only the workers need ParlAI


class Outcome(NamedTuple):
    cell: Cell
    failure: str  # "" if it is done
    seconds_left: float  # an estimate, for the whole grid


def run_cells(
    cells: Sequence[Cell], jobs: int, gpus: Sequence[str]
) -> Generator[Outcome, None, None]:
    """Each cell as it ends. Closing the iterator stops those that are running."""
    by_training: dict[Path, list[Cell]] = defaultdict(list)
    for cell in cells:
        by_training[cell.folder].append(cell)
    waiting = deque(by_training.values())
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    context: Any = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    if can_fork:
        context.set_forkserver_preload([_WORKER])  # so torch is imported once, not for each cell
    threads = max(1, (os.cpu_count() or 1) // jobs) if jobs > 1 else 0
    free = [gpus[slot % len(gpus)] if gpus else None for slot in range(jobs)]
    running: dict[int, tuple[Any, list[Cell], str | None, float]] = {}
    durations = []
    try:
        while waiting or running:
            while waiting and free:
                job, gpu = waiting.popleft(), free.pop()
                process = context.Process(target=_work, args=(job, threads, gpu))
                process.start()
                running[process.sentinel] = process, job, gpu, time.monotonic()
            ended: Any = wait(list(running))[0]
            process, job, gpu, start = running.pop(ended)
            process.join()
            free.append(gpu)
            durations.append(time.monotonic() - start)
            rounds = (len(waiting) + len(running) / 2) / jobs
            for cell in job:
                failure = "" if cell.report.exists() else _cause(cell, process.exitcode)
                yield Outcome(cell, failure, rounds * sum(durations) / len(durations))
    finally:
        for process, *_ in running.values():
            process.kill()


def _work(cells: Sequence[Cell], threads: int, gpu: str | None) -> None:
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    import_module(_WORKER).run(cells, threads)


def _cause(cell: Cell, status: int) -> str:
    if status < 0:
        return f"killed by signal {-status}"
    if cell.failure.exists():
        return cell.failure.read_text(encoding="utf-8")
    return f"ended with status {status}"
