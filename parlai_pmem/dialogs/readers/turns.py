"""One turn of our own JSON format."""

from collections.abc import Mapping
from typing import Any

from parlai_pmem.dialogs.events import SYSTEM, USER, Call, Result, Say, Turn, UserTurn, is_look_up
from parlai_pmem.dialogs.readers.records import (
    fields_of,
    get,
    parse_acts,
    parse_arguments,
    parse_result,
    parse_span,
    parse_text,
    refuse_misspelt,
    whole,
)
from parlai_pmem.errors import InputError

_SPEAKERS = {"user": USER, "system": SYSTEM, "assistant": SYSTEM}


def parse_turn(record: Any) -> list[Turn]:
    """A turn with both a text and a call is two events."""
    match record:  # most turns are this plain, and need none of the checks below
        case {"speaker": "user" | "system" as speaker, "text": str(text)} if len(record) == 2:
            return [UserTurn(parse_text(text)) if speaker == USER else Say(parse_text(text))]
    fields = fields_of(record, ("speaker", "text", "spans", "acts", "results", "call"))
    name = get(fields, "speaker", str)
    has_results = "call" in fields or is_look_up(str(fields.get("text")))
    if has_results and not {"results", "error"} & fields.keys():
        refuse_misspelt(fields, "results")
    if "call" not in fields:
        if "text" not in fields:
            refuse_misspelt(fields, "call")
        return [spoken_turn(name, get(fields, "text", str), fields)]
    said = spoken_turn(name, get(fields, "text", str, ""), {**fields, "results": None})
    if isinstance(said, UserTurn):
        raise InputError('"call" belongs on a system turn')
    call = parse_call(fields["call"])._replace(
        result=_result(fields), is_learnt=fields.get("weight") != 0
    )
    return [said, call] if said.text.strip() else [call]


def parse_call(record: Any, arguments: str = "arguments") -> Call:
    fields = fields_of(record, ("name", arguments))
    if not (name := whole(get(fields, "name", str).strip(), "the tool's name")):
        raise InputError("the call has an empty name")
    if arguments not in fields:
        refuse_misspelt(fields, arguments)
    return Call(name, parse_arguments(fields.get(arguments, {})))


def spoken_turn(name: str, text: str, fields: Mapping[str, Any]) -> UserTurn | Say:
    speaker = _SPEAKERS.get(name.strip().lower())
    if speaker is None:
        raise InputError(f'the speaker {name!r:.40} must be "user" or "system" (or "assistant")')
    spans = tuple(parse_span(span, text) for span in get(fields, "spans", list, []))
    acts = parse_acts(fields.get("acts", {}))
    if speaker == USER:
        if fields.get("results"):
            raise InputError('"results" belongs on the system turn that looked them up')
        return UserTurn(parse_text(text), spans)
    result = _result(fields) if fields.get("results") else None
    return Say(parse_text(text), acts, result, is_learnt=fields.get("weight") != 0)


def _result(fields: Mapping[str, Any]) -> Result | None:
    if fields.get("error"):
        return parse_result({"error": fields["error"]})
    if "results" not in fields:
        return None
    is_one_name = isinstance(fields["results"], str) and "call" not in fields
    if not isinstance(fields["results"], list | tuple | Mapping | str) and "call" not in fields:
        raise InputError('"results" must be a list of names or of objects, or one object')
    return parse_result([fields["results"]] if is_one_name else fields["results"])
