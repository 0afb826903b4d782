"""Numbers in running text, in digits or in words."""

import re
from typing import NamedTuple

from text_to_num import find_numbers

from parlai_pmem.text.tokens import split_with_places

FIGURE = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:[.,]\d+)?"
_MOST_DIGITS = 15
_GROUPED = re.compile(r"\d{1,3}(,\d{3})+(\.\d+)?")


class InDigits(NamedTuple):
    """A text in lower case, with number words as digits: "the third" is "the 3rd"."""

    text: str
    starts: list[int]  # where each of its characters began in the original
    ends: list[int]

    def original(self, start: int, end: int) -> tuple[int, int]:
        return self.starts[start], self.ends[end - 1]


class _Word(NamedTuple):
    """A token, as text2num takes them."""

    word: str

    def text(self) -> str:
        return self.word

    def nt_separated(self, previous: "_Word") -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return not self.word.isascii()


def in_digits(text: str) -> InDigits:
    words, places = split_with_places(text)
    characters = [character.lower()[0] for character in text]
    starts, ends = list(range(len(text))), list(range(1, len(text) + 1))
    for number in reversed(find_numbers(list(map(_Word, words)), "en", 0)):
        start, end, size = places[number.start][0], places[number.end - 1][1], len(number.text)
        if words[number.start : number.end] not in (["o"], ["oh"]):  # a zero only when spelt out
            characters[start:end] = number.text
            starts[start:end], ends[start:end] = [start] * size, [end] * size
    return InDigits("".join(characters), starts, ends)


def canonical_number(figure: str) -> str:
    """One spelling for "1,200.50", "1200.5" and "1200,5". A long code stays as it is."""
    plain = figure.replace(",", "" if _GROUPED.fullmatch(figure) else ".")
    return plain if len(plain) > _MOST_DIGITS else f"{float(plain):.15g}"
