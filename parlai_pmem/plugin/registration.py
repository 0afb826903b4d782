"""Extends ParlAI's parser, so that it finds our presets and zoo, and recognizes our model files."""

import logging
from importlib.resources import files
from types import ModuleType
from typing import Any

import parlai.utils.logging

from parlai_pmem.plugin import interrupts, loading, zoo


def extend(params: ModuleType) -> None:
    """`params` is `parlai.core.params`, which has just been loaded."""
    interrupts.cover_start_up()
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
    loading.extend(params)
    zoo.extend(params)

    ours = logging.getLogger("parlai_pmem")
    ours.parent, ours.propagate = parlai.utils.logging.logger, True
