"""Saves a training under `-mf`, and resumes it: the model, and the files that ParlAI keeps there.

A kill can come between any two writes, and a model can be moved alone. So what resuming depends on
is in the model's own header, and the files beside it are brought into line with that.
"""

import json
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from parlai.core.opt import Opt
from parlai.utils import logging

from parlai_pmem import files, model_file
from parlai_pmem.config import TrainingConfig, flag, options_of
from parlai_pmem.errors import InputError
from parlai_pmem.migrations import headers
from parlai_pmem.model import Model
from parlai_pmem.model_zoo.store import refuse_to_write
from parlai_pmem.plugin.options import is_training, wants_checkpoints
from parlai_pmem.plugin.patches import whole_writes

_LOOPS_FILES = (".trainstats", ".checkpoint.trainstats", ".valid", ".test")
_COUNTS = ("parleys", "train_steps", "total_epochs", "train_time", "impatience")
_REPORTS = ("train_reports", "valid_reports")


class Training(NamedTuple):
    """How a stored model came about."""

    data: int | None = None  # the corpus's fingerprint
    metric: str | None = None
    score: float | None = None  # of these very weights, on the validation split
    updates: int | None = None  # over all of its runs; None if it started from another model
    plan_done: float = 0  # the share of a tagger's plan that they went through
    is_refit: bool = False  # if so, the other fields are those of its `validated_model`


def own_models(target: str) -> tuple[Path, Path]:
    """The models that training under this `-mf` writes, and resumes from."""
    return Path(target), Path(f"{target}.checkpoint")


def validated_model(target: str | Path) -> Path:
    """Where the model that was scored is kept, once a refit has taken its place."""
    return Path(f"{target}.validated")


def last_model(target: str) -> Path:
    """Where a run's last weights are kept, if they are worse than the model that it resumed."""
    return Path(f"{target}.last")


def is_of_other_data(path: Path, now: Training) -> bool:
    """Its data fixed its words and replies, so it can't be resumed."""
    return path.exists() and training_of(path, now).data not in (None, now.data)


def set_aside(target: str, now: Training) -> None:
    """`target` still works until the new training replaces it."""
    previous, outdated = Path(f"{target}.previous"), own_models(target)
    if not (kept := next((each for each in outdated if is_of_other_data(each, now)), None)):
        return
    # That of an interrupted run may be far worse than the one that it was to replace.
    if not previous.exists() or _read_json(Path(f"{kept}.trainstats")).get("final_test_report"):
        files.replace(previous, kept.read_bytes())
    logging.warning(f"The data has changed, so training starts anew. The last model is {previous}.")
    for suffix in ("", ".opt", ".trainstats") if is_of_other_data(outdated[1], now) else ():
        Path(f"{target}.checkpoint{suffix}").unlink(missing_ok=True)


def claim(target: str) -> FileLock:
    """Keeps other processes from training under this `-mf`, until it is released or collected."""
    refuse_to_write(target)
    path = Path(target).resolve()
    lock = FileLock(path.with_name(f".{path.name}.lock"), thread_local=False, is_singleton=True)
    with files.writing(Path(target)):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            cause = "another process is training it; wait for that, or give another -mf"
            raise InputError(f"{target}: {cause}") from None
    return lock


def release(lock: FileLock | None) -> None:
    if not lock:
        return
    with suppress(OSError):  # Windows removes it on release
        Path(lock.lock_file).unlink()
    lock.release(force=True)


def to_train_on(path: Path, now: Training) -> Path:
    """A refit has learnt from the held-out dialogs, so they can't score it."""
    validated = validated_model(path)
    return validated if training_of(path, now).is_refit and validated.exists() else path


def stored_model(opt: Opt) -> Path | None:
    """The file to load, as ParlAI chooses it: a checkpoint, the model, or a model to start from."""
    path, start = opt.get("model_file"), opt.get("init_model")
    if path and Path(path).is_dir():
        raise InputError(f"{path}: is a folder; -mf names the model's file")
    if path and not is_training(opt):
        return Path(path)
    if path and start != f"{path}.checkpoint" and Path(path).exists():
        return Path(path)
    return Path(start) if start else None


def prepare_to_write(target: str, kind: str, loaded: Path | None) -> None:
    """Find out now, not after training, if the place is unfit or has a file that isn't ours."""
    for path in own_models(target):
        if path != loaded and path.exists():
            model_file.read(path, kind)
        for suffix in ("", ".opt", ".trainstats", ".validated", ".last", ".previous"):
            files.remove_leftovers(Path(f"{path}{suffix}"))
    with files.writing(Path(target)), tempfile.TemporaryFile(dir=Path(target).parent):
        pass
    whole_writes.guard(target + suffix for suffix in _LOOPS_FILES)


def resume(target: str, loaded: Path | None, now: Training) -> float | None:
    """Readies the .trainstats that ParlAI is about to read. Returns the score to beat."""
    if loaded not in own_models(target):
        Path(f"{target}.trainstats").unlink(missing_ok=True)  # of a model that has been deleted
        return None
    assert loaded
    best = training_of(Path(target), now) if Path(target).exists() else Training()
    is_comparable = best.metric == now.metric and best.data in (None, now.data)
    score = best.score if is_comparable else None
    _mend_stats(Path(f"{loaded}.trainstats"), score)
    return score


def apply_overrides(model: Model, given: Mapping[str, Any], path: Path) -> None:
    """Training options and fixed replies may change. The others are part of the stored model."""
    stored = asdict(model.config)
    asked = asdict(replace(model.config, **{name: given[name] for name in stored if name in given}))
    changes = {name: value for name, value in asked.items() if value != stored[name]}
    changeable = {field.name for field in fields(model.config) if field.metadata.get("changeable")}
    for name in changes.keys() - changeable - {field.name for field in fields(TrainingConfig)}:
        raise InputError(
            f"{path}: was trained with {flag(name)} {stored[name]}, not {changes[name]}; "
            "leave the option out, or train a new model under another -mf"
        )
    model.config = replace(model.config, **changes)


def save(model: Model, path: str, opt: Opt, training: Training, subclass: str | None) -> None:
    """The .opt is for people and tools to read. No agent does."""
    model.save(path, training=training._asdict(), agent=subclass)
    options = {"model": opt.get("model") or model.kind, "task": opt.get("task")}
    options |= {each.name: getattr(model.config, each.name) for each in options_of(model.config)}
    files.replace(Path(f"{path}.opt"), json.dumps(options, indent=4).encode())
    # That of a refit which this replaces. A model that has no count may have started from it.
    if training.updates is not None and not training.is_refit:
        validated_model(path).unlink(missing_ok=True)
    if is_training(opt) and path == opt["model_file"]:
        last_model(path).unlink(missing_ok=True)
        remove_checkpoint(opt)


def remove_checkpoint(opt: Opt) -> None:
    """ParlAI prefers a checkpoint to the model, so ours mustn't outlive what it stood in for."""
    for suffix in () if wants_checkpoints(opt) else ("", ".opt", ".trainstats"):
        Path(f"{opt['model_file']}.checkpoint{suffix}").unlink(missing_ok=True)


def keep_validated(target: str) -> None:
    files.replace(validated_model(target), Path(target).read_bytes())


def training_of(path: Path, now: Training) -> Training:
    stored = headers.training_of(model_file.read_header(path), path, now.metric, _read_json)
    return Training(**{name: stored[name] for name in Training._fields if name in stored})


def _mend_stats(path: Path, best: float | None) -> None:
    stats = _read_json(path)
    if path.exists() and not _can_resume_from(stats):
        logging.warning(f"{path} is damaged, so steps and epochs are counted from 0 again")
        stats = {}
    if (mended := {**stats, "best_valid": best}) != stats:
        files.replace(path, json.dumps(mended, indent=4).encode())


def _can_resume_from(stats: dict[str, Any]) -> bool:
    reports = [stats.get(name, []) for name in _REPORTS]
    return (
        bool(stats)
        and all(isinstance(stats.get(name, 0), Real) for name in _COUNTS)
        and all(isinstance(each, list) for each in reports)
        and all(isinstance(report, dict) for each in reports for report in each)
    )


def _read_json(path: Path) -> dict[str, Any]:
    """Empty for a file that is missing or broken."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}
