"""Turns a second of `-m pmem`, its paper's preset and stock `memnn`, on small task 5, in one run.

Each figure is a whole `parlai` command less its start-up, which is the same command cut to its
first batch. All rank all 43,863 candidates. Run it on an idle machine:

    python benchmarks/ranker_speed.py
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from parlai.core.params import ParlaiParser

from parlai_pmem.plugin.personalized_babi import kb_and_candidates

PARLAI = Path(sys.executable).with_name("parlai")
TASK = "personalized_babi:small:5"
TRAINING_BATCH = 64


class System(NamedTuple):
    name: str
    task: str
    flags: str
    steps: int  # to train for
    eval_batch: int
    eval_turns: int


SYSTEMS = (
    System(
        "memnn",
        "personalized_dialog:SmallTask:5",
        "-m memnn --memsize 250 --candidates fixed --eval-candidates fixed --fixed-candidates-path "
        "candidates.txt --encode-candidate-vecs false --dict-tokenizer split --optimizer adam "
        "-lr 0.001 --lr-scheduler none --repeat-blocking-heuristic false",
        steps=31,
        eval_batch=64,
        eval_turns=384,
    ),
    System("pmem", TASK, "-m pmem", steps=2001, eval_batch=256, eval_turns=-1),
    System(
        "personalized_memn2n",  # the slowest of the presets
        TASK,
        "-o pmem/paper/personalized_memn2n -veps -1",
        steps=1001,
        eval_batch=256,
        eval_turns=16384,
    ),
)


def timed(folder: Path, command: str) -> float:
    start = time.perf_counter()
    subprocess.run([PARLAI, *command.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def train(system: System, folder: Path, steps: int) -> tuple[int, float]:
    command = (
        f"train_model -t {system.task} {system.flags} -mf {system.name}{steps} "
        f"-bs {TRAINING_BATCH} -tstep {steps} --eval-batchsize 1 -vme 1 --short-final-eval true"
    )
    return steps * TRAINING_BATCH, timed(folder, command)


def evaluate(system: System, folder: Path, turns: int) -> tuple[int, float]:
    command = (
        f"eval_model -mf {system.name}{system.steps} -t {system.task} -dt test "
        f"-bs {system.eval_batch} -ne {turns} --report-filename report.json"
    )
    seconds = timed(folder, command)
    return json.loads((folder / "report.json").read_text())["report"]["exs"], seconds


def rate(start_up: Sequence[float], whole: Sequence[float]) -> float:
    return (whole[0] - start_up[0]) / (whole[1] - start_up[1])


def fastest(runs: Sequence[tuple[int, float]]) -> tuple[int, float]:
    return min(runs, key=lambda run: run[1])


def main() -> None:
    _, candidates = kb_and_candidates(ParlaiParser().parse_args([])["datapath"])
    rates = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "candidates.txt").write_text("\n".join(candidates))
        print("| System | Training, turns/s | Start-up, s | Evaluation, turns/s | Start-up, s |")
        print("|---|---|---|---|---|")
        for system in SYSTEMS:
            first_step, training = train(system, folder, 1), train(system, folder, system.steps)
            # Our evaluation is shorter than the start-up's jitter, so take the best of a few.
            repeats = range(1 if system.eval_turns > 0 else 3)
            first_batch = fastest([evaluate(system, folder, 1) for _ in repeats])
            evaluation = fastest([evaluate(system, folder, system.eval_turns) for _ in repeats])
            trains, evaluates = rate(first_step, training), rate(first_batch, evaluation)
            rates[system.name] = trains, evaluates
            print(
                f"| {system.name} | {trains:,.0f} | {first_step[1]:.1f} "
                f"| {evaluates:,.1f} | {first_batch[1]:.1f} |",
                flush=True,
            )
    for name in list(rates)[1:]:
        training, evaluation = (a / b for a, b in zip(rates[name], rates["memnn"], strict=True))
        print(f"| {name} / memnn | {training:,.0f} times | | {evaluation:,.0f} times | |")


if __name__ == "__main__":
    main()
