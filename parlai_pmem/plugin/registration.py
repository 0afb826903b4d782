"""Extends ParlAI's parser, so that it finds our presets and recognizes our model files."""

import logging
import sys
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import Any

import parlai.utils.logging


def extend(params: ModuleType) -> None:
    """`params` is `parlai.core.params`, which has just been loaded."""
    load_init, get_model_name = params.Opt.load_init.__func__, params.get_model_name

    def load_preset(cls: Any, name: str) -> Any:
        try:
            return load_init(cls, name)
        except FileNotFoundError:
            preset = files("parlai_pmem.opt_presets") / f"{name}.opt"
            if not preset.is_file():
                raise
            return cls.load(str(preset))

    def name_model(opt: dict[str, Any]) -> str | None:
        """ParlAI reads the name from the .opt file, but ours work without one."""
        name: str | None = get_model_name(opt)
        if name or not opt.get("model_file"):
            return name
        from parlai_pmem import InputError, model_file

        try:
            return str(model_file.read_header(Path(opt["model_file"]))["kind"])
        except InputError as error:
            # No agent is known, so these commands would go on to fail with a traceback.
            needs_model = opt.get("interactive_mode") or "report_filename" in opt
            if needs_model and Path(sys.argv[0]).stem == "parlai":
                raise SystemExit(f"error: {error}") from None
            return None

    params.Opt.load_init = classmethod(load_preset)
    params.get_model_name = name_model  # type: ignore[attr-defined]

    ours = logging.getLogger("parlai_pmem")
    ours.parent, ours.propagate = parlai.utils.logging.logger, True
