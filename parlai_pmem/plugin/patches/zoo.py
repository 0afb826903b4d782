"""Lets ParlAI take `zoo:pmem/...` and `zoo:ssdmn/...` wherever it takes a name from its own zoo.

ParlAI's way, a module that fills the data path, would copy the models that ship. A copy goes stale,
and can't be made in a read-only install. So we stand in for the function that resolves a name.
"""

from types import ModuleType
from typing import Any

from parlai.core import agents, build_data

from parlai_pmem.model_header import KINDS
from parlai_pmem.model_zoo import store
from parlai_pmem.model_zoo.cards import PREFIX, card_named
from parlai_pmem.plugin.exits import exit_on_bad_input

_OURS = tuple(PREFIX + kind for kind in KINDS)


def extend(params: ModuleType) -> None:
    """`params` is `parlai.core.params`, which has just been loaded."""
    modelzoo_path, get_model_name = build_data.modelzoo_path, params.get_model_name

    def resolve(datapath: str | None, path: str | None) -> Any:
        if not (path and path.startswith(_OURS)):
            return modelzoo_path(datapath, path)
        with exit_on_bad_input():
            return str(store.locate(path, datapath))

    def name_model(opt: dict[str, Any]) -> Any:
        """From the card, so that --help or a mistyped flag doesn't wait for a training."""
        path = opt.get("model_file")
        if not (path and path.startswith(_OURS)):
            return get_model_name(opt)
        from parlai_pmem.plugin.options import is_training  # which imports `params`

        with exit_on_bad_input():
            if is_training(opt):
                store.refuse_to_write(path)
            return opt.get("model") or card_named(path).kind

    build_data.modelzoo_path = agents.modelzoo_path = resolve
    params.modelzoo_path = resolve  # type: ignore[attr-defined]
    params.get_model_name = name_model  # type: ignore[attr-defined]
