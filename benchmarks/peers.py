"""Turns a second on small task 5: ours, ParlAI's own rankers, and its bare loop.

Each rate is that of a whole command less its start-up, which is the same command cut to its first
batch. In evaluation, each system ranks all 43,863 candidates.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from measuring import Cost, Row, in_new_process, run

OUR_TASK, STOCK_TASK = "personalized_babi:small:5", "personalized_dialog:SmallTask:5"
TRAINING_BATCH = 64
_STOCK = (
    "--eval-candidates fixed --fixed-candidates-path candidates.txt --dict-tokenizer split "
    "--optimizer adam --lr-scheduler none --repeat-blocking-heuristic false"
)
# A stock ranker spends most of its evaluation on listing all candidates in order. This spares it
# that, but its `rank` and `mrr` are then no longer the true ones, as ours are.
TOP = "--rank-top-k 100"
# The machine drifts. So a command that is over within these seconds runs twice more, in turn with
# its start-up, and the best of each counts.
_SHORT, REPEATS = 30, 2


class System(NamedTuple):
    name: str
    task: str
    flags: str
    steps: int  # to train for
    eval_batch: int
    eval_turns: int  # -1 for the whole test split
    eval_task: str = ""  # if it is another
    top_turns: int = 0  # to evaluate with `TOP` as well


SYSTEMS = (
    System(
        "`memnn`",
        STOCK_TASK,
        f"-m memnn {_STOCK} -lr 0.001 --memsize 250 --candidates fixed "
        "--encode-candidate-vecs false",
        steps=26,
        eval_batch=64,
        eval_turns=256,
        top_turns=1280,
    ),
    System(
        "`transformer/ranker`",  # it learns among a batch's labels, and encodes candidates once
        STOCK_TASK,
        f"-m transformer/ranker {_STOCK} -lr 0.0001 --candidates batch --truncate 256 "
        "--encode-candidate-vecs true --fixed-candidate-vecs reuse",
        steps=11,
        eval_batch=64,
        eval_turns=256,
        top_turns=1280,
    ),
    System("`pmem`", OUR_TASK, "-m pmem", steps=2001, eval_batch=256, eval_turns=-1),
    System(
        "`personalized_memn2n`",  # the slowest of the paper's presets
        OUR_TASK,
        "-o pmem/paper/personalized_memn2n -veps -1",
        steps=401,
        eval_batch=256,
        eval_turns=-1,
    ),
    System(
        "The bare loop",
        OUR_TASK,
        "-m bare_agent:BareAgent",
        steps=10_001,
        eval_batch=256,
        eval_turns=-1,
        eval_task="personalized_babi:full:5",  # the small split would be over too soon to time
    ),
)


class Speed(NamedTuple):
    rate: float
    start_up: float
    gigabytes: float


def table(folder: Path) -> Iterator[Row]:
    (folder / "candidates.txt").write_text("\n".join(in_new_process(_candidates)))
    training, evaluation = {}, {}
    for number, system in enumerate(SYSTEMS):
        model = folder / f"peer{number}"
        training[system.name] = _speed(partial(_train, system, model), system.steps)
        evaluate = partial(_evaluate, system, model)
        evaluation[system.name] = _speed(evaluate, system.eval_turns)
        if system.top_turns:
            shortened = _speed(partial(evaluate, flags=TOP), system.top_turns)
            evaluation[f"{system.name} `{TOP}`"] = shortened
    for command, speeds in {"train_model": training, "eval_model": evaluation}.items():
        ours, bare = speeds["`pmem`"].rate, speeds["The bare loop"].rate
        for name, (rate, start_up, gigabytes) in speeds.items():
            yield {
                "Command": f"`{command}`",
                "System": name,
                "Turns/s": rate,
                "`pmem` is this many times as fast": ours / rate,
                "% of the bare loop": 100 * rate / bare,
                "Start-up, s": start_up,
                "Peak GB": gigabytes,
            }


def _train(system: System, model: Path, steps: int) -> tuple[int, Cost]:
    for file in model.parent.glob(f"{model.name}*"):
        file.unlink()
    command = (
        f"parlai train_model -t {system.task} {system.flags} -mf {model} -tstep {steps} "
        f"-bs {TRAINING_BATCH} --eval-batchsize 1 -vme 1 --short-final-eval true"
    )
    return steps * TRAINING_BATCH, run(command, model.parent)


def _evaluate(system: System, model: Path, turns: int, flags: str = "") -> tuple[int, Cost]:
    agent = f"-mf {model}" if model.exists() else system.flags
    command = f"parlai eval_model {agent} {flags} -t {system.eval_task or system.task} -dt test"
    cost = run(f"{command} -bs {system.eval_batch} -ne {turns} -rf report.json", model.parent)
    return json.loads((model.parent / "report.json").read_text())["report"]["exs"], cost


def _speed(command: Callable[[int], tuple[int, Cost]], amount: int) -> Speed:
    firsts, wholes = [command(1)], [command(amount)]
    for _ in range(REPEATS if wholes[0][1].seconds < _SHORT else 0):
        firsts.append(command(1))
        wholes.append(command(amount))
    (first_turns, start_up), (turns, whole) = min(firsts), min(wholes)
    rate = (turns - first_turns) / (whole.seconds - start_up.seconds)
    return Speed(rate, start_up.seconds, whole.gigabytes)


def _candidates() -> tuple[str, ...]:
    from parlai.core.params import ParlaiParser

    from parlai_pmem.plugin.teachers.personalized_babi import kb_and_candidates

    return kb_and_candidates(ParlaiParser().parse_args([])["datapath"])[1]
