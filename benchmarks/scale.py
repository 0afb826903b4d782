"""How costs grow with each dimension of the data, on the generated nursery."""

import random
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import nursery
from measuring import Row, in_new_process, peak_gigabytes, run, stopwatch
from nursery import Size

USUAL = Size()
LONG = Size(dialogs=8, questions=490)  # about four times the memory's 250 utterances
GROWTHS = {
    "Dialogs": (USUAL, USUAL._replace(dialogs=10_000)),
    "Turns per dialog": (USUAL, USUAL._replace(questions=85)),
    "Turns, past the memory": (LONG, LONG._replace(questions=4950)),
    "Templates": (USUAL, USUAL._replace(templates=500)),
    "Profile values": (USUAL, USUAL._replace(profile_values=100)),
    "Items": (USUAL, USUAL._replace(items=10_000)),
}
CATALOGS = (
    USUAL,
    USUAL._replace(items=100_000),
    USUAL._replace(items=1_000_000),
    USUAL._replace(items=100_000, results=1000),
)
LIVE_TURNS = 1000


def growth(folder: Path) -> Iterator[Row]:
    """Each step's seconds at the larger size, and how many times those at the smaller one."""
    measured: dict[Size, dict[str, float]] = {}
    for name, sizes in {"(The usual size)": (USUAL, USUAL), **GROWTHS}.items():
        for size in sizes:
            if size not in measured:
                measured[size] = in_new_process(_one_epoch, _written(folder, size))
        small, large = map(measured.__getitem__, sizes)
        costs = {step: f"{cost:.2f} ({cost / small[step]:.1f})" for step, cost in large.items()}
        yield {"Ten times the": name, **costs}


def catalogs(folder: Path) -> Iterator[Row]:
    """One model, trained with a thousand items, and given larger knowledge bases."""
    dialogs = _written(folder, USUAL)
    run(f"parlai train_model -m pmem -t response_ranking --dialogs {dialogs} -mf shop", folder)
    for size in CATALOGS:
        costs = in_new_process(_converse, folder / "shop", _written(folder, size), size)
        yield {"Items": size.items, "Results of a look-up": size.results, **costs}


def _written(folder: Path, size: Size) -> Path:
    place = folder / "-".join(map(str, ["nursery", *size]))
    return place if place.exists() else nursery.write(place, size)


def _one_epoch(dialogs: Path) -> dict[str, float]:
    import torch._dynamo  # noqa: F401  # an optimizer's first use would import it
    from parlai.scripts.eval_model import EvalModel
    from parlai.scripts.train_model import TrainLoop, setup_args

    from parlai_pmem.commands import check
    from parlai_pmem.config import MIN_DIALOGS
    from parlai_pmem.plugin.teachers.teacher import folder_corpus

    flags = f"-t response_ranking --dialogs {dialogs} -mf {dialogs}/model"
    opt = setup_args().parse_args(f"-m pmem {flags} -eps 1 -vme 1 --short-final-eval true".split())
    laps: dict[str, float] = {}
    with stopwatch(laps, "Reading, s"):
        folder_corpus(opt)
    with stopwatch(laps, "Set-up, s"):
        loop = TrainLoop(opt)
    with stopwatch(laps, "An epoch, s"):
        loop.train()
    with stopwatch(laps, "Evaluation, s"):
        EvalModel.main(*flags.split(), "-dt", "train:evalmode")
    with stopwatch(laps, "`pmem check`, s"):
        check.run(dialogs, MIN_DIALOGS)
    return {**laps, "Peak GB": peak_gigabytes()}


def _converse(model: Path, folder: Path, size: Size) -> Row:
    """The users of new dialogs say their turns, with and without typos in three words of ten."""
    from parlai_pmem import Ranker
    from parlai_pmem.simulation.typos import with_typos

    laps: dict[str, float] = {}
    with stopwatch(laps, "Load and first reply, s"):
        ranker = Ranker.load(model, kb=folder / "kb.csv", device="cpu")
        ranker.start().send("Got any fern?")
    rng = random.Random(0)

    def milliseconds(typos: float) -> list[float]:
        seconds: list[float] = []
        while len(seconds) < LIVE_TURNS:
            dialog = nursery.dialog(rng, size)
            chat = ranker.start(dialog["profile"])
            for turn in (each for each in dialog["turns"] if each["speaker"] == "user"):
                text, start = with_typos(turn["text"], typos, rng), time.perf_counter()
                chat.send(text)
                seconds.append(time.perf_counter() - start)
        return [1000 * each for each in seconds]

    turns = {"Slowest turn, ms": max(milliseconds(typos=0.3))}  # the speller is indexing words
    turns |= {"Then a turn, ms": mean(milliseconds(0)), "With typos, ms": mean(milliseconds(0.3))}
    return {**laps, **turns, "Peak GB": peak_gigabytes()}
