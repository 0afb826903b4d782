"""Turns as lines that people read and type.

system: request(people, time) For how many, and when?
for [two](people) at [7 pm](time)
"""

import re
from collections.abc import Iterable

from parlai_pmem.dialogs.events import Say, Span
from parlai_pmem.dialogs.readers.slot_data import group_acts

SYSTEM_PREFIX = "system:"

_SPAN = re.compile(r"\[(?P<value>[^\[\]]+)\]\((?P<slot>[^()]+)\)")
_ACT = re.compile(r"\s*(?P<act>[^\s()]+)\((?P<slots>[^()]*)\)")


def mark_up(text: str, spans: Iterable[Span]) -> str:
    """Spans that nest are written one inside the other."""
    marks = []
    for order, span in enumerate(sorted(spans, key=lambda span: (span.start, -span.end))):
        # At one offset, spans close before others open, the innermost first.
        marks += [(span.start, order + 1, "["), (span.end, -order, f"]({span.slot})")]
    parts, done = [], 0
    for offset, _, mark in sorted(marks):
        parts += [text[done:offset], mark]
        done = offset
    return "".join([*parts, text[done:]])


def read_spans(marked: str, text: str) -> list[Span]:
    """The spans of `text` that a reply marks. A value that isn't in the text starts at -1."""
    spans, markup_length = [], 0
    for match in _SPAN.finditer(marked):
        value, start = match["value"], match.start() - markup_length
        if not text.startswith(value, start):
            start = text.find(value)
        spans.append(Span(match["slot"], start, start + len(value)))
        markup_length += len(match[0]) - len(value)
    return spans


def write_system_turn(turn: Say) -> str:
    acts = [f"{act}({', '.join(slots)})" for act, slots in turn.acts.items()]
    return " ".join([SYSTEM_PREFIX, *acts, turn.text]).rstrip()


def read_system_turn(line: str) -> Say | None:
    """None if the line is the user's."""
    if not line.lstrip().lower().startswith(SYSTEM_PREFIX):
        return None
    rest, acts = line.lstrip()[len(SYSTEM_PREFIX) :], []
    while match := _ACT.match(rest):
        acts += [(match["act"], slot.strip()) for slot in match["slots"].split(",")]
        rest = rest[match.end() :]
    return Say(rest.strip(), acts=group_acts(acts))
