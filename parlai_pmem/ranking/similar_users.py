"""What the global memory holds: utterances of training dialogs, grouped by their users' profiles.

Each group has two memories, from two halves of its dialogs. A training dialog reads the half that
it isn't in, so it never reads itself. Every other dialog reads the first.
"""

import random
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from parlai_pmem.dialogs.dialog import USER, Dialog
from parlai_pmem.ranking.scores import IMPOSSIBLE
from parlai_pmem.ranking.vocabulary import Bags, pack, unpack

MIN_GROUP_SIZE = 10  # dialogs; a smaller group backs off to a wider one
MAX_GROUPS = 256
MAX_UTTERANCES = 1024  # distinct ones, over all groups


class Sample(NamedTuple):
    profile: Sequence[int]
    half: int
    utterances: Sequence[bytes]


class GlobalEntries(NamedTuple):
    utterances: Bags  # U, of which the first is empty
    log_counts: Tensor  # [2 * groups, U]


@dataclass
class SimilarUsers:
    attributes: list[int]  # that a group shares; the last is the first to go when backing off
    groups: list[list[int]]  # each group's values of the first few of those
    utterances: list[list[int]]
    counts: list[list[tuple[int, int]]]  # for each half of each group: (utterance, how often)

    @classmethod
    def gather(
        cls, samples: Sequence[Sample], attributes: Sequence[int], size: int, min_dialogs: int
    ) -> "SimilarUsers":
        attributes = sorted(attributes, key=lambda at: len({s.profile[at] for s in samples}))
        members: dict[tuple[int, ...], list[Sample]] = defaultdict(list, {(): []})
        for sample in random.sample(samples, len(samples)):
            shared = tuple(sample.profile[at] for at in attributes)
            for length in range(len(shared) + 1):
                members[shared[:length]].append(sample)
        groups = [key for key in members if not key or len(members[key]) >= MIN_GROUP_SIZE]
        groups = sorted(groups, key=lambda key: (-len(members[key]), len(key)))[:MAX_GROUPS]

        dialogs = Counter(each for sample in samples for each in dict.fromkeys(sample.utterances))
        common = [each for each, n in dialogs.most_common(MAX_UTTERANCES) if n >= min_dialogs]
        numbers = {utterance: number for number, utterance in enumerate(common, 1)}
        counts = []
        for key in groups:
            for half in range(2):
                drawn: list[int] = []
                for sample in members[key]:
                    if sample.half == half and len(drawn) < size:
                        drawn += filter(None, map(numbers.get, sample.utterances))
                counts.append(list(Counter(drawn[:size]).items()))
        utterances = [[], *(list(unpack(utterance)) for utterance in common)]
        return cls(attributes, list(map(list, groups)), utterances, counts)

    def memory_for(self, profile: Sequence[int], training_on: Dialog | None = None) -> int:
        key = tuple(profile[at] for at in self.attributes)
        while key not in self._numbers:
            key = key[:-1]
        return 2 * self._numbers[key] + (1 - half_of(training_on) if training_on else 0)

    def entries(self) -> GlobalEntries:
        log_counts = torch.full((len(self.counts), len(self.utterances)), IMPOSSIBLE)
        for row, counts in zip(log_counts, self.counts, strict=True):
            utterances, times = zip(*(counts or [(0, 1)]), strict=True)
            row[list(utterances)] = torch.tensor(times).log()
        return GlobalEntries(Bags.of(list(map(pack, self.utterances))), log_counts)

    @cached_property
    def _numbers(self) -> dict[tuple[int, ...], int]:
        return {tuple(key): number for number, key in enumerate(self.groups)}


def half_of(dialog: Dialog) -> int:
    """By the user's opening words, which a dialog's copies under other profiles share."""
    opening = [turn.text for turn in dialog.turns if turn.speaker == USER][:2]
    return zlib.crc32(ascii(opening).encode()) % 2
