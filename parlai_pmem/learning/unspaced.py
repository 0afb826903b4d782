"""Finds what replies repeat in scripts without spaces, where nothing marks a word's edges.

A value is the longest run of characters that the system says only after the user has.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, takewhile

from parlai_pmem.dialogs.events import USER, Dialog, Say
from parlai_pmem.text.tokens import is_unspaced, split, split_with_places

Run = tuple[str, ...]

_LONGEST = 12  # characters
_ENOUGH_DIALOGS = 2000
_RARE = 5  # dialogs. In fewer, the user may have had the reply's own wording by chance.
_TOLERANCE = 0.1  # in the share of dialogs where the user said a run first
_STEM = 2  # characters that the words of a kind may share, as the names of days do


def repeated_runs(dialogs: Sequence[Dialog]) -> set[str]:
    """As `phrase` spells them."""
    dialogs = [each for each in dialogs if any(is_unspaced(turn.text) for turn in each.turns)]
    runs = _Runs(dialogs[:: max(1, len(dialogs) // _ENOUGH_DIALOGS)])
    found = {value for shared in runs.shared for value in runs.values_in(shared)}

    def is_padded(run: Run) -> bool:
        """Another reply shows that the value ends sooner."""
        inner = (each for each in _within(run) if each in found and 1 < len(each) < len(run))
        return any(runs.repeated[each] <= 1.25 * runs.repeated[run] for each in inner)

    return {" ".join(run) for run in found if not is_padded(run)}


def without_shared_wording(values: list[str]) -> list[str]:
    """Where users always have the reply's words around a value, those seem to be a part of it."""
    if len(values) < 2 or not all(map(is_unspaced, values)):
        return values
    words, places = zip(*map(split_with_places, values), strict=True)
    head, tail = _common_start(words), _common_start([each[::-1] for each in words])
    varying = min(map(len, words)) - head - tail
    if varying < 1 or (not (head and tail) and head + tail <= _STEM):
        return values
    if varying == 1:  # one character is in too many other words, so it keeps a neighbour
        if head and (not tail or _script(words[0][head - 1]) == _script(words[0][head])):
            head -= 1
        else:
            tail -= min(tail, _STEM)
    return [
        text[own[head][0] : own[-1 - tail][1]] for text, own in zip(values, places, strict=True)
    ]


def _common_start(runs: Sequence[Sequence[str]]) -> int:
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*runs, strict=False))))


def _script(character: str) -> str:
    return unicodedata.name(character[0], "").partition(" ")[0]


class _Runs:
    """Counts, for each run of characters, the dialogs that have it."""

    def __init__(self, dialogs: Sequence[Dialog]) -> None:
        self.most_users = max(1, 0.6 * len(dialogs))
        self.users, self.led, self.repeated = Counter[Run](), Counter[Run](), Counter[Run]()
        runs_of = cache(lambda text: frozenset(r for s in _stretches(text) for r in _within(s)))
        in_replies: set[tuple[Run, int, int]] = set()
        for dialog in dialogs:
            heard: set[Run] = set()
            led: set[Run] = set()
            followed: set[Run] = set()
            for turn in dialog.turns:
                if turn.speaker == USER:
                    heard |= runs_of(turn.text)
                elif isinstance(turn, Say):
                    led |= runs_of(turn.text) - heard
                    followed |= runs_of(turn.text) & heard
                    for stretch in _stretches(turn.text):
                        in_replies.update((stretch, *each) for each in _shared(stretch, heard))
            self.users.update(heard)
            self.led.update(led)
            self.repeated.update(followed - led)
        self.shared = {stretch[first:stop] for stretch, first, stop in in_replies}
        # The replies' own characters on each side of what they repeat.
        echoes = [(s, a, b) for s, a, b in in_replies if b - a > 1 and self._is_echo(s[a:b])]
        self.before = {stretch[first - 1] for stretch, first, _ in echoes if first}
        self.after = {stretch[stop] for stretch, _, stop in echoes if stop < len(stretch)}

    def values_in(self, run: Run) -> list[Run]:
        places = [(a, b) for a, b in _places(len(run)) if self._is_echo(run[a:b])]
        if not (places := [(a, b) for a, b in places if b - a > 1] or places):
            return []
        shares = {(a, b): self._share_repeated(run[a:b]) for a, b in places}
        least = max(shares.values()) - _TOLERANCE
        first, stop = max((p for p in places if shares[p] >= least), key=lambda p: p[1] - p[0])
        rest = [each for part in (run[:first], run[stop:]) for each in self.values_in(part)]
        return [*map(self._trimmed, self._parts(run[first:stop])), *rest]

    def _parts(self, run: Run) -> list[Run]:
        """A day and a head count stand together, but each is far commoner than the pair."""

        def commonness(cut: int) -> int:
            return min(self.repeated[p] * self._is_echo(p) for p in (run[:cut], run[cut:]))

        cut = max(range(2, len(run) - 1), key=commonness, default=0)
        if cut and commonness(cut) >= 2 * self.repeated[run]:
            return [*self._parts(run[:cut]), *self._parts(run[cut:])]
        return [run]

    def _trimmed(self, run: Run) -> Run:
        if len(run) > 2 and self.repeated[run] < _RARE:
            if run[-1] in self.after and self._is_echo(run[:-1]):
                return self._trimmed(run[:-1])
            if run[0] in self.before and self._is_echo(run[1:]):
                return self._trimmed(run[1:])
        return run

    def _is_echo(self, run: Run) -> bool:
        is_repeated = self.repeated[run] >= max(1, 2 * self.led[run])
        return is_repeated and self.users[run] <= self.most_users and is_unspaced("".join(run))

    def _share_repeated(self, run: Run) -> float:
        return self.repeated[run] / (self.repeated[run] + self.led[run])


def _stretches(text: str) -> list[Run]:
    """Between punctuation and the words of other scripts."""
    groups = groupby(split(text), lambda word: word.isdigit() or is_unspaced(word))
    return [tuple(words) for is_kept, words in groups if is_kept]


def _places(length: int) -> Iterator[tuple[int, int]]:
    return ((a, b) for a in range(length) for b in range(a + 1, min(a + _LONGEST, length) + 1))


def _within(run: Run) -> Iterator[Run]:
    return (run[first:stop] for first, stop in _places(len(run)))


def _shared(stretch: Run, heard: set[Run]) -> Iterator[tuple[int, int]]:
    """The places of what the user said, each as long as it can be."""
    stop = 0
    for first in range(len(stretch)):
        reached = stop = max(stop, first)
        while stop < len(stretch) and stretch[first : stop + 1] in heard:
            stop += 1
        if stop > reached:
            yield first, stop
