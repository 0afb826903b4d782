"""A corpus: three splits of dialogs, and what the system may know and say."""

import zlib
from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

from parlai_pmem.dialogs.events import SYSTEM, Dialog
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.errors import InputError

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

    @classmethod
    def joined(cls, corpora: Sequence["Corpus"]) -> "Corpus":
        """Several tasks as one. They may have one knowledge base among them."""
        if len(corpora) == 1:
            return corpora[0]
        kb, *others = [corpus.kb for corpus in corpora if corpus.kb.rows] or [KnowledgeBase()]
        for other in others:
            if (other.columns, other.rows) != (kb.columns, kb.rows):
                raise InputError(f"{other.place}: one model can't also have {kb.place}")
        candidates: dict[str, None] = {}
        if any(corpus.candidates for corpus in corpora):
            for corpus in corpora:
                candidates |= dict.fromkeys(corpus.candidates or corpus.responses("train"))
        return cls(
            lambda split: [dialog for corpus in corpora for dialog in corpus.dialogs(split)],
            kb,
            tuple(candidates),
        )

    def responses(self, split: Split) -> list[str]:
        turns = (turn for dialog in self.dialogs(split) for turn in dialog.turns)
        return [turn.text for turn in turns if turn.speaker == SYSTEM]

    def fingerprint(self) -> int:
        """Changes with anything that training reads."""
        checksum = zlib.crc32(ascii((self.kb.rows, self.candidates)).encode())
        for dialog in self.dialogs("train"):
            turns = [(t.text, t.spans, t.results, *t.acts.items()) for t in dialog.turns]
            checksum = zlib.crc32(ascii((dialog.profile, turns)).encode(), checksum)
        return checksum
