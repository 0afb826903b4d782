"""Slot data in CoNLL's format: a token and its BIO tag on each line, a blank line after a turn."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from parlai_pmem.bulk import without_collections
from parlai_pmem.dialogs import bio
from parlai_pmem.dialogs.events import Dialog, Turn
from parlai_pmem.dialogs.readers.lines import read_lines
from parlai_pmem.dialogs.readers.records import parse_text
from parlai_pmem.dialogs.readers.slot_data import turn_from_tokens
from parlai_pmem.errors import InputError, OnError, stop

_TAG = re.compile(r"O|(?P<prefix>[BIESLU])-(?P<slot>\S.*)")
_BEGINNINGS = "BSU"  # BIOES and BILOU say no more than BIO does
_WORD = re.compile(r"[^ ]+")  # other kinds of space may be part of a token
_NUMBER = re.compile(r"\d+(?:[.-]\d*)?")
_RANGE = re.compile(r"\d+-\d+")  # of words that are written as one, and follow it
_PROPERTY = re.compile(r"#+ ?[\w .-]+(?: =|:) ")  # as in "# intent = order"


class _Row(NamedTuple):
    line: int
    cells: Sequence[str]


@without_collections()
def read_conll(path: Path, on_error: OnError = stop) -> list[Dialog]:
    """Each turn is a dialog of its own, as the format has no system turns."""
    turns, dialogs = list(_turns(list(read_lines(path)))), []
    token_in = _token_reader(turns)
    for rows in turns:
        try:
            dialogs.append(Dialog((_turn(rows, token_in, path),), place=f"{path}:{rows[0].line}"))
        except InputError as error:
            on_error(error)
    return dialogs


def _turns(lines: Sequence[tuple[int, str]]) -> Iterator[list[_Row]]:
    widths = Counter(len(_cells(text)) for _, text in lines if text.strip() and text[0] != "#")
    for is_blank, group in groupby(lines, key=lambda line: not line[1].strip()):
        rows = [_Row(n, _cells(t)) for n, t in group if not (is_blank or _is_remark(t, widths))]
        if any(len(row.cells) == 2 and _is_sentence(*row.cells) for row in rows):
            yield from map(_words_of_sentence, rows)
        elif rows:
            yield rows


def _cells(text: str) -> list[str]:
    """Between tabs, a token may have spaces. A blank token is an empty cell."""
    if "\t" in text.strip(" \t"):
        return [cell.strip(" ") for cell in text.strip(" \t").split("\t")]
    cells = _WORD.findall(text.strip(" \t"))
    return ["", *cells] if len(cells) == 1 and text[0] in " \t" else cells


def _is_remark(text: str, widths: Counter[int]) -> bool:
    """A token may start with # too, but then its line is like the others."""
    if not text.startswith("#"):
        return text.startswith("-DOCSTART-")
    cells = _cells(text)
    is_like_others = len(cells) in (widths or (2,)) and _TAG.fullmatch(cells[-1])
    return not is_like_others or bool(_PROPERTY.match(text))


def _is_sentence(words: str, tags: str) -> bool:
    """As in ATIS: all of a turn's words, a tab, and all of its tags."""
    return len(each := tags.split()) > 1 and " " in words and all(map(_TAG.fullmatch, each[:2]))


def _words_of_sentence(row: _Row) -> list[_Row]:
    words, tags = row.cells[0].split(), row.cells[-1].split()
    if len(words) != len(tags) or not row.cells[1:]:
        return [_Row(row.line, ["\t".join(row.cells)])]  # which is refused in its turn
    pairs = list(zip(words, tags, strict=True))
    is_framed = (words[0], words[-1]) == ("BOS", "EOS") and words[2:]
    return [_Row(row.line, pair) for pair in (pairs[1:-1] if is_framed else pairs)]


def _token_reader(turns: Sequence[Sequence[_Row]]) -> Callable[[Sequence[str]], str]:
    """From a row's cells to its token, as most of the file's rows have it."""
    rows = [row.cells for rows in turns for row in rows]
    is_numbered = sum(bool(c[2:] and _NUMBER.fullmatch(c[0])) for c in rows) > 0.8 * len(rows)
    has_ranges = any(cells[0].isdecimal() for cells in rows)  # or else 3-1 is a turn and a word
    has_only_tags = 2 * sum(len(cells) == 2 for cells in rows) > len(rows)

    def token(cells: Sequence[str]) -> str:
        if is_numbered and cells[2:]:
            return "" if has_ranges and _RANGE.fullmatch(cells[0]) else cells[1]
        are_words = has_only_tags and any(map(str.islower, "".join(cells[1:-1])))  # unlike NNP
        return " ".join(cells[:-1]) if are_words else cells[0]

    return token


def _turn(rows: Sequence[_Row], token_in: Callable[[Sequence[str]], str], path: Path) -> Turn:
    tokens: list[str] = []
    tags = []
    slots: dict[str, int] = {}
    for line, cells in rows:
        if not cells[1:] or not (tag := _TAG.fullmatch(cells[-1])):
            shown = " ".join(cells)
            raise InputError(
                f"{path}:{line}: expected a token and then O, B-slot or I-slot, not {shown!r:.60}"
            )
        if not (token := token_in(cells)).strip():
            continue
        tokens.append(token)
        if tag["slot"]:
            slot = slots.setdefault(tag["slot"], len(slots))
            tags.append(bio.begin(slot) if tag["prefix"] in _BEGINNINGS else bio.inside(slot))
        else:
            tags.append(bio.OUTSIDE)
    names = list(slots)
    chunks = ((names[slot], first, after) for slot, first, after in bio.chunks_from_tags(tags))
    turn = turn_from_tokens(tokens, chunks)
    try:
        parse_text(turn.text)
    except InputError as error:
        raise InputError(f"{path}:{rows[0].line}: {error}; end turns with a blank line") from None
    return turn
