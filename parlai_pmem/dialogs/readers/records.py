"""Checks the parts of a JSON record, and says in plain words what is wrong with one."""

import json
import math
import re
from collections.abc import Mapping
from datetime import date, datetime, time
from functools import lru_cache
from typing import Any

from parlai_pmem.dialogs.events import Acts, Fields, Profile, Result, Span
from parlai_pmem.errors import InputError, did_you_mean

MAX_TEXT_LENGTH = 100_000
MAX_NESTING = 50
TOO_DEEP = f"nests more than {MAX_NESTING} levels deep"

_JSON_NAMES = {str: "text", int: "a whole number", list: "a list", dict: "an object"}
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_profile(record: Any) -> Profile:
    if not isinstance(record, Mapping):
        raise InputError('"profile" must be an object, such as {"age": "young"}')
    for attribute, value in record.items():
        if isinstance(value, list | dict):
            raise InputError(f"the profile's {attribute!r} must be one value")
    return {
        whole(str(attribute), "the profile"): whole(str(value), "the profile")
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
    return whole(text, "the text")


def parse_acts(record: Any) -> Acts:
    if not isinstance(record, Mapping):
        raise InputError('"acts" must be an object, such as {"request": ["city"]}')
    acts: dict[str, list[str]] = {}
    for act, slots in record.items():
        targets = names_in(slots or [], f"the slots of the act {act!r:.40}")
        acts.setdefault(whole(str(act), "an act").lower(), []).extend(targets)
    return {act: tuple(slots) for act, slots in acts.items()}


def parse_span(record: Any, text: str) -> Span:
    fields = fields_of(record, ("slot", "start", "end"))
    slot = whole(get(fields, "slot", str), '"slot"')
    span = Span(slot, get(fields, "start", int), get(fields, "end", int))
    if span.end > len(text):
        raise InputError(
            f"span {span.start}-{span.end} ends past the text ({len(text)} characters)"
        )
    if not 0 <= span.start < span.end:
        raise InputError(f"span {span.start}-{span.end} must start at 0 or later, before its end")
    return span


def parse_now(moment: Any) -> datetime:
    """A time zone is dropped: "tomorrow" goes by the clock that the moment was given in."""
    if isinstance(moment, datetime):
        return moment.replace(tzinfo=None)
    if isinstance(moment, date):
        return datetime.combine(moment, time())
    try:
        return datetime.fromisoformat(moment.strip()).replace(tzinfo=None)
    except (AttributeError, ValueError):
        raise InputError(f'"now" must be an ISO date, as 2027-03-01, not {moment!r:.40}') from None


def parse_arguments(arguments: Any) -> Fields:
    """An object, or its JSON as providers log it. A null argument is one that was left out."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            raise InputError(f"the call's arguments aren't JSON: {arguments!r:.60}") from None
    if not isinstance(arguments, Mapping):
        raise InputError(f"the call's arguments must be an object, not {arguments!r:.40}")
    return {name: value for name, value in _flattened(arguments).items() if value is not None}


def parse_result(returned: Any) -> Result:
    """A list has items. An object has fields, and perhaps one list of objects as its items."""
    _check_nesting(returned, MAX_NESTING)
    if isinstance(returned, list | tuple):
        return Result(tuple(map(_item, returned)))
    if not isinstance(returned, Mapping):
        return Result() if returned in (None, "") else Result(fields={"result": _plain(returned)})
    if returned.get("error"):
        return Result(error=whole(str(returned["error"]), "the error"))
    fields = _flattened(returned)
    lists = [name for name, value in fields.items() if _holds_objects(value)]
    items = tuple(map(_item, fields[lists[0]])) if lists else ()
    kept = {name: value for name, value in fields.items() if name not in lists and value != []}
    return Result(items, kept)


def _item(item: Any) -> str | Fields:
    if isinstance(item, Mapping):
        return _flattened(item)
    if type(item) not in (str, int):
        raise InputError(f"a result must be an item's name or an object, not {item!r:.40}")
    return whole(str(item), "a result")


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(each, Mapping) for each in value)


def _flattened(record: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    if not prefix:
        _check_nesting(record, MAX_NESTING)
    fields: dict[str, Any] = {}
    for key, value in record.items():
        name = prefix + whole(str(key), "a field's name")
        fields |= (
            _flattened(value, f"{name}.") if isinstance(value, Mapping) else {name: _plain(value)}
        )
    return fields


def _plain(value: Any) -> Any:
    """As JSON has it. A tool may also return dates, decimals and the like, and a log NaN."""
    if isinstance(value, list | tuple):
        return [_flattened(each) if isinstance(each, Mapping) else _plain(each) for each in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else whole(str(value), "a value")


def names_in(names: Any, what: str) -> tuple[str, ...]:
    if isinstance(names, str):
        names = (names,)
    if not isinstance(names, list | tuple) or not all(type(name) in (str, int) for name in names):
        raise InputError(f"{what} must be a list of names")
    return tuple(whole(str(name), what) for name in names)


def whole(text: str, what: str) -> str:
    """JSON can spell text that can't be printed or stored as UTF-8."""
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError(f"{what} has half of a surrogate pair, such as an emoji cut in two")
    return text


def fields_of(record: Any, known: tuple[str, ...]) -> dict[str, Any]:
    """An object's fields. Logs carry others of their own."""
    if not isinstance(record, Mapping):
        raise InputError(f"expected an object, not {record!r:.40}")
    fields = {str(key).lower(): value for key, value in record.items() if value is not None}
    for key, value in fields.items():
        if key not in known:
            _check_nesting(value, MAX_NESTING)
    return fields


def refuse_misspelt(fields: Mapping[str, Any], *needed: str) -> None:
    """For fields that are missing where they are needed."""
    for key in fields:
        if suggestion := _suggest(key, needed, likeness=0.8):
            raise InputError(f"unknown field {key!r:.40}{suggestion}")


_suggest = lru_cache(maxsize=256)(did_you_mean)  # a log repeats its own fields on every turn


def _check_nesting(value: Any, levels_left: int) -> None:
    if isinstance(value, list | dict):
        if not levels_left:
            raise InputError(TOO_DEEP)
        for child in value.values() if isinstance(value, dict) else value:
            _check_nesting(child, levels_left - 1)


def get(fields: Mapping[str, Any], name: str, kind: type, default: Any = None) -> Any:
    value = fields.get(name, default)
    if value is None:
        refuse_misspelt(fields, name)
        raise InputError(f'the field "{name}" is missing')
    if not isinstance(value, (list, tuple) if kind is list else kind) or isinstance(value, bool):
        raise InputError(f'"{name}" must be {_JSON_NAMES[kind]}, not {value!r:.40}')
    return value
