"""One training and test of the tagger or its peer, with its cost in CPU seconds on one thread."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from parlai.core.loader import load_teacher_module
from parlai.core.params import ParlaiParser
from parlai.scripts.train_model import TrainLoop, setup_args

from parlai_pmem import Tagger
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.dialog import Dialog
from parlai_pmem.tagging.features import pair_turns

SERVICES = ("Flights_1", "Buses_1", "Hotels_3", "RentalCars_1", "Restaurants_1")
SGD = tuple(f"sgd:{service}" for service in SERVICES)
CORPORA = (*SGD, "sim_m", "restaurants8k")

T = TypeVar("T")
LIVE_DIALOGS = 50


def run_ours(task: str, flags: Sequence[str], seed: int) -> dict[str, Any]:
    """Training is all of `parlai train_model`, its last validation and test included."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        arguments = [*flags, "-t", task, "-mf", str(path), "--seed", str(seed)]
        opt = setup_args().parse_args(arguments)
        loop, set_up_seconds = timed(lambda: TrainLoop(opt))
        (valid, test), train_seconds = timed(loop.train)
        tagger = Tagger.load(path, device="cpu")
    dialogs = corpus_of(task).dialogs("test")
    return {
        "valid_f1": float(valid["slot_f1"]),
        "f1": float(test["slot_f1"]),
        "macro_f1": float(test["slot_macro_f1"]),
        "train_seconds": set_up_seconds + train_seconds,
        "train_turns": loop.parleys * opt["batchsize"],
        "tag_seconds": timed(lambda: tagger.predict(dialogs))[1],
        "live_ms": _live_ms(tagger, dialogs[:LIVE_DIALOGS]),
    }


def run_peer(task: str, learning_rate: float, seed: int) -> dict[str, Any]:
    from tagger_peer import Peer  # needs transformers

    corpus = corpus_of(task)
    peer = Peer(corpus, seed)
    turns, train_seconds = timed(lambda: peer.train(learning_rate))
    test, tag_seconds = timed(lambda: peer.score(corpus.dialogs("test")))
    return {
        "valid_f1": peer.score(corpus.dialogs("valid")).f1,
        "f1": test.f1,
        "macro_f1": test.macro_f1,
        "train_seconds": train_seconds,
        "train_turns": turns,
        "tag_seconds": tag_seconds,
    }


def corpus_of(task: str) -> Corpus:
    opt = ParlaiParser().parse_args(["-t", task])
    return load_teacher_module(task).corpus(opt)


def print_table(header: Sequence[str], *rows: Sequence[object]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


def _live_ms(tagger: Tagger, dialogs: Sequence[Dialog]) -> float:
    seconds = []
    for dialog in dialogs:
        conversation = tagger.start()
        for said, turn in pair_turns(dialog.turns):
            acts, system = (said[-1].acts, said[-1].text) if said else ({}, "")
            start = time.process_time()
            conversation.tag(turn.text, acts, system)
            seconds.append(time.process_time() - start)
    return 1000 * statistics.mean(seconds)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return work(), time.process_time() - start
