"""The files under `-mf`: the model, and the .opt and .trainstats that ParlAI reads beside it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from parlai.core.opt import Opt

from parlai_pmem import files
from parlai_pmem.config import TrainingConfig, flag
from parlai_pmem.errors import InputError
from parlai_pmem.model import Model
from parlai_pmem.plugin.options import is_training


def stored_model(opt: Opt) -> Path | None:
    """The file to load, as ParlAI chooses it: a checkpoint, the model, or a model to start from."""
    path, start = opt.get("model_file"), opt.get("init_model")
    if path and Path(path).is_dir():
        raise InputError(f"{path}: is a folder; -mf names the model's file")
    if path and start != f"{path}.checkpoint" and (Path(path).exists() or not is_training(opt)):
        return Path(path)
    return Path(start) if start else None


def prepare_to_write(path: str) -> None:
    """Find out now, not after training, if the place is unfit."""
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: can't be written: {error.strerror}") from None
    # ParlAI would hold a new model to the best score of one that has been deleted.
    if not Path(path).exists():
        Path(f"{path}.trainstats").unlink(missing_ok=True)


def apply_overrides(model: Model, given: Mapping[str, Any], path: Path) -> None:
    """Training options and fixed replies may change. The others are part of the stored model."""
    stored = asdict(model.config)
    changes = {
        name: given[name] for name in stored if given.get(name, stored[name]) != stored[name]
    }
    changeable = {field.name for field in fields(model.config) if field.metadata.get("changeable")}
    for name in changes.keys() - changeable - {field.name for field in fields(TrainingConfig)}:
        raise InputError(
            f"{path}: was trained with {flag(name)} {stored[name]}, not {changes[name]}; "
            "leave the option out, or train a new model under another -mf"
        )
    model.config = replace(model.config, **changes)


def check_same_data(path: str, fingerprint: int) -> None:
    if _read_json(f"{path}.opt").get("trained_on", fingerprint) != fingerprint:
        raise InputError(
            f"{path}: was trained on other data, which fixed its words and responses; "
            "delete it, or train under another -mf"
        )


def best_validation(path: str) -> float | None:
    best: float | None = _read_json(f"{path}.trainstats").get("best_valid")
    return best


def save(model: Model, path: str, opt: Opt, fingerprint: int | None) -> None:
    """The .opt is kept small: ParlAI lets whatever is in it beat the next command's defaults."""
    model.save(path)
    options = {"model": opt.get("model") or model.kind, "task": opt.get("task")}
    options |= asdict(model.config)
    if fingerprint is not None:
        options["trained_on"] = fingerprint
    files.replace(Path(f"{path}.opt"), json.dumps(options, indent=4).encode())


def _read_json(path: str) -> dict[str, Any]:
    return dict(json.loads(Path(path).read_bytes())) if Path(path).exists() else {}
