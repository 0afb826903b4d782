"""This machine's GPU beside one thread of its CPU: their answers, and their speed.

python benchmarks/gpu.py [TABLE ...]
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from measuring import Row, in_new_process, print_table, run

SYSTEMS = {
    "`-m pmem`, small task 5": ("-m pmem", "personalized_babi:small:5", 500),
    "`-m pmem`, Restaurants_1": ("-m pmem", "response_ranking:sgd:Restaurants_1", 500),
    "`personalized_memn2n`, small task 5": (
        "-o pmem/paper/personalized_memn2n -veps -1",
        "personalized_babi:small:5",
        300,
    ),
    "`-m ssdmn`, Sim-M": ("-m ssdmn", "slot_tagging:sim_m", 100),
}
SHIPPED = {
    "zoo:pmem/demo/model": "response_ranking:demo",
    "zoo:ssdmn/demo/model": "slot_tagging:demo",
}
DEVICES = {"cuda": "", "cpu": "--no-cuda"}
DIALOGS = 100  # of the test split


def systems(folder: Path) -> Iterator[Row]:
    """Training is a whole command of a fixed number of steps, so both devices do the same work."""
    for number, (name, (agent, task, steps)) in enumerate(SYSTEMS.items()):
        for device, flag in DEVICES.items():
            model = folder / f"{device}{number}"
            command = f"parlai train_model {agent} -t {task} -mf {model} -tstep {steps} {flag}"
            cost = run(f"{command} -vme 2000 --short-final-eval true", folder)
            report = json.loads(Path(f"{model}.trainstats").read_text())["final_valid_report"]
            yield {
                "System": name,
                "Device": device,
                "`train_model`, s": cost.seconds,
                "Validation score": 100 * report.get("slot_f1", report.get("action_accuracy")),
                **in_new_process(_speed, model, task, device),
            }


def _load(model: str | Path, task: str, device: str) -> tuple[Any, Any]:
    """The model, and the task's test dialogs."""
    from parlai_pmem import Ranker, Tagger
    from parlai_pmem.plugin.teachers.task_corpus import task_corpus

    kind = Tagger if task.startswith("slot_tagging") else Ranker
    return kind.load(model, device=device), task_corpus(task).dialogs("test")


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _speed(model: Path, task: str, device: str) -> Row:
    core, dialogs = _load(model, task, device)
    dialogs = dialogs[:DIALOGS]

    def seconds(batch: list) -> float:
        return _seconds(partial(core.predict, batch))  # which waits for the GPU's answers

    turns = sum(map(len, core.predict(dialogs)))
    return {
        "`predict`, turns/s": turns / median(seconds(dialogs) for _ in range(3)),
        "One exchange, ms": 1000 * median(seconds([dialog.prefix(2)]) for dialog in dialogs),
    }


def _agreement(model: str | Path, task: str) -> Row:
    def answers(device: str) -> list[dict[object, float]]:
        """For each turn, its reply or its spans, with their probabilities."""
        core, dialogs = _load(model, task, device)
        return [
            {each.span: each.probability for each in turn}
            if isinstance(turn, list)
            else {turn.label: turn.probability}
            for turns in core.predict(dialogs)
            for turn in turns
        ]

    pairs = list(zip(*map(answers, DEVICES), strict=True))
    gaps = [abs(one[key] - other[key]) for one, other in pairs for key in one.keys() & other.keys()]
    return {
        "Test turns": len(pairs),
        "Answers that differ": sum(one.keys() != other.keys() for one, other in pairs),
        "Largest gap in a probability": f"{max(gaps):.1g}",
    }


def agreement(_: Path) -> Iterator[Row]:
    for model, task in SHIPPED.items():
        yield {"Model": f"`{model}`", **in_new_process(_agreement, model, task)}


TABLES: dict[str, Callable[[Path], Iterable[Row]]] = {"agreement": agreement, "systems": systems}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"Of {', '.join(TABLES)}.")
    names = parser.parse_args().tables or list(TABLES)
    if unknown := set(names) - TABLES.keys():
        parser.error(f"no such table: {', '.join(unknown)}")
    if not (card := in_new_process(_card)):
        parser.error("torch finds no GPU")
    os.environ["OMP_NUM_THREADS"] = "1"
    with TemporaryDirectory() as folder:
        for name in names:
            print(f"\n## {name}, on {card}\n", flush=True)
            print_table(TABLES[name](Path(folder)))


def _card() -> str:
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else ""


if __name__ == "__main__":
    main()
