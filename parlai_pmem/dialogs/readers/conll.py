"""Slot data in CoNLL's format: a token and its BIO tag on each line, a blank line after a turn."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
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
_PROPERTY = re.compile(r"#+ ?[\w .-]+(?: =|:) ")  # as in "# intent = order"


class _Row(NamedTuple):
    line: int
    cells: Sequence[str]


@without_collections()
def read_conll(path: Path, on_error: OnError = stop) -> list[Dialog]:
    """Each turn is a dialog of its own, as the format has no system turns."""
    turns, dialogs = list(_turns(list(read_lines(path)))), []
    column = int(_are_numbered(turns))
    for rows in turns:
        try:
            dialogs.append(Dialog((_turn(rows, column, path),), place=f"{path}:{rows[0].line}"))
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


def _are_numbered(turns: Sequence[Sequence[_Row]]) -> bool:
    """Whether the first column counts the words of each turn, or of the whole file."""
    firsts = [[row.cells[0] for row in rows if row.cells[2:]] for rows in turns]
    return any(firsts) and all(
        all(len(each) < 10 and each.isdecimal() for each in own) for own in firsts
    )


def _turn(rows: Sequence[_Row], column: int, path: Path) -> Turn:
    tokens: list[str] = []
    tags = []
    slots: dict[str, int] = {}
    for line, cells in rows:
        if not cells[1:] or not (tag := _TAG.fullmatch(cells[-1])):
            shown = " ".join(cells)
            raise InputError(
                f"{path}:{line}: expected a token and then O, B-slot or I-slot, not {shown!r:.60}"
            )
        if not (token := cells[:-1][column : column + 1]) or not token[0].strip():
            continue
        tokens += token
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
