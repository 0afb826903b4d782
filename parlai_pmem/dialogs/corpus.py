"""A corpus: three splits of dialogs, and what the system may know and say."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from parlai_pmem.dialogs.events import SYSTEM, Dialog, Say, Turn, UserTurn
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.errors import InputError

Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = ("train", "valid", "test")
REFIT_BELOW = 3000  # dialogs; with more, a fifth adds too little to be worth training twice


@dataclass(eq=False)
class Corpus:
    read: Callable[[Split], Sequence[Dialog]]
    items: KnowledgeBase | None = None
    candidates: tuple[str, ...] = ()  # empty: any training response, refilled
    assistant_file: Path | None = None  # the builder's assistant.yaml
    shipped_tools: str = ""  # the name of those that come with the package, as the demo's do
    is_scripted: bool = False  # a benchmark whose users have a few fixed sentences
    held_out: tuple[Dialog, ...] = ()  # taken from a train file, for the splits that had none
    is_rehearsed: bool = False  # nearly all made from assistant.yaml, so they are soon learnt
    lessons: tuple[Dialog, ...] = ()  # the builder's corrections; only the last turn of each counts

    def __post_init__(self) -> None:
        self.dialogs = cache(self.read)  # a split is read when it is first asked for
        self.kb = self.items or KnowledgeBase()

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
            next(filter(None, (corpus.assistant_file for corpus in corpora)), None),
            max(corpus.shipped_tools for corpus in corpora),
            all(corpus.is_scripted for corpus in corpora),
            tuple(dialog for corpus in corpora for dialog in corpus.held_out),
        )

    def with_held_out(self) -> "Corpus":
        """The held-out dialogs are in the training split too."""
        whole = [*self.dialogs("train"), *self.held_out]
        return replace(self, read=lambda split: whole if split == "train" else self.dialogs(split))

    @property
    def is_worth_refitting(self) -> bool:
        return bool(self.held_out) and len(self.held_out) + len(self.dialogs("train")) < REFIT_BELOW

    def is_held_out(self, split: Split) -> bool:
        return bool(self.held_out) and not set(self.held_out).isdisjoint(self.dialogs(split))

    def held_out_fingerprint(self) -> int:
        return Corpus(lambda _: self.held_out).fingerprint()

    def responses(self, split: Split) -> list[str]:
        turns = (turn for dialog in self.dialogs(split) for turn in dialog.turns)
        return [turn.text for turn in turns if turn.speaker == SYSTEM]

    def fingerprint(self) -> int:
        """Changes with anything that training reads."""
        checksum = zlib.crc32(ascii((self.kb.rows, self.candidates)).encode())
        for dialog in (*self.dialogs("train"), *self.lessons):
            turns = list(map(_content, dialog.turns))
            checksum = zlib.crc32(ascii((dialog.profile, turns)).encode(), checksum)
        approved = self.assistant_file.read_bytes() if self.assistant_file else b""
        return zlib.crc32(approved, checksum)


def _content(turn: Turn) -> tuple[object, ...]:
    if isinstance(turn, UserTurn):
        return turn.text, turn.spans, ()
    if isinstance(turn, Say):
        return (
            turn.text,
            (),
            turn.result.items if turn.result else (),
            *turn.acts.items(),
            *[0] * (not turn.is_learnt),
            *filter(None, [turn.reply]),
        )
    return turn
