"""Trains `-m pmem` with default flags on each corpus, and prints its test figures as a table.

    python benchmarks/ranker_accuracy.py FOLDER [NAME ...]

FOLDER keeps the models and results, and a corpus that has a result there isn't run again.
"""

import json
import subprocess
import sys
from pathlib import Path

from measuring import Row, print_table, run

DOMAINS = Path(__file__).resolve().parents[1] / "tests" / "domains.py"

GENERATED = [f"{name}-{size}" for name in ("films", "coaches") for size in (2000, 200)]
TASKS = {
    **{f"small-{number}": f"personalized_babi:small:{number}" for number in range(1, 6)},
    "full-5": "personalized_babi:full:5",
    "dstc2": "dialog_babi:Task:6",
    "demo": "response_ranking:demo",
    **{name: f"response_ranking --dialogs {name}.dialogs" for name in GENERATED},
}
SHARES = {
    "accuracy": "Accuracy",
    "oov": "OOV",
    "entity_accuracy": "Entity turns",
    "dialog_accuracy": "Whole dialogs",
}


def measure(folder: Path, name: str) -> dict[str, float]:
    task = TASKS[name]
    if name in GENERATED:
        arguments = [*name.split("-"), folder / f"{name}.dialogs"]
        subprocess.run([sys.executable, DOMAINS, *arguments], check=True)
    (folder / name).unlink(missing_ok=True)  # a resumed run would end at other weights
    cost = run(f"parlai train_model -m pmem -t {task} -mf {name}", folder)
    result = json.loads((folder / f"{name}.trainstats").read_text())["final_test_report"]
    if task.startswith("personalized_babi"):
        run(f"parlai eval_model -mf {name} -t {task} -dt test --oov true -rf oov.json", folder)
        result["oov"] = json.loads((folder / "oov.json").read_text())["report"]["accuracy"]
    result["accuracy"] = result.get("exact_accuracy", result["accuracy"])
    return {**result, **cost._asdict()}


def row(folder: Path, name: str) -> Row:
    path = folder / f"{name}.json"
    if not path.exists():
        path.write_text(json.dumps(measure(folder, name)))
    result = json.loads(path.read_text())
    shares = {h: f"{100 * result[key]:.2f}" if key in result else "" for key, h in SHARES.items()}
    return {"Corpus": name, **shares}


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    print_table(row(folder.resolve(), name) for name in names)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(TASKS))
