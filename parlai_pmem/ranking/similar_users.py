"""What the global memory holds: utterances of training dialogs, grouped by their users' profiles.

Each group has two memories, from two halves of its dialogs. A training dialog reads the half that
it isn't in, so it never reads itself. Every other dialog reads the first.
"""

import hashlib
import random
import zlib
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import torch
from torch import Tensor

from parlai_pmem.caching import cached_on_argument
from parlai_pmem.dialogs.events import USER, Dialog, UserTurn, candidates_of
from parlai_pmem.dialogs.people import support
from parlai_pmem.ranking.inputs.vocabulary import Bags, pack, unpack
from parlai_pmem.ranking.layers.scores import IMPOSSIBLE

MIN_GROUP_SIZE = 10  # dialogs; a smaller group backs off to a wider one
MAX_GROUPS = 256
MAX_UTTERANCES = 1024  # distinct ones, over all groups


class Sample(NamedTuple):
    profile: Sequence[int]
    dialog: Dialog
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
    stock_openings: list[int]  # hashes of those that one profile has used more than once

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

        by_dialog = {sample.dialog: sample for sample in samples}
        people = support(by_dialog, lambda dialog: by_dialog[dialog].utterances)
        common = [each for each, n in people.most_common(MAX_UTTERANCES) if n >= min_dialogs]
        numbers = {utterance: number for number, utterance in enumerate(common, 1)}
        openings = support(by_dialog, lambda d: [(_opening(d), *by_dialog[d].profile)])
        stock = {opening for (opening, *_), n in openings.items() if n >= max(min_dialogs, 2)}
        halves = {sample.dialog: _half_of(sample.dialog, stock) for sample in samples}
        counts = []
        for key in groups:
            for half in range(2):
                drawn: list[int] = []
                for sample in members[key]:
                    if halves[sample.dialog] == half and len(drawn) < size:
                        drawn += filter(None, map(numbers.get, sample.utterances))
                counts.append(list(Counter(drawn[:size]).items()))
        utterances = [[], *(list(unpack(utterance)) for utterance in common)]
        return cls(attributes, list(map(list, groups)), utterances, counts, sorted(stock))

    def memory_for(self, profile: Sequence[int], training_on: Dialog | None = None) -> int:
        key = tuple(profile[at] for at in self.attributes)
        while key not in self._numbers:
            key = key[:-1]
        half = 1 - _half_of(training_on, self._stock) if training_on else 0
        return 2 * self._numbers[key] + half

    def entries(self) -> GlobalEntries:
        log_counts = torch.full((len(self.counts), len(self.utterances)), IMPOSSIBLE)
        for row, counts in zip(log_counts, self.counts, strict=True):
            utterances, times = zip(*(counts or [(0, 1)]), strict=True)
            row[list(utterances)] = torch.tensor(times).log()
        return GlobalEntries(Bags.of(list(map(pack, self.utterances))), log_counts)

    @cached_property
    def _stock(self) -> set[int]:
        return set(self.stock_openings)

    @cached_property
    def _numbers(self) -> dict[tuple[int, ...], int]:
        return {tuple(key): number for number, key in enumerate(self.groups)}


@cached_on_argument
def _opening(dialog: Dialog) -> int:
    """A hash of what the user says before any results, which copies under other profiles share."""
    turns = takewhile(lambda turn: isinstance(turn, UserTurn) or not turn.result, dialog.turns)
    return zlib.crc32(ascii([turn.text for turn in turns if turn.speaker == USER]).encode())


def _half_of(dialog: Dialog, stock_openings: Container[int]) -> int:
    """Copies stay together. Dialogs that merely open alike must not: the half that they read
    would tell the network what their users say.
    """
    if (opening := _opening(dialog)) not in stock_openings:
        return opening % 2
    identity = dialog.place, dialog.id, [(turn.text, candidates_of(turn)) for turn in dialog.turns]
    return hashlib.sha256(ascii(identity).encode()).digest()[0] % 2
