"""Dialogs as JSON: our own shape, and the `messages` shape of chat logs."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from parlai_pmem.bulk import without_collections
from parlai_pmem.dialogs.events import SYSTEM, USER, Acts, Dialog, Profile, Span, Speaker, Turn
from parlai_pmem.dialogs.readers.lines import read_lines
from parlai_pmem.errors import InputError, OnError, did_you_mean, stop

MAX_TURNS = 10_000
MAX_TEXT_LENGTH = 100_000
MAX_NESTING = 50

_SPEAKERS: dict[str, Speaker] = {"user": USER, "system": SYSTEM, "assistant": SYSTEM}
_UNSPOKEN_ROLES = ("system", "developer", "tool", "function")  # a chat log's prompts and tools
_JSON_NAMES = {str: "text", int: "a whole number", list: "a list", dict: "an object"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"nests more than {MAX_NESTING} levels deep"


@without_collections()
def read_jsonl(path: Path, on_error: OnError = stop) -> list[Dialog]:
    dialogs = []
    for number, line in read_lines(path):
        if line.strip() in ("[", "{") or line.startswith("[{"):
            raise InputError(
                f"{path}:{number}: isn't JSON Lines; put each whole dialog on one line, "
                "with no [ ] around them and no commas between"
            )
        if line.strip():
            place = f"{path}:{number}"
            try:
                dialogs.append(parse_dialog(_decode(line, place), place))
            except InputError as error:
                on_error(error)
    return dialogs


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
        fields = _fields(record, ("id", "profile", "turns", "messages"))
        is_chat = "messages" in fields and "turns" not in fields
        records = _get(fields, "messages" if is_chat else "turns", list)
        if len(records) > MAX_TURNS:
            raise InputError(f"has {len(records):,} turns, and the limit is {MAX_TURNS:,}")
        profile = parse_profile(fields.get("profile", {}))
        label = _whole(str(fields.get("id", "")), '"id"')
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    turns = []
    for number, turn in enumerate(records, 1):
        try:
            turns.append(_parse_message(turn) if is_chat else _parse_turn(turn))
        except InputError as error:
            raise InputError(f"{place}: turn {number}: {error}") from None
    return Dialog(tuple(filter(None, turns)), profile, id=label, place=place)


def parse_profile(record: Any) -> Profile:
    if not isinstance(record, Mapping):
        raise InputError('"profile" must be an object, such as {"age": "young"}')
    for attribute, value in record.items():
        if isinstance(value, list | dict):
            raise InputError(f"the profile's {attribute!r} must be one value")
    return {
        _whole(str(attribute), "the profile"): _whole(str(value), "the profile")
        for attribute, value in record.items()
        if value not in (None, "") and value == value  # NaN is how pandas writes a missing value
    }


def parse_text(text: Any) -> str:
    if not isinstance(text, str):
        raise InputError(f"the text must be a string, not {text!r:.40}")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(
            f"the text has {len(text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}"
        )
    return _whole(text, "the text")


def parse_acts(record: Any) -> Acts:
    if not isinstance(record, Mapping):
        raise InputError('"acts" must be an object, such as {"request": ["city"]}')
    acts: dict[str, list[str]] = {}
    for act, slots in record.items():
        targets = _names(slots or [], f"the slots of the act {act!r:.40}")
        acts.setdefault(_whole(str(act), "an act").lower(), []).extend(targets)
    return {act: tuple(slots) for act, slots in acts.items()}


def to_record(dialog: Dialog) -> dict[str, Any]:
    """The inverse of `parse_dialog`."""
    turns = []
    for turn in dialog.turns:
        extras = {
            "spans": [span._asdict() for span in turn.spans],
            "acts": {act: list(slots) for act, slots in turn.acts.items()},
            "results": list(turn.results),
        }
        given = {name: value for name, value in extras.items() if value}
        turns.append({"speaker": turn.speaker, "text": turn.text, **given})
    return {
        **({"id": dialog.id} if dialog.id else {}),
        "profile": {**dialog.profile},
        "turns": turns,
    }


def _decode(line: str, place: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        cause = f"{error.msg} (column {error.colno})"
        raise InputError(f"{place}: isn't a whole JSON dialog on one line: {cause}") from None
    except ValueError as error:  # a number of thousands of digits
        raise InputError(f"{place}: {error}") from None
    except RecursionError:
        raise InputError(f"{place}: {_TOO_DEEP}") from None


def _parse_turn(record: Any) -> Turn:
    match record:  # most turns are this plain, and need none of the checks below
        case {"speaker": "user" | "system" as speaker, "text": str(text)} if len(record) == 2:
            return Turn(_SPEAKERS[speaker], parse_text(text))
    fields = _fields(record, ("speaker", "text", "spans", "acts", "results"))
    return _build_turn(_get(fields, "speaker", str), _get(fields, "text", str), fields)


def _parse_message(record: Any) -> Turn | None:
    match record:
        case {"role": "user" | "assistant" as role, "content": str(text)} if len(record) == 2:
            return Turn(_SPEAKERS[role], parse_text(text))
    fields = _fields(record, ("role", "content", "spans", "acts", "results", "tool_calls"))
    role = _get(fields, "role", str)
    if role.strip().lower() in _UNSPOKEN_ROLES or (
        "tool_calls" in fields and not fields.get("content")
    ):
        return None
    if isinstance(parts := fields.get("content"), list):
        text = "".join(_get(_fields(part, ("text",)), "text", str, "") for part in parts)
    else:
        text = _get(fields, "content", str)
    return _build_turn(role, text, fields)


def _build_turn(name: str, text: str, fields: Mapping[str, Any]) -> Turn:
    speaker = _SPEAKERS.get(name.strip().lower())
    if speaker is None:
        raise InputError(f'the speaker {name!r:.40} must be "user" or "system" (or "assistant")')
    if speaker == USER and fields.get("results"):
        raise InputError('"results" belongs on the system turn that looked them up')
    return Turn(
        speaker,
        parse_text(text),
        tuple(_parse_span(span, text) for span in _get(fields, "spans", list, [])),
        parse_acts(fields.get("acts", {})),
        _names(fields.get("results", []), '"results"'),
    )


def _parse_span(record: Any, text: str) -> Span:
    fields = _fields(record, ("slot", "start", "end"))
    slot = _whole(_get(fields, "slot", str), '"slot"')
    span = Span(slot, _get(fields, "start", int), _get(fields, "end", int))
    if span.end > len(text):
        raise InputError(
            f"span {span.start}-{span.end} ends past the text ({len(text)} characters)"
        )
    if not 0 <= span.start < span.end:
        raise InputError(f"span {span.start}-{span.end} must start at 0 or later, before its end")
    return span


def _names(names: Any, what: str) -> tuple[str, ...]:
    if isinstance(names, str):
        names = (names,)
    if not isinstance(names, list | tuple) or not all(type(name) in (str, int) for name in names):
        raise InputError(f"{what} must be a list of names")
    return tuple(_whole(str(name), what) for name in names)


def _whole(text: str, what: str) -> str:
    """JSON can spell text that can't be printed or stored as UTF-8."""
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError(f"{what} has half of a surrogate pair, such as an emoji cut in two")
    return text


def _fields(record: Any, known: tuple[str, ...]) -> dict[str, Any]:
    """An object's fields. Logs carry others of their own, which pass unless they look misspelt."""
    if not isinstance(record, Mapping):
        raise InputError(f"expected an object, not {record!r:.40}")
    fields = {str(key).lower(): value for key, value in record.items() if value is not None}
    for key, value in fields.items():
        if key not in known:
            _check_nesting(value, MAX_NESTING)
            absent = tuple(name for name in known if name not in fields)
            if suggestion := _suggest(key, absent, likeness=0.8):
                raise InputError(f"unknown field {key!r:.40}{suggestion}")
    return fields


_suggest = lru_cache(maxsize=256)(did_you_mean)  # a log repeats its own fields on every turn


def _check_nesting(value: Any, levels_left: int) -> None:
    if isinstance(value, list | dict):
        if not levels_left:
            raise InputError(_TOO_DEEP)
        for child in value.values() if isinstance(value, dict) else value:
            _check_nesting(child, levels_left - 1)


def _get(fields: Mapping[str, Any], name: str, kind: type, default: Any = None) -> Any:
    value = fields.get(name, default)
    if value is None:
        raise InputError(f'the field "{name}" is missing')
    if not isinstance(value, (list, tuple) if kind is list else kind) or isinstance(value, bool):
        raise InputError(f'"{name}" must be {_JSON_NAMES[kind]}, not {value!r:.40}')
    return value
