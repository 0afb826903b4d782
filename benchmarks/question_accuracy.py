"""CLINC150 and BANKING77 from few examples: by `eval_model`'s ranking, and in live conversations.

python benchmarks/question_accuracy.py FOLDER [--split valid] [FLAGS FOR train_model]

FOLDER keeps the models, and one that is there isn't trained again.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

import torch
from measuring import Row, print_table, run

from parlai_pmem import Assistant
from parlai_pmem.dialogs.corpus import Split
from parlai_pmem.dialogs.readers.questions import OUT_OF_SCOPE
from parlai_pmem.plugin.teachers.task_corpus import task_corpus

TASKS = ("clinc150:10", "banking77:10", "clinc150:5", "banking77:5")


def table(folder: Path, tasks: list[str], split: Split, flags: str) -> Iterator[Row]:
    for name in tasks:
        task, model = f"response_ranking:{name}", folder / name.replace(":", "-")
        if not model.exists():
            run(f"parlai train_model -m pmem -t {task} -mf {model} {flags}", folder)
        report = json.loads(Path(f"{model}.trainstats").read_text())[f"final_{split}_report"]
        assistant, right, declined, seconds = Assistant.load(model, device="cpu"), [], [], []
        for dialog in task_corpus(task).dialogs(split):
            (question, label), conversation = (
                (turn.text for turn in dialog.turns),
                assistant.start(),
            )
            start = time.perf_counter()
            answer = conversation.send(question)
            seconds.append(time.perf_counter() - start)
            if label == OUT_OF_SCOPE:
                declined.append(answer.fell_back)
            else:
                right.append(answer.replies[0].text == label)
        yield {
            "Task": name,
            "Accuracy": f"{100 * report['accuracy']:.1f}",
            "Live, right": f"{100 * mean(right):.1f}",
            "Out of scope, declined": f"{100 * mean(declined):.1f}" if declined else "",
            "A live turn, ms": 1000 * median(seconds),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    given, flags = parser.parse_known_args()
    torch.set_num_threads(1)
    given.folder.mkdir(parents=True, exist_ok=True)
    print_table(table(given.folder.resolve(), given.tasks, given.split, " ".join(flags)))
