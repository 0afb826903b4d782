"""Slot data in CoNLL's format: a token and its BIO tag on each line, a blank line after a turn."""

import re
from itertools import groupby
from pathlib import Path

from parlai_pmem.bulk import without_collections
from parlai_pmem.dialogs import bio
from parlai_pmem.dialogs.events import Dialog, Turn
from parlai_pmem.dialogs.readers.lines import read_lines
from parlai_pmem.dialogs.readers.records import parse_text
from parlai_pmem.dialogs.readers.slot_data import turn_from_tokens
from parlai_pmem.errors import InputError, OnError, stop

_TAG = re.compile(r"O|(?P<prefix>[BIESLU])-(?P<slot>.+)")
_BEGINNINGS = "BSU"  # BIOES and BILOU say no more than BIO does
_COLUMN = re.compile(r"[^ \t]+")  # other kinds of space may be part of a token


@without_collections()
def read_conll(path: Path, on_error: OnError = stop) -> list[Dialog]:
    """Each turn is a dialog of its own, as the format has no system turns."""
    dialogs = []
    for is_blank, group in groupby(read_lines(path), key=lambda line: not line[1].strip()):
        lines = [] if is_blank else [line for line in group if not _is_remark(line[1])]
        if lines:
            try:
                dialogs.append(Dialog((_turn(lines, path),), place=f"{path}:{lines[0][0]}"))
            except InputError as error:
                on_error(error)
    return dialogs


def _is_remark(line: str) -> bool:
    is_comment = line.startswith("#") and not _TAG.fullmatch(line.split()[-1])
    return is_comment or line.startswith("-DOCSTART-")


def _turn(lines: list[tuple[int, str]], path: Path) -> Turn:
    tokens, tags = [], []
    slots: dict[str, int] = {}
    for number, line in lines:
        token, *others = _COLUMN.findall(line)
        if not others or not (tag := _TAG.fullmatch(others[-1])):
            raise InputError(
                f"{path}:{number}: expected a token and then O, B-slot or I-slot, not {line!r:.60}"
            )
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
        raise InputError(f"{path}:{lines[0][0]}: {error}; end turns with a blank line") from None
    return turn
