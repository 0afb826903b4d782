"""Turns a second on small task 5: ours, ParlAI's own rankers, and its bare loop.

Each rate is that of a whole command less its start-up, which is the same command cut to its first
batch. In evaluation, each system ranks all 43,863 candidates.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from measuring import Cost, Row, in_new_process, run

OUR_TASK, STOCK_TASK = "personalized_babi:small:5", "personalized_dialog:SmallTask:5"
TRAINING_BATCH = 64
_STOCK = (
    "--eval-candidates fixed --fixed-candidates-path candidates.txt --dict-tokenizer split "
    "--optimizer adam --lr-scheduler none --repeat-blocking-heuristic false"
)
# A command that is over within these seconds is repeated, and so is its start-up. The best counts.
_SHORT, REPEATS = 10, 2


class System(NamedTuple):
    name: str
    task: str
    flags: str
    steps: int  # to train for
    eval_batch: int
    eval_turns: int  # -1 for the whole test split
    eval_task: str = ""  # if it is another


SYSTEMS = (
    System(
        "`memnn`",
        STOCK_TASK,
        f"-m memnn {_STOCK} -lr 0.001 --memsize 250 --candidates fixed "
        "--encode-candidate-vecs false",
        steps=31,
        eval_batch=64,
        eval_turns=320,
    ),
    System(
        "`transformer/ranker`",  # it learns among a batch's labels, and encodes candidates once
        STOCK_TASK,
        f"-m transformer/ranker {_STOCK} -lr 0.0001 --candidates batch --truncate 256 "
        "--encode-candidate-vecs true --fixed-candidate-vecs reuse",
        steps=11,
        eval_batch=64,
        eval_turns=1280,
    ),
    System("`pmem`", OUR_TASK, "-m pmem", steps=3001, eval_batch=256, eval_turns=-1),
    System(
        "`personalized_memn2n`",  # the slowest of the paper's presets
        OUR_TASK,
        "-o pmem/paper/personalized_memn2n -veps -1",
        steps=601,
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
    speeds = {each.name: _measure(each, folder / f"peer{at}") for at, each in enumerate(SYSTEMS)}
    memnn, transformer, *_, bare = speeds.values()
    for at, command in enumerate(("train_model", "eval_model")):
        for name, both in speeds.items():
            rate, start_up, gigabytes = both[at]
            yield {
                "Command": f"`{command}`",
                "System": name,
                "Turns/s": rate,
                "Times `memnn`": rate / memnn[at].rate,
                "Times `transformer/ranker`": rate / transformer[at].rate,
                "% of the bare loop": 100 * rate / bare[at].rate,
                "Start-up, s": start_up,
                "Peak GB": gigabytes,
            }


def _measure(system: System, model: Path) -> tuple[Speed, Speed]:
    folder = model.parent

    def train(steps: int) -> tuple[int, Cost]:
        for file in folder.glob(f"{model.name}*"):
            file.unlink()
        command = (
            f"parlai train_model -t {system.task} {system.flags} -mf {model} -tstep {steps} "
            f"-bs {TRAINING_BATCH} --eval-batchsize 1 -vme 1 --short-final-eval true"
        )
        return steps * TRAINING_BATCH, run(command, folder)

    def evaluate(turns: int) -> tuple[int, Cost]:
        agent = f"-mf {model}" if model.exists() else system.flags
        command = f"parlai eval_model {agent} -t {system.eval_task or system.task} -dt test"
        cost = run(f"{command} -bs {system.eval_batch} -ne {turns} -rf report.json", folder)
        return json.loads((folder / "report.json").read_text())["report"]["exs"], cost

    return _speed(train, system.steps), _speed(evaluate, system.eval_turns)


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

    from parlai_pmem.plugin.personalized_babi import kb_and_candidates

    return kb_and_candidates(ParlaiParser().parse_args([])["datapath"])[1]
