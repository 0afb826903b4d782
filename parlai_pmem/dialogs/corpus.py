"""A corpus: three splits of dialogs, and what the system may know and say."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

from parlai_pmem.dialogs.dialog import Dialog
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase

Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = ("train", "valid", "test")


class Corpus:
    def __init__(
        self,
        read: Callable[[Split], Sequence[Dialog]],
        kb: KnowledgeBase | None = None,
        candidates: tuple[str, ...] = (),
    ) -> None:
        self.dialogs = cache(read)  # a split is read when it is first asked for
        self.kb = kb or KnowledgeBase()
        self.candidates = candidates  # empty: any training response, refilled
