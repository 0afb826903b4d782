"""The words of a text, as rankers of formats 1 to 3 cut them."""

import re
import unicodedata
from itertools import accumulate

from parlai_pmem.caching import cached_by_word

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces: each stands alone
_MARKS = "\u0300-\u036f\u0900-\u0963\u0981-\u0df4\u0e31-\u0e4e"  # accents; Indic and Thai vowels
_LETTERS = rf"(?:[^\W\d_{_IDEOGRAPHS}]++|[{_MARKS}]++)++"
_ACCENT = re.compile("[\u0300-\u036f]")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_TRAILING_ZEROS = re.compile(r"\.00?$|(?<=\.\d)0$")
# Underscores separate words, so `pizza_hut` is "Pizza Hut". "It's" is `it` and `'s`, so that
# the size "S" isn't found in it.
_WORD = re.compile(rf"(\d+(?:[.,]\d+)*|(?:(?<=\w)['\u2019])?{_LETTERS}|[^\s_])")
_LONGEST_WORD = 1000  # normalizing takes quadratic time in a run of accents
_DECIMAL = re.compile(r"[.,]\d")


def split(text: str) -> list[str]:
    if _is_plain(text):
        return _WORD.findall(text.lower())
    return list(map(_fold, _WORD.findall(text)))


def split_with_places(text: str) -> tuple[list[str], list[tuple[int, int]]]:
    is_plain = _is_plain(text)
    pieces = _WORD.split(text.lower() if is_plain else text)  # every other one is a word
    ends = accumulate(map(len, pieces))
    places = list(zip(ends, ends, strict=False))
    return pieces[1::2] if is_plain else list(map(_fold, pieces[1::2])), places


def phrase(text: str) -> str:
    """What all spellings of one value have in common."""
    return " ".join(split(text))


def _is_plain(text: str) -> bool:
    """Whether `_fold` would do no more than lower its words."""
    return text.isascii() and len(text) <= _LONGEST_WORD and not _DECIMAL.search(text)


@cached_by_word
def _fold(word: str) -> str:
    """One form for "José" and "JOSE", and one for "1,200.50", "1200.5" and "1200,5"."""
    word = _ACCENT.sub("", unicodedata.normalize("NFKD", word[:_LONGEST_WORD])).casefold() or word
    if not word[0].isdigit():
        return word.replace("\u2019", "'").replace(" ", "") or "?"
    return _TRAILING_ZEROS.sub("", word.replace(",", "" if _THOUSANDS.fullmatch(word) else "."))
