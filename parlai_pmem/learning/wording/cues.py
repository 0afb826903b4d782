"""Finds the few words by which a turn shows something, such as that it asks for the address."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Set
from typing import TypeVar

T = TypeVar("T")

_NAMED, _DOUBT = 4, 2  # made-up cases: that a name's word shows it, and that any word doesn't


def cues(
    cases: Mapping[T, Set[str]], showing: Set[T], name: Collection[str], precision: float
) -> Iterator[str]:
    """Greedily, the name's words first, each with this precision on the cases that are left."""
    left = dict(cases)
    seen = Counter(word for words in left.values() for word in words)
    hits = Counter(word for case in showing for word in left[case])

    def merit(word: str) -> float:
        prior = _NAMED * (word in name)
        return (hits[word] + prior) / (seen[word] + prior + _DOUBT)

    likely = sorted(word for word in {*hits, *name} if merit(word) >= precision)
    while likely := [word for word in likely if merit(word) >= precision]:
        likely.remove(cue := max(likely, key=lambda word: (word in name, merit(word))))
        yield cue
        for case in [case for case, words in left.items() if cue in words]:
            seen.subtract(words := left.pop(case))
            hits.subtract(words if case in showing else ())
