"""A leaderboard's worker process: one `train_model`, and the `eval_model`s of its result."""

import json
import multiprocessing
import os
import shlex
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from multiprocessing.connection import wait
from typing import Any, NoReturn

import torch
from filelock import FileLock
from parlai.core.metrics import dict_report
from parlai.core.opt import Opt
from parlai.core.script import ParlaiScript
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel

from parlai_pmem import files
from parlai_pmem.errors import InputError
from parlai_pmem.leaderboard.cells import Cell
from parlai_pmem.model import seed_everything


def run(cells: Sequence[Cell], threads: int) -> None:
    """The cells share their training. A failure is left in a file, for the grid to report."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if threads and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(threads)
    first = cells[0]
    first.folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{first.folder}.lock"):  # another leaderboard may be at the same cell
        if first.train and not first.training.exists():
            # ParlAI would resume what a kill left, and reach another model in another time.
            shutil.rmtree(first.folder, ignore_errors=True)
        first.folder.mkdir(exist_ok=True)
        with first.log.open("a") as log:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log.fileno(), stream.fileno())
        failure = ""
        for cell in cells:
            cell.failure.unlink(missing_ok=True)
            if cell is first or not first.train or first.training.exists():
                failure = _attempt(cell)
            if failure:
                cell.failure.write_text(failure, encoding="utf-8")


def _attempt(cell: Cell) -> str:
    try:
        if cell.train and not cell.training.exists():
            files.replace(cell.training, json.dumps(_train(cell)).encode())
        if not cell.report.exists():
            files.replace(cell.report, json.dumps(_evaluate(cell)).encode())
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        cause = next(iter(str(error).strip().splitlines()), "").removeprefix("error: ")
        is_ours = isinstance(error, InputError | SystemExit)
        return cause if is_ours else f"{type(error).__name__}: {cause}"
    return ""


def _train(cell: Cell) -> dict[str, float]:
    seed_everything(cell.seed or 0)  # ParlAI seeds only after a stock agent's weights are drawn
    start = time.perf_counter()
    opt = _parse(TrainModel, [*cell.train, "-mf", str(cell.model)])
    if "refit" in opt:  # the saved model is scored, so it mustn't learn from held-out dialogs
        opt["refit"] = opt["override"]["refit"] = False
    script = TrainModel(opt)
    script.run()
    if not cell.model.exists():
        raise InputError("training saved no model; if the agent doesn't learn, give only `eval`")
    return {"seconds": time.perf_counter() - start, "turns": script.train_loop._total_exs}


def _evaluate(cell: Cell) -> dict[str, Any]:
    start = time.perf_counter()
    model = ["-mf", str(cell.model)] if cell.train else []
    report = EvalModel(_parse(EvalModel, [*model, *cell.eval])).run()
    return {
        "report": dict_report(report),
        "seconds": time.perf_counter() - start,
        "training": json.loads(cell.training.read_bytes()) if cell.train else None,
    }


def _parse(script: type[ParlaiScript], arguments: list[str]) -> Opt:
    def refuse(message: str) -> NoReturn:
        raise InputError(message)

    print("$ parlai", script.__module__.rpartition(".")[2], shlex.join(arguments), flush=True)
    parser = script.setup_args()
    parser.error = refuse  # or it prints all of its options, and exits without the message
    return parser.parse_args(arguments)


def _end_with_parent() -> None:
    """After a kill, nothing trains on unseen."""
    parent = multiprocessing.parent_process()
    assert parent
    wait([parent.sentinel])
    os._exit(1)
