"""Personalized MemN2N and SSDMN for ParlAI."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from parlai_pmem.errors import InputError

if TYPE_CHECKING:
    from parlai_pmem.assistant.assistant import Assistant
    from parlai_pmem.assistant.ranker import Ranker
    from parlai_pmem.tagging.tagger import Tagger

__all__ = ["Assistant", "InputError", "Ranker", "Tagger"]

# Imported on first use, so that the readers can be used without waiting for torch.
_HOMES = {
    "Assistant": "parlai_pmem.assistant.assistant",
    "Ranker": "parlai_pmem.assistant.ranker",
    "Tagger": "parlai_pmem.tagging.tagger",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
