"""Dialogs as JSON Lines: our own shape, or that of a chat log."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from parlai_pmem.bulk import without_collections
from parlai_pmem.dialogs.events import Call, Dialog, Result, Say, Turn, UserTurn
from parlai_pmem.dialogs.readers.chat_logs import ChatLog
from parlai_pmem.dialogs.readers.lines import opened, read_lines, read_text
from parlai_pmem.dialogs.readers.records import (
    TOO_DEEP,
    fields_of,
    get,
    parse_now,
    parse_profile,
    refuse_misspelt,
    whole,
)
from parlai_pmem.dialogs.readers.turns import parse_turn
from parlai_pmem.errors import InputError, OnError, stop

MAX_TURNS = 10_000
_OPENING = 1000  # characters
_DOCUMENT = re.compile(
    r'\s*(?:\[\s*\{|\{[ \t]*\n|\{\s*"(?:dialog(?:ue)?s|conversations|data)":\s*\[)'
)


@without_collections()
def read_jsonl(path: Path, on_error: OnError = stop) -> list[Dialog]:
    """One dialog a line, or else one JSON document that has them."""
    with opened(path) as file:
        is_document = _DOCUMENT.match(file.read(_OPENING))
    if is_document:
        entries = enumerate(_dialogs_in(decode(read_text(path), path)), 1)
        records = ((f"{path}: dialog {number}", entry) for number, entry in entries)
    else:
        records = ((f"{path}:{n}", line) for n, line in read_lines(path) if line.strip())
    dialogs = []
    for place, record in records:
        try:
            dialogs.append(parse_dialog(record if is_document else decode(record, place), place))
        except InputError as error:
            on_error(error)
    return dialogs


def _dialogs_in(document: Any) -> list[Any]:
    """An array of them, an object with one such array, or a single one."""
    if isinstance(document, list):
        return document
    arrays = [each for each in document.values() if isinstance(each, list)]
    is_dialog = not {"turns", "messages"}.isdisjoint(map(str.lower, document))
    return arrays[0] if len(arrays) == 1 and not is_dialog else [document]


def parse_dialogs(records: Iterable[Mapping[str, Any] | Dialog]) -> list[Dialog]:
    """The dialogs that a Python call was given."""
    if isinstance(records, Mapping | str):
        raise InputError("dialogs: must be a list of dialogs; put a single one in a list")
    return [
        record if isinstance(record, Dialog) else parse_dialog(record, f"dialogs[{index}]")
        for index, record in enumerate(records)
    ]


def parse_dialog(record: Any, place: str) -> Dialog:
    try:
        fields = fields_of(record, ("id", "profile", "turns", "messages"))
        is_chat = "messages" in fields and "turns" not in fields
        if not is_chat and "turns" not in fields:
            refuse_misspelt(fields, "turns", "messages")
        records = get(fields, "messages" if is_chat else "turns", list)
        if len(records) > MAX_TURNS:
            raise InputError(f"has {len(records):,} turns, and the limit is {MAX_TURNS:,}")
        profile = parse_profile(fields.get("profile", {}))
        label = whole(str(fields.get("id", "")), '"id"')
        user = str(fields.get("user", fields.get("user_id", ""))).strip()
        now = parse_now(fields["now"]) if "now" in fields else None
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    log = ChatLog()
    for number, turn in enumerate(records, 1):
        try:
            if is_chat:
                log.add(turn)
            else:
                log.turns += parse_turn(turn)
        except InputError as error:
            raise InputError(f"{place}: turn {number}: {error}") from None
    return Dialog(tuple(log.turns), profile, id=label, place=place, now=now, user=user)


def to_record(dialog: Dialog) -> dict[str, Any]:
    """The inverse of `parse_dialog`."""
    return {
        **({"id": dialog.id} if dialog.id else {}),
        **({"user": dialog.user} if dialog.user else {}),
        **({"now": dialog.now.isoformat(timespec="seconds")} if dialog.now else {}),
        "profile": {**dialog.profile},
        "turns": [{"speaker": turn.speaker, **dict(_fields(turn))} for turn in dialog.turns],
    }


def _fields(turn: Turn) -> Iterator[tuple[str, Any]]:
    if isinstance(turn, Call):
        yield "call", {"name": turn.name, "arguments": {**turn.arguments}}
    else:
        yield "text", turn.text
    if isinstance(turn, UserTurn):
        if turn.spans:
            yield "spans", [span._asdict() for span in turn.spans]
        return
    if not turn.is_learnt:
        yield "weight", 0
    if isinstance(turn, Say) and turn.acts:
        yield "acts", {act: list(slots) for act, slots in turn.acts.items()}
    if turn.result:
        yield ("error", turn.result.error) if turn.result.error else ("results", _json(turn.result))


def _json(result: Result) -> Any:
    items = [item if isinstance(item, str) else {**item} for item in result.items]
    if not result.fields:
        return items
    return {**result.fields, "items": items} if items else {**result.fields}


def decode(text: str, place: str | Path) -> Any:
    """Of a line, or of a whole file."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"{error.msg} (column {error.colno})"
        if isinstance(place, Path):
            raise InputError(f"{place}:{error.lineno}: isn't one JSON document: {cause}") from None
        raise InputError(f"{place}: isn't a whole JSON dialog on one line: {cause}") from None
    except ValueError as error:  # a number of thousands of digits
        raise InputError(f"{place}: {error}") from None
    except RecursionError:
        raise InputError(f"{place}: {TOO_DEEP}") from None
