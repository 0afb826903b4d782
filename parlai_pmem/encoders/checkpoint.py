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
_FILES = ("config.json", "tokenizer.json", "model.safetensors")


class Checkpoint(NamedTuple):
    config: dict[str, Any]
    tokenizer: str  # as JSON
    weights: dict[str, Tensor]


def read_checkpoint(name: str) -> Checkpoint:
    folder = Path(name).expanduser()
    config, tokenizer, weights = (
        folder / file if folder.is_dir() else _fetched(name, file) for file in _FILES
    )
    try:
        shape = json.loads(config.read_bytes())
        prefix = shape["model_type"].removeprefix("xlm-") + "."  # where a task's head is beside it
        tensors = safetensors.torch.load_file(weights)
        own = {_todays(key.removeprefix(prefix)): each for key, each in tensors.items()}
        return Checkpoint(shape, tokenizer.read_text("utf-8"), own)
    except (OSError, ValueError, KeyError, safetensors.SafetensorError) as error:
        needs = f"it needs {', '.join(_FILES)}"
        raise InputError(f"--encoder {name}: can't be loaded; {needs} ({error})") from None


def _fetched(name: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # slow to import

    revision = _REVISIONS.get(name)
    try:
        if isinstance(cached := try_to_load_from_cache(name, file, revision=revision), str):
            return Path(cached)
        if file == _FILES[0]:
            log.warning(f"Downloading the encoder {name} from the Hugging Face Hub, once")
        return Path(hf_hub_download(name, file, revision=revision))
    except Exception as error:  # each version of the client has errors of its own
        raise InputError(
            f"--encoder {name}: can't be loaded: it is no folder, and its {file} can't be "
            f"downloaded ({type(error).__name__}). Go online once, or train with --encoder FOLDER "
            "or --encoder none"
        ) from None


def _todays(key: str) -> str:
    """The first BERTs had other names for these."""
    return key.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
