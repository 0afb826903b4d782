"""Trains a zoo model in another process, so that the caller keeps its seeds, signals and stdin."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from parlai_pmem.errors import InputError
from parlai_pmem.model_zoo.cards import Card

_WORKER = "parlai_pmem.plugin.recipe_worker"  # named, not imported: only the worker needs ParlAI


def build(card: Card, model: Path, datapath: Path) -> None:
    """The model appears whole, or not at all."""
    home = model.parent
    try:
        home.parent.mkdir(parents=True, exist_ok=True)
        with _turn_to_build(card, home):
            if not model.exists():
                _announce(card, model, datapath)
                _train_beside(card, model, datapath)
    except OSError as error:
        raise InputError(
            f"{home}: can't be written: {error.strerror}; set PARLAI_DATAPATH to another folder"
        ) from None


def train(card: Card, model: Path, datapath: Path) -> tuple[dict[str, float], float]:
    """Makes a new folder with the model and its .opt. Returns the test report and CPU seconds."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", _WORKER, model, *card.flags, "--datapath", datapath],
        stdin=subprocess.PIPE,  # it cleans up and ends when this closes, however we end
        stdout=subprocess.PIPE,
        start_new_session=True,  # or Ctrl-C would reach it first
    ) as worker:
        assert worker.stdout
        outcome = json.loads(worker.stdout.read() or "{}")
        worker.wait()
    if "report" not in outcome:
        cause = outcome.get("failure", f"its training ended with status {worker.returncode}")
        raise InputError(f"{card.name}: {cause}")
    for by_product in set(model.parent.iterdir()) - {model, model.with_suffix(".opt")}:
        by_product.unlink()
    return outcome["report"], outcome["cpu_seconds"]


def _train_beside(card: Card, model: Path, datapath: Path) -> None:
    home = model.parent
    for leftover in home.parent.glob(f"{home.name}.*.partial"):  # of a power cut
        shutil.rmtree(leftover, ignore_errors=True)
    partial = home.with_suffix(f".{os.getpid()}.partial")
    try:
        train(card, partial / model.name, datapath)
        home.mkdir(exist_ok=True)  # it may have files of the user's
        for name in (f"{model.name}.opt", model.name):
            (partial / name).replace(home / name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _announce(card: Card, model: Path, datapath: Path) -> None:
    steps = [f"downloads {card.download} into {datapath}, unless it is there"] * bool(card.download)
    steps.append(f"runs `parlai train_model {' '.join(card.flags)}`, {card.training_time}")
    steps.append(f"keeps the result as {model}")
    print(f"{card.name} isn't trained yet. This first use", *steps, sep="\n  - ", file=sys.stderr)


def _turn_to_build(card: Card, home: Path) -> AbstractContextManager[object]:
    lock = FileLock(f"{home}.lock")
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        print(f"{card.name}: waiting for another process to train it", file=sys.stderr)
        return lock.acquire()
