"""Splits text into words, in a form that ignores how it was typed."""

import re
import unicodedata
from functools import lru_cache

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces: each stands alone
_LETTERS = rf"(?:[^\W\d_{_IDEOGRAPHS}][\u0300-\u036f]*)+"
# Underscores separate words, so `pizza_hut` is "Pizza Hut". "It's" is `it` and `'s`, so that
# the size "S" isn't found in it.
_WORD = re.compile(rf"\d+(?:[.,]\d+)*|(?:(?<=\w)['\u2019])?{_LETTERS}|[^\s_]")


def split(text: str) -> list[str]:
    return [_fold(word) for word in _WORD.findall(text)]


def split_with_places(text: str) -> tuple[list[str], list[tuple[int, int]]]:
    matches = list(_WORD.finditer(text))
    return [_fold(match[0]) for match in matches], [match.span() for match in matches]


def phrase(text: str) -> str:
    """What all spellings of one value have in common."""
    return " ".join(split(text))


@lru_cache(maxsize=100_000)
def _fold(word: str) -> str:
    word = unicodedata.normalize("NFKC", word).casefold().replace("\u2019", "'")
    return word.replace(",", ".") if word[0].isdigit() else word
