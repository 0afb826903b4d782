"""Extends ParlAI's parser once it has loaded: presets, model files, the zoo, and `--flag=a_b`."""

import logging
from collections.abc import Sequence
from importlib.resources import files
from types import ModuleType
from typing import Any

import parlai.utils.logging

from parlai_pmem.plugin.patches import loading, zoo
from parlai_pmem.plugin.patches.our_runs import names_our_agent, names_our_task


def extend(params: ModuleType) -> None:
    """`params` is `parlai.core.params`, which has just been loaded."""
    load_init, fix_underscores = params.Opt.load_init.__func__, params.fix_underscores

    def load_preset(cls: Any, name: str) -> Any:
        try:
            return load_init(cls, name)
        except FileNotFoundError:
            preset = files("parlai_pmem.opt_presets") / f"{name}.opt"
            if not preset.is_file():
                raise
            return cls.load(str(preset))

    def respell_flags(words: Sequence[Any] | None) -> Any:
        given = [word for word in words or () if isinstance(word, str)]
        is_at_stake = any("_" in word.partition("=")[2] for word in given if word.startswith("-"))
        is_ours = is_at_stake and (names_our_task(given) or names_our_agent(given))
        return _with_hyphens(words or ()) if is_ours else fix_underscores(words)

    params.Opt.load_init = classmethod(load_preset)
    params.fix_underscores = respell_flags  # type: ignore[attr-defined]
    loading.extend(params)
    zoo.extend(params)

    ours = logging.getLogger("parlai_pmem")
    ours.parent, ours.propagate = parlai.utils.logging.logger, True


def _with_hyphens(words: Sequence[Any]) -> list[Any]:
    """Only in a flag's name. ParlAI would also read `--kb=my_kb.csv` as my-kb.csv."""

    def respelt(flag: str) -> str:
        name, equals, value = flag.partition("=")
        return name.replace("_", "-") + equals + value

    return [respelt(w) if isinstance(w, str) and w.startswith("-") else w for w in words]
