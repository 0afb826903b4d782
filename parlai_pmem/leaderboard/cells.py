"""A cell is one system on one task with one seed. Its files are named after all that it depends on.

So a cell whose settings changed isn't done, and one that two specs share is run once.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import Any

from parlai_pmem.leaderboard.spec import Flags, Spec

# What follows these flags is no input's path: it is a name, an output, or pinned by its hash.
_NOT_INPUTS = {"-m", "--model", "-t", "--task", "-dt", "--datatype", "--seed"}
_NOT_INPUTS |= {"-dp", "--datapath", "--world-logs", "--tensorboard-logdir"}
_NOTES = (".md", ".yaml", ".yml")  # in a folder of inputs, such as the spec itself


@dataclass(frozen=True)
class Cell:
    system: str
    task: str
    seed: int | None  # None for a system that isn't trained here
    train: Flags
    eval: Flags
    folder: Path  # of the training, which cells that differ only in their evaluation share
    report: Path

    @property
    def name(self) -> str:
        return f"{self.system}, {self.task}" + ("" if self.seed is None else f", seed {self.seed}")

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def training(self) -> Path:
        """Exists once training has ended."""
        return self.folder / "training.json"

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    @property
    def failure(self) -> Path:
        return self.report.with_suffix(".failed")

    def result(self) -> dict[str, Any] | None:
        return json.loads(self.report.read_bytes()) if self.report.exists() else None


def cells_of(spec: Spec, out: Path) -> Iterator[Cell]:
    """Seed by seed, so that a run which is cut short still fills the table."""
    for seed in dict.fromkeys(seed for task in spec.tasks for seed in task.seeds):
        for task in (task for task in spec.tasks if seed in task.seeds):
            for system in spec.systems:
                if task.name not in system.tasks or not (system.train or seed == task.seeds[0]):
                    continue
                train = system.train and (*system.train, *task.train, "--seed", str(seed))
                evaluation = ("-dt", "test", *system.eval, *task.eval)
                folder = out / "cells" / _key(train or evaluation)
                report = folder / f"report-{_key(evaluation)}.json"
                own_seed = seed if train else None
                yield Cell(system.name, task.name, own_seed, train, evaluation, folder, report)


def _key(flags: Flags) -> str:
    words = [part for flag in flags for part in re.split("[=,]", flag)]
    inputs = [[] if flag in _NOT_INPUTS else _contents(word) for flag, word in pairwise(words)]
    settings = ascii((version("parlai_pmem"), flags, inputs))
    return hashlib.sha256(settings.encode()).hexdigest()[:12]


@cache
def _contents(word: str) -> list[str]:
    """Hashes of the file, the folder's files or the preset that this argument may name."""
    preset = Path(str(files("parlai_pmem.opt_presets") / f"{word}.opt"))
    try:
        path = Path(word).expanduser()
        paths = sorted(path.iterdir()) if word and path.is_dir() else [path, preset]
        return [_digest(each) for each in paths if each.is_file() and each.suffix not in _NOTES]
    except (OSError, RuntimeError):  # no path at all, or one that the cell itself will report
        return []


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
