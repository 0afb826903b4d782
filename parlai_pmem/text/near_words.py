"""Finds the words within a few edits of one, without comparing it to all of them.

An edit adds, drops or changes a letter, or swaps two. Cut a word into one more piece than there
are edits, with a letter between each two: one piece then survives whole, and has hardly moved.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise, product

from rapidfuzz import process
from rapidfuzz.distance import OSA

from parlai_pmem.bulk import without_collections

Pieces = list[tuple[slice, dict[str, list[str]]]]  # where each is, and the words that have it there


class NearWords:
    def __init__(self, words: Iterable[str]) -> None:
        self._by_length: dict[int, list[str]] = defaultdict(list)
        for word in words:
            self._by_length[len(word)].append(word)
        self._pieces = cache(self._cut)

    def within(self, word: str, edits: int) -> list[str]:
        shifts = range(-edits, edits + 1)
        likely: set[str] = set()
        for length in self._by_length.keys() & {len(word) + shift for shift in shifts}:
            for (place, having), shift in product(self._pieces(length, edits), shifts):
                likely.update(having.get(word[place.start + shift : place.stop + shift], ()))
        found = process.extract(
            word, list(likely), scorer=OSA.distance, score_cutoff=edits, limit=None
        )
        return [each for each, _, _ in found]

    @without_collections()
    def _cut(self, length: int, edits: int) -> Pieces:
        starts = [nth * (length + 1) // (edits + 1) for nth in range(edits + 2)]
        pieces: Pieces = [(slice(a, max(a, b - 1)), defaultdict(list)) for a, b in pairwise(starts)]
        for place, having in pieces:
            for word in self._by_length[length]:
                having[word[place]].append(word)
        return pieces
