"""Trains `-m pmem` with default flags on logs with tool calls, and prints two tables.

    python benchmarks/tool_accuracy.py FOLDER [NAME ...]

FOLDER keeps the models and results, and a corpus that has a result there isn't run again.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from measuring import Row, in_new_process, print_table, run

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import tool_domains

SERVICES = ("Restaurants_1", "Events_2", "Homes_1", "Services_1", "Buses_2")
METRICS = ("call_accuracy", "move_accuracy", "rash_calls")
LOGS, CONVERSATIONS = 300, 500


def on_service(folder: Path, name: str) -> Row:
    cost = run(f"parlai train_model -m pmem -t response_ranking:sgd:{name} -mf {name}", folder)
    stats = json.loads((folder / f"{name}.trainstats").read_text())
    return {
        **{f"`{key}`": 100 * stats["final_test_report"][key] for key in METRICS},
        "On validation, `call_accuracy`": 100 * stats["final_valid_report"]["call_accuracy"],
        "Training, s": cost.seconds,
        "Peak GB": cost.gigabytes,
    }


def on_new_domain(folder: Path, name: str) -> Row:
    logs = tool_domains.write(name, LOGS, folder / f"{name}.logs")
    cost = run(
        f"parlai train_model -m pmem -t response_ranking --dialogs {logs} -mf {name}", folder
    )
    outcomes = in_new_process(_converse, folder / name)
    return {
        "Conversations": len(outcomes),
        "All calls and figures right": 100.0 * mean(each.is_right for each in outcomes),
        "Wrong purchases": sum(each.bought_wrongly for each in outcomes),
        "Training, s": cost.seconds,
        "Peak GB": cost.gigabytes,
    }


def _converse(model: Path) -> list[tool_domains.Outcome]:
    from parlai_pmem import Assistant, Ranker

    ranker = Ranker.load(model)
    return [
        tool_domains.converse(model.name, f"test {n}", lambda tools: Assistant(ranker, tools=tools))
        for n in range(CONVERSATIONS)
    ]


def row(measure: Callable[[Path, str], Row], folder: Path, name: str) -> Row:
    path = folder / f"{name}.json"
    if not path.exists():
        (folder / name).unlink(missing_ok=True)  # a resumed run would end at other weights
        path.write_text(json.dumps(measure(folder, name)))
    return {"Corpus": name, **json.loads(path.read_text())}


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for measure, known in ((on_service, SERVICES), (on_new_domain, tool_domains.DOMAINS)):
        print_table(row(measure, folder, name) for name in known if name in names or not names)
        print()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
