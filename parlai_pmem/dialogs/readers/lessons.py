"""taught.jsonl: conversations up to a wrong turn, each with what the builder says was right."""

import json
from pathlib import Path
from typing import Any

from parlai_pmem.dialogs.events import Call, Dialog, Say, UserTurn
from parlai_pmem.dialogs.readers.jsonl import decode, parse_dialog, to_record
from parlai_pmem.dialogs.readers.lines import read_lines
from parlai_pmem.dialogs.readers.records import get
from parlai_pmem.errors import InputError, OnError, stop

LESSONS_FILE = "taught.jsonl"


def read_lessons(path: Path, on_error: OnError = stop) -> tuple[Dialog, ...]:
    """Each ends with its reply or its call. For the same words, the latest stands."""
    lessons = {}
    for number, line in read_lines(path):
        try:
            if line.strip():
                lesson = _lesson(decode(line, place := f"{path}:{number}"), place)
                texts = tuple(turn.text for turn in lesson.turns[:-1])
                lessons[texts, frozenset(lesson.profile.items())] = lesson
        except InputError as error:
            on_error(error)
    return tuple(lessons.values())


def lesson_line(dialog: Dialog, name: str, *, is_tool: bool) -> str:
    record = to_record(dialog) | {"call" if is_tool else "reply": name}
    return json.dumps(record, ensure_ascii=False) + "\n"


def _lesson(record: Any, place: str) -> Dialog:
    dialog = parse_dialog(record, place)
    try:
        is_tool = "call" in record
        name = get(record, "call" if is_tool else "reply", str)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    context = (t if isinstance(t, UserTurn) else t._replace(is_learnt=False) for t in dialog.turns)
    return dialog.with_turns([*context, Call(name) if is_tool else Say("", reply=name)])
