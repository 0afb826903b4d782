"""One training and test of the tagger or its peer, with its cost in CPU seconds on one thread."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch
from measuring import in_new_process
from parlai.core.loader import load_teacher_module
from parlai.core.params import ParlaiParser
from parlai.scripts.train_model import TrainModel, setup_args

from parlai_pmem import Tagger
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.dialogs.readers.jsonl import parse_dialogs, to_record
from parlai_pmem.tagging.features import pair_turns

SERVICES = ("Flights_1", "Buses_1", "Hotels_3", "RentalCars_1", "Restaurants_1")
SGD = tuple(f"sgd:{service}" for service in SERVICES)
CORPORA = (*SGD, "sim_m", "restaurants8k")

T = TypeVar("T")
WARM_UP, LIVE_DIALOGS = 20, 50  # dialogs


def run_ours(task: str, flags: Sequence[str], seed: int) -> dict[str, Any]:
    """Training is all of `parlai train_model`, its last validation and test included."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        arguments = [*flags, "-t", task, "-mf", str(path), "--seed", str(seed)]
        opt = setup_args().parse_args(arguments)
        script = TrainModel(opt)
        (valid, test), train_seconds = timed(script.run)
        splits = (corpus_of(task).dialogs(split) for split in ("train", "test"))
        training, dialogs = ([to_record(dialog) for dialog in split] for split in splits)
        tagging = in_new_process(_tagging, path, training[:WARM_UP], dialogs)
    return {
        "valid_f1": float(valid["slot_f1"]),
        "f1": float(test["slot_f1"]),
        "macro_f1": float(test["slot_macro_f1"]),
        "train_seconds": train_seconds,
        "train_turns": script.train_loop.parleys * opt["batchsize"],
        **tagging,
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


def _tagging(path: Path, warm_up: list[Any], dialogs: list[Any]) -> dict[str, float]:
    """In a process that has cached none of these turns."""
    torch.set_num_threads(1)
    tagger = Tagger.load(path, device="cpu")
    tagger.predict(warm_up)
    seconds = timed(lambda: tagger.predict(dialogs))[1]
    return {
        "tag_seconds": seconds,
        "live_ms": _live_ms(tagger, parse_dialogs(dialogs[:LIVE_DIALOGS])),
    }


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
