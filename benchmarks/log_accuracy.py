"""What `-m pmem` learns from logs without labels.

    python benchmarks/log_accuracy.py FOLDER [TASKS]

A task is a service of SGD, a task of STAR, `cafes` or `scale`. FOLDER keeps the models, and one
that is there isn't trained again.
"""

import json
import sys
from pathlib import Path

from measuring import Row, print_table, run

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import cafes

from parlai_pmem import Assistant
from parlai_pmem.dialogs.readers.star import TASKS as STAR

SMALL = ("Buses_1", "Calendar_1", "Hotels_1", "Hotels_3", "Services_2", "Services_3")
LABELLED_TOO = ("Restaurants_1", "Events_2", "Homes_1", "Services_1", "Buses_2")
METRICS = ("move_accuracy", "call_accuracy", "fact_accuracy", "rash_calls", "judge_accuracy")
SIZES = (2_000, 20_000)


def on_task(folder: Path, name: str) -> Row:
    task = f"response_ranking:{'star' if name in STAR else 'sgd_logs'}:{name}"
    if not (stats := folder / f"{name}.trainstats").exists():
        run(f"parlai train_model -m pmem -t {task} -mf {name}", folder)
    report = json.loads(stats.read_text())["final_test_report"]
    return {
        "Task": name,
        **{f"`{key}`": f"{100 * report[key]:.1f}" if key in report else "" for key in METRICS},
        "Replies": len(Assistant.load(folder / name).ranker.domain.replies),
    }


def on_cafes(folder: Path) -> Row:
    if not (model := folder / "cafes" / "model").exists():
        cafes.write(model.parent)
        run("parlai train_model -m pmem -t response_ranking --dialogs . -mf model", model.parent)
    assistant = Assistant.load(model)
    searches = [(assistant.start().send(text), wish) for wish, text in cafes.searches()]
    details = [(_text(assistant.start().send(text)), *rest) for text, *rest in cafes.details()]
    return {
        "Searches": len(searches),
        "Declined": sum(answer.fell_back for answer, _ in searches),
        "False statements": sum(not cafes.is_true(_text(a), wish) for a, wish in searches),
        "Details": len(details),
        "Right": sum(cafe[column] in text for text, column, cafe in details),
        "Another's": sum(
            other[column] in text and other[column] not in cafe[column]
            for text, column, cafe in details
            for other in cafes.CAFES
        ),
    }


def at_scale(folder: Path, size: int) -> Row:
    logs = cafes.write(folder / f"cafes{size}", size)
    draft = run("pmem draft .", logs)
    training = run("parlai train_model -m pmem -t response_ranking --dialogs . -mf model", logs)
    return {
        "Dialogs": size,
        "Drafting, s": draft.seconds,
        "Training, s": training.seconds,
        "Peak GB": max(draft.gigabytes, training.gigabytes),
    }


def _text(answer) -> str:
    return " ".join(reply.text for reply in answer.replies)


if __name__ == "__main__":
    (folder := Path(sys.argv[1]).resolve()).mkdir(parents=True, exist_ok=True)
    names = sys.argv[2:] or [*SMALL, *LABELLED_TOO, *STAR, "cafes", "scale"]
    if tasks := [name for name in names if name not in ("cafes", "scale")]:
        print_table(on_task(folder, name) for name in tasks)
    if "cafes" in names:
        print_table([on_cafes(folder)])
    if "scale" in names:
        print_table(at_scale(folder, size) for size in SIZES)
