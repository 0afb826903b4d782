"""What a corpus's labels say of its system turns. A teacher scores by it, and no model sees it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from parlai_pmem.dialogs.corpus import Corpus


class Meant(NamedTuple):
    move: str  # "" where the turn has no label
    facts: Mapping[str, Sequence[str]]  # that it tells, each in its spellings


class KeyedCorpus(NamedTuple):
    corpus: Corpus  # only texts and calls
    key: Mapping[tuple[str, int], Meant]  # by a dialog's id and a turn's place in it
    committing: frozenset[str]  # the tools that book or buy
