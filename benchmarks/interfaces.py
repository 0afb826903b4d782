"""Each way to call a model, from training to serving, with default flags, on several corpora."""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import nursery
import server_load
from measuring import Row, in_new_process, run, stopwatch

from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog
from parlai_pmem.dialogs.readers.jsonl import parse_dialogs, to_record

CORPORA = {
    "Small task 5": ("pmem", "personalized_babi:small:5"),
    "Full task 5": ("pmem", "personalized_babi:full:5"),
    "DSTC2": ("pmem", "dialog_babi:Task:6"),
    "The nursery": ("pmem", "response_ranking --dialogs nursery"),
    "Sim-M, tagged": ("ssdmn", "slot_tagging:sim_m"),
}
DIALOGS = 200  # of the test split, whose users talk to the model
CLIENTS, SECONDS = 50, 5


def table(folder: Path) -> Iterator[Row]:
    nursery.write(folder / "nursery", nursery.Size())
    columns = {
        name: _measure(agent, task, folder / f"model{at}")
        for at, (name, (agent, task)) in enumerate(CORPORA.items())
    }
    columns["The nursery"]["`pmem check`, s"] = run("pmem check nursery", folder).seconds
    for heading in {heading: None for column in columns.values() for heading in column}:
        yield {"": heading, **{name: column.get(heading, "") for name, column in columns.items()}}


def _measure(agent: str, task: str, model: Path) -> dict[str, object]:
    folder = model.parent
    training = run(f"parlai train_model -m {agent} -t {task} -mf {model}", folder)
    evaluation = run(f"parlai eval_model -mf {model} -t {task} -dt test -rf report.json", folder)
    report = json.loads((folder / "report.json").read_text())["report"]
    score = next(report[key] for key in ("slot_f1", "exact_accuracy", "accuracy") if key in report)
    records = in_new_process(_test_dialogs, task.replace("--dialogs ", f"--dialogs {folder}/"))
    dialogs = parse_dialogs(records)
    return {
        "`train_model`, s": training.seconds,
        "Its peak, GB": training.gigabytes,
        "Test accuracy, or F1": f"{100 * score:.2f}",
        "`eval_model`, s": evaluation.seconds,
        "Its turns": report["exs"],
        **_interactive(agent, model, dialogs),
        **in_new_process(_from_python, agent, model, records),
        **(_served(model, dialogs) if agent == "pmem" else {}),
    }


def _test_dialogs(task: str) -> list[dict[str, Any]]:
    from parlai_pmem.plugin.teachers.task_corpus import task_corpus

    # As records, since read-only mappings can't be sent to another process.
    return list(map(to_record, task_corpus(task).dialogs("test")[:DIALOGS]))


def _interactive(agent: str, model: Path, dialogs: Sequence[Dialog]) -> Row:
    command = f"parlai interactive -mf {model}"
    if agent == "pmem":
        command += f" --user-profile '{','.join(map('='.join, dialogs[0].profile.items()))}'"
    scripts = [[*server_load.said(dialog), "[DONE]"] for dialog in dialogs]
    lines = [line for script in scripts for line in script]
    first, whole = (run(command, model.parent, "\n".join(each)) for each in (lines[:1], lines))
    turn = (whole.seconds - first.seconds) / (len(lines) - len(scripts))
    return {"`interactive`: first answer, s": first.seconds, "A turn there, ms": 1000 * turn}


def _from_python(agent: str, model: Path, records: Sequence[dict[str, Any]]) -> Row:
    import torch  # noqa: F401  # it isn't ours to speed up

    import parlai_pmem

    dialogs = parse_dialogs(records)
    laps: dict[str, float] = {}
    with stopwatch(laps, "first"):
        if agent == "pmem":
            core = parlai_pmem.Ranker.load(model, device="cpu")
            start, speaker = (lambda dialog: core.start(dialog.profile).send), SYSTEM
        else:
            core = parlai_pmem.Tagger.load(model, device="cpu")
            start, speaker = (lambda _: core.start().tag), USER
        start(dialogs[0])(server_load.said(dialogs[0])[0])
    predicted, live = dialogs[::2], dialogs[1::2]  # so that neither finds its texts cached
    with stopwatch(laps, "all"):
        core.predict(predicted)
    seconds = []
    for dialog in live:
        say = start(dialog)
        for text in server_load.said(dialog):
            began = time.perf_counter()
            say(text)
            seconds.append(time.perf_counter() - began)
    turns = sum(turn.speaker == speaker for dialog in predicted for turn in dialog.turns)
    return {
        "`load` and a first answer, beyond `import torch`, s": laps["first"],
        "A live turn's median, ms": 1000 * median(seconds),
        "`predict`, turns/s": turns / laps["all"],
    }


def _served(model: Path, dialogs: Sequence[Dialog]) -> Row:
    async def ask(port: int) -> None:
        client = await server_load.Client.connect(port)
        await client.talk(dialogs[0], server_load.said(dialogs[0])[:1])

    start = time.perf_counter()
    with server_load.serving([str(model)]) as (_, port):
        asyncio.run(ask(port))
        first = time.perf_counter() - start
        load = asyncio.run(server_load.crowd(port, list(islice(cycle(dialogs), CLIENTS)), SECONDS))
    if load.differing or load.errors:
        raise SystemExit(f"The server failed under load: {load}")
    return {"`pmem serve`: first answer, s": first, f"With {CLIENTS} clients, turns/s": load.rate}
