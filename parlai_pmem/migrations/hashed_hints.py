"""Up to format 3, a tagger kept its knowledge base's values as hashes."""

from collections.abc import Iterator
from typing import Any

from parlai_pmem.dialogs.bio import Chunk
from parlai_pmem.text.tokens import Tokens, stable_hash, word_of
from parlai_pmem.values.hints import Hints

_LONGEST_VALUE = 8  # in tokens


class HashedHints(Hints):
    def __init__(self, hashes: list[list[int]]) -> None:
        self._hashes, self.kinds = hashes, len(hashes)
        numbered = reversed(list(enumerate(hashes)))
        self._columns = {value: column for column, values in numbered for value in values}

    def find(self, text: str, tokens: Tokens) -> Iterator[Chunk]:
        words, first = list(map(word_of, tokens.texts)), 0
        while self._hashes and first < len(words):
            for after in range(min(first + _LONGEST_VALUE, len(words)), first, -1):
                column = self._columns.get(stable_hash(" ".join(words[first:after])))
                if column is not None:
                    yield column, first, after
                    break
            else:
                after = first + 1
            first = after

    def describe(self) -> dict[str, Any]:
        return {"hashes": self._hashes}
