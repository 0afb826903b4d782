"""Cuts text into tokens that keep their offsets, and describes each token's spelling."""

import unicodedata
import zlib
from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import regex

from parlai_pmem.caching import cached_by_word

SPELLING_BUCKETS, SPELLING_FEATURES = 4096, 9

_LONGEST_TOKEN = 1000  # normalizing takes quadratic time in a run of accents
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Tibetan}\p{Line_Break=Complex_Context}"
SPACED_LETTER = rf"[\p{{L}}--[{_UNSPACED}]]\p{{M}}*"
# Letters and digits part ("7pm"). All else stands alone, one visible character at a time.
# Flags come first, as `\X` looks back over all those before one.
_TOKEN = regex.compile(rf"(?V1)(?:{SPACED_LETTER})+|\d+|\p{{RI}}{{2}}\p{{M}}*|(?![\s\p{{Cf}}])\X")


class Tokens(NamedTuple):
    texts: list[str]
    starts: list[int]
    ends: list[int]

    def covering(self, start: int, end: int) -> tuple[int, int]:
        """The first token that overlaps `text[start:end]`, and the one after the last."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end)


def tokenize(text: str) -> Tokens:
    """A blank text has one empty token, so that each turn takes a step of the LSTM."""
    matches = list(_TOKEN.finditer(text))
    if not matches:
        return Tokens([""], [0], [0])
    return Tokens(
        [match[0] for match in matches],
        [match.start() for match in matches],
        [match.end() for match in matches],
    )


@cached_by_word
def word_of(token: str) -> str:
    """What a token's spellings in any letter case or Unicode form have in common."""
    return unicodedata.normalize("NFKC", token[:_LONGEST_TOKEN]).casefold()


@lru_cache(maxsize=1 << 11)
def words_of(text: str) -> tuple[str, ...]:
    return tuple(map(word_of, _TOKEN.findall(text)))


@cached_by_word
def read_token(token: str) -> tuple[str, tuple[int, ...]]:
    """Its word, and buckets of its shape and affixes: hashed, so no model stores a rare word."""
    word = word_of(token)
    shape = "".join(
        map(_character_class, unicodedata.normalize("NFC", token[:_LONGEST_TOKEN])[:12])
    )
    affixes = word[:1], word[:2], word[:3], word[:4], word[-1:], word[-2:], word[-3:]
    features = _outline(shape), shape.lower(), *affixes
    return word, tuple(map(_bucket, range(SPELLING_FEATURES), features))


def stable_hash(text: str) -> int:
    return zlib.crc32(text.encode())


@lru_cache(maxsize=1 << 14)  # new words are mostly made of old affixes
def _bucket(number: int, feature: str) -> int:
    return stable_hash(f"{number} {feature}") % SPELLING_BUCKETS


@lru_cache(maxsize=1 << 8)
def _outline(shape: str) -> str:
    return "".join(kind for kind, _ in groupby(shape))


@lru_cache(maxsize=1 << 8)
def _character_class(character: str) -> str:
    if character.isalpha():
        return "X" if character.isupper() else "x"
    return "9" if character.isdigit() else "."
