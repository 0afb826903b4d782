"""Extends ParlAI's parser once it has loaded: presets, model files, the zoo, and `--flag=a_b`."""

import logging
from collections.abc import Sequence
from importlib.resources import files
from types import ModuleType
from typing import Any

import parlai.utils.logging

from parlai_pmem.plugin.patches import loading, zoo


def extend(params: ModuleType) -> None:
    """`params` is `parlai.core.params`, which has just been loaded."""
    load_init = params.Opt.load_init.__func__

    def load_preset(cls: Any, name: str) -> Any:
        try:
            return load_init(cls, name)
        except FileNotFoundError:
            preset = files("parlai_pmem.opt_presets") / f"{name}.opt"
            if not preset.is_file():
                raise
            return cls.load(str(preset))

    params.Opt.load_init = classmethod(load_preset)
    params.fix_underscores = _with_hyphens  # type: ignore[attr-defined]
    loading.extend(params)
    zoo.extend(params)

    ours = logging.getLogger("parlai_pmem")
    ours.parent, ours.propagate = parlai.utils.logging.logger, True


def _with_hyphens(words: Sequence[Any]) -> list[Any]:
    """Only in a flag's name. ParlAI would also read `--kb=my_kb.csv` as my-kb.csv."""

    def respelt(flag: str) -> str:
        name, equals, value = flag.partition("=")
        return name.replace("_", "-") + equals + value

    return [respelt(w) if isinstance(w, str) and w.startswith("-") else w for w in words or ()]
