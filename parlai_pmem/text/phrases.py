"""Finds known phrases among a text's words, at a cost that doesn't depend on how many there are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache


@dataclass
class Phrases:
    keys: dict[str, tuple[int, ...]] = field(default_factory=dict)  # of each phrase
    _lengths: dict[str, tuple[int, ...]] = field(default_factory=dict)  # by their first word

    def copy(self) -> "Phrases":
        return Phrases(dict(self.keys), dict(self._lengths))

    def add(self, phrase: str, key: int) -> None:
        self.keys[phrase] = (*self.keys.get(phrase, ()), key)
        first = phrase.partition(" ")[0]
        self._lengths[first] = _longest_first(self._lengths.get(first, ()), phrase.count(" ") + 1)

    def find(self, words: Sequence[str]) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        """Each one's first word, the word after it, and its keys: leftmost first, then longest."""
        stop = 0
        for first, word in enumerate(words):
            if first < stop or word not in self._lengths:
                continue
            for length in self._lengths[word]:
                if first + length <= len(words) and (
                    keys := self.keys.get(" ".join(words[first : first + length]))
                ):
                    yield first, (stop := first + length), keys
                    break


@lru_cache(4096)  # so that a million words share a few tuples
def _longest_first(lengths: tuple[int, ...], another: int) -> tuple[int, ...]:
    return tuple(sorted({*lengths, another}, reverse=True))
