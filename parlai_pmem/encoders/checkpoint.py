"""A pretrained encoder's files, from a folder or from the Hugging Face Hub."""

import json
import logging
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from torch import Tensor

from parlai_pmem.errors import InputError

log = logging.getLogger(__name__)

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
_REVISIONS = {DEFAULT: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"}
_TIMEOUT = 60  # seconds
_FILES = ("config.json", "tokenizer.json", "model.safetensors")


class Checkpoint(NamedTuple):
    config: dict[str, Any]
    tokenizer: str  # as JSON
    weights: dict[str, Tensor]


def read_checkpoint(name: str) -> Checkpoint:
    folder = Path(name).expanduser()
    folder = folder if folder.is_dir() else _downloaded(name)
    config, tokenizer, weights = (folder / file for file in _FILES)
    try:
        shape = json.loads(config.read_bytes())
        prefix = shape["model_type"].removeprefix("xlm-") + "."  # where a task's head is beside it
        tensors = safetensors.torch.load_file(weights)
        own = {_todays(key.removeprefix(prefix)): each for key, each in tensors.items()}
        return Checkpoint(shape, tokenizer.read_text("utf-8"), own)
    except (OSError, ValueError, KeyError, safetensors.SafetensorError) as error:
        needs = f"it needs {', '.join(_FILES)}"
        raise InputError(f"--encoder {name}: can't be loaded; {needs} ({error})") from None


def _downloaded(name: str) -> Path:
    """Its folder in the Hub's cache."""
    from huggingface_hub import hf_hub_download, model_info, try_to_load_from_cache  # slow

    revision = _REVISIONS.get(name)
    try:
        cached = [try_to_load_from_cache(name, file, revision=revision) for file in _FILES]
        if all(isinstance(each, str) for each in cached):
            return Path(str(cached[0])).parent
        commit = model_info(name, revision=revision, timeout=_TIMEOUT).sha  # fails fast if offline
        log.warning(f"Downloading the encoder {name} ({commit:.7}) from the Hugging Face Hub, once")
        paths = [hf_hub_download(name, file, revision=revision) for file in _FILES]
        return Path(paths[0]).parent
    except Exception as error:  # each version of the client has errors of its own
        raise InputError(
            f"--encoder {name}: can't be loaded: it is no folder, and can't be downloaded "
            f"({type(error).__name__}). Go online once, or train with --encoder FOLDER or "
            "--encoder none"
        ) from None


def _todays(key: str) -> str:
    """The first BERTs had other names for these."""
    return key.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
