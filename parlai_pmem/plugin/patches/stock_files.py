"""Without `-m`, a stock agent's files run no code unless the user has been told that they may."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import torch
from parlai.utils import logging


def warn_of_pickled_options(model_file: str) -> None:
    """ParlAI unpickles a .opt that isn't UTF-8."""
    try:
        with suppress(OSError):
            Path(f"{model_file}.opt").read_text(encoding="utf-8")
    except UnicodeDecodeError:
        _warn(f"{model_file}.opt")


@contextmanager
def loading_weights_only() -> Iterator[None]:
    load: Any = torch.load

    def carefully(file: BinaryIO, *given: Any, pickle_module: Any = None, **options: Any) -> Any:
        if pickle_module:  # which turns torch's own care off
            try:
                return load(file, *given, **options, weights_only=True)
            except (pickle.UnpicklingError, RuntimeError):
                _warn(file.name)
                file.seek(0)
        return load(file, *given, pickle_module=pickle_module, **options)

    torch.load = carefully  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.load = load


@cache
def _warn(path: str) -> None:
    logging.warning(
        f"{path} holds more than data, so ParlAI will unpickle it, which can run any code. "
        "With -m pmem or -m ssdmn, no file is unpickled."
    )
