"""Each system on this machine's GPU and on its CPU, side by side.

    python benchmarks/gpu.py FOLDER

Training is a whole command of a fixed number of steps, so both devices do the same work.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from measuring import Row, in_new_process, print_table, run

SYSTEMS = {
    "`-m pmem`, small task 5": ("-m pmem", "personalized_babi:small:5", 500),
    "`-m pmem`, Restaurants_1": ("-m pmem", "response_ranking:sgd:Restaurants_1", 500),
    "`personalized_memn2n`": (
        "-o pmem/paper/personalized_memn2n -veps -1",
        "personalized_babi:small:5",
        300,
    ),
    "`-m ssdmn`, Sim-M": ("-m ssdmn", "slot_tagging:sim_m", 100),
}
DEVICES = {"cuda": "", "cpu": "--no-cuda"}
DIALOGS = 100  # of the test split


def table(folder: Path) -> Iterator[Row]:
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
                **in_new_process(_from_python, model, task, device),
            }


def _from_python(model: Path, task: str, device: str) -> Row:
    import torch

    from parlai_pmem import Ranker, Tagger
    from parlai_pmem.dialogs.events import SYSTEM, USER
    from parlai_pmem.plugin.teachers.task_corpus import task_corpus

    torch.set_num_threads(1)
    kind, speaker = (Tagger, USER) if task.startswith("slot_tagging") else (Ranker, SYSTEM)
    core, dialogs = kind.load(model, device=device), task_corpus(task).dialogs("test")[:DIALOGS]

    def seconds(batch: list) -> float:
        start = time.perf_counter()
        core.predict(batch)  # which reads its answers back, and so waits for the GPU
        return time.perf_counter() - start

    seconds(dialogs)
    turns = sum(turn.speaker == speaker for dialog in dialogs for turn in dialog.turns)
    return {
        "`predict`, turns/s": turns / median(seconds(dialogs) for _ in range(3)),
        "One exchange, ms": 1000 * median(seconds([dialog.prefix(2)]) for dialog in dialogs),
    }


if __name__ == "__main__":
    (folder := Path(sys.argv[1]).resolve()).mkdir(parents=True)
    print_table(table(folder))
