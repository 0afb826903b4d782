"""Trains `-m pmem` with default flags on each corpus, and prints its test figures as a table.

    python benchmarks/ranker_accuracy.py FOLDER [NAME ...]

FOLDER keeps the models and results, and a corpus that has a result there isn't run again.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

PARLAI = Path(sys.executable).with_name("parlai")
DOMAINS = Path(__file__).resolve().parents[1] / "tests" / "domains.py"

GENERATED = [f"{name}-{size}" for name in ("films", "coaches") for size in (2000, 200)]
TASKS = {
    **{f"small-{number}": f"personalized_babi:small:{number}" for number in range(1, 6)},
    "full-5": "personalized_babi:full:5",
    "dstc2": "dialog_babi:Task:6",
    "demo": "response_ranking:demo",
    **{name: f"response_ranking --dialogs {name}.dialogs" for name in GENERATED},
}


def parlai(folder: Path, command: str) -> tuple[float, float]:
    """The command's CPU seconds, and its peak memory in GB."""
    process = subprocess.Popen([PARLAI, *command.split()], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"parlai {command}: failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def measure(folder: Path, name: str) -> dict[str, float]:
    task = TASKS[name]
    if name in GENERATED:
        arguments = [*name.split("-"), folder / f"{name}.dialogs"]
        subprocess.run([sys.executable, DOMAINS, *arguments], check=True)
    (folder / name).unlink(missing_ok=True)  # or an interrupted run would be resumed, and mistimed
    seconds, memory = parlai(folder, f"train_model -m pmem -t {task} -mf {name}")
    result = json.loads((folder / f"{name}.trainstats").read_text())["final_test_report"]
    if task.startswith("personalized_babi"):
        parlai(folder, f"eval_model -mf {name} -t {task} -dt test --oov true -rf oov.json")
        result["oov"] = json.loads((folder / "oov.json").read_text())["report"]["accuracy"]
    result["accuracy"] = result.get("exact_accuracy", result["accuracy"])
    return {**result, "seconds": seconds, "memory": memory}


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    print("| Corpus | Accuracy | OOV | Entity turns | Whole dialogs | CPU seconds | Peak GB |")
    print("|---" * 7 + "|")
    for name in names:
        path = folder / f"{name}.json"
        if not path.exists():
            path.write_text(json.dumps(measure(folder, name)))
        result = json.loads(path.read_text())
        keys = ("accuracy", "oov", "entity_accuracy", "dialog_accuracy")
        shares = " | ".join(f"{100 * result[key]:.2f}" if key in result else "" for key in keys)
        print(
            f"| {name} | {shares} | {result['seconds']:.0f} | {result['memory']:.1f} |", flush=True
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(TASKS))
