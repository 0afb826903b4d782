"""Cuts text into tokens that keep their offsets. Both models read through it."""

import re
import unicodedata
import zlib
from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import regex

from parlai_pmem.caching import cached_by_word

LONGEST_TOKEN = 1000  # normalizing takes quadratic time in a run of accents
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Tibetan}\p{Line_Break=Complex_Context}"
SPACED_LETTER = rf"[\p{{L}}--[{UNSPACED}]]\p{{M}}*"
# Letters and digits part ("7pm"). All else stands alone, one visible character at a time.
# Flags come first, as `\X` looks back over all those before one.
_TOKEN = regex.compile(rf"(?V1)(?:{SPACED_LETTER})+|\d+|\p{{RI}}{{2}}\p{{M}}*|(?![\s\p{{Cf}}])\X")
_ASCII_WORD = re.compile(r"([a-z]+|\d+|[^\s_])", re.ASCII)  # the same cuts, several times as fast
_UNSPACED = regex.compile(rf"[{UNSPACED}\u30fc]")  # with the long vowel of both kana
_ACCENT = re.compile("[\u0300-\u036f]")
_LOOK_ALIKES = str.maketrans({"\u2019": "'", "\u0131": "i", " ": None})
# Inside a figure such as 12.5 or 7:30, a code such as K44, or a word such as "it's".
_INSIDE = re.compile(
    r"(?<=\d)[.,:]\d|(?<=\d[.,:])\d|(?<=[A-Za-z])\d|(?<=\d)[A-Za-z]"
    r"|(?<=\w['\u2019])[A-Za-z]{1,2}\b"
)
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

Place = tuple[int, int]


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
    return unicodedata.normalize("NFKC", token[:LONGEST_TOKEN]).casefold()


@lru_cache(maxsize=1 << 11)
def words_of(text: str) -> tuple[str, ...]:
    return tuple(map(word_of, _TOKEN.findall(text)))


def split(text: str) -> list[str]:
    """The tokens as values are matched: without case or accents. `pizza_hut` is "Pizza Hut"."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return [_fold(token) for token in _TOKEN.findall(text) if token != "_"]


def split_with_places(text: str) -> tuple[list[str], list[Place]]:
    if text.isascii():
        pieces = _ASCII_WORD.split(text.lower())  # every other one is a word
        ends = accumulate(map(len, pieces))
        return pieces[1::2], list(zip(ends, ends, strict=False))
    matches = [match for match in _TOKEN.finditer(text) if match[0] != "_"]
    return [_fold(match[0]) for match in matches], [match.span() for match in matches]


def phrase(text: str) -> str:
    """What all spellings of one value have in common."""
    return " ".join(split(text))


def stands_alone(text: str, start: int, end: int) -> bool:
    """Whether a stretch is whole. The size S isn't in "it's", nor the price 12 in 12.5."""
    return not (_INSIDE.match(text, start) or _INSIDE.match(text, end))


def name_words(name: str) -> list[str]:
    """Of `max_price` or `FindRestaurants`."""
    return [word.lower() for word in _NAME_PART.findall(name)] or [name]


def in_words(name: str) -> str:
    return " ".join(name_words(name))


def stable_hash(text: str) -> int:
    return zlib.crc32(text.encode())


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def is_unspaced(text: str) -> bool:
    """Whether it has a script whose tokens are characters, and not words."""
    return not text.isascii() and bool(_UNSPACED.search(text))


def without_unspaced(text: str) -> str:
    """With a space in the place of each character of those scripts."""
    return text if text.isascii() else _UNSPACED.sub(" ", text)


def has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))


@cached_by_word
def _fold(token: str) -> str:
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", token[:LONGEST_TOKEN]))
    return bare.casefold().translate(_LOOK_ALIKES) or "?"
