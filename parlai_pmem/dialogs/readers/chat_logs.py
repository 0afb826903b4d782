"""Chat logs as model providers keep them, with their tool calls.

OpenAI has `tool_calls` that `tool` messages answer, or the older `function_call` and `function`.
Anthropic has `tool_use` and `tool_result` among the parts of a message.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from parlai_pmem.dialogs.events import Call, Result, Say, Turn, UserTurn
from parlai_pmem.dialogs.readers.records import fields_of, get, parse_result, parse_text
from parlai_pmem.dialogs.readers.turns import parse_call, spoken_turn
from parlai_pmem.errors import InputError

_PROMPTS = ("system", "developer")
_SPOKEN = {"refusal", "audio"}  # which stand in for a message's content
_FIELDS = ("role", "content", "spans", "acts", "results", "tool_calls", "tool_call_id")


class ChatLog:
    """Takes the messages of one conversation in order. A result joins the call that it answers."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self._unanswered: list[tuple[Any, int]] = []  # each call's id, and its place in `turns`
        self._is_question_unknown = False  # the user's last message had only audio or an image

    def add(self, record: Any) -> None:
        match record:  # most messages are this plain, and need none of the checks below
            case {"role": "user" | "assistant" as role, "content": str(text)} if (
                len(record) == 2 and not self._is_question_unknown
            ):
                self.turns.append((UserTurn if role == "user" else Say)(parse_text(text)))
                return
        fields = fields_of(record, _FIELDS)
        role = get(fields, "role", str).strip().lower()
        if role in ("tool", "function"):
            self._answer(fields.get("tool_call_id"), fields.get("content"))
        elif role not in _PROMPTS:
            self._add_message(fields)

    def _add_message(self, fields: Mapping[str, Any]) -> None:
        calls = [
            (each.get("id"), parse_call(each.get("function", each)))
            for each in (fields_of(call, ("id",)) for call in get(fields, "tool_calls", list, []))
        ]
        if "function_call" in fields:
            calls.append((None, parse_call(fields["function_call"])))
        parts, has_results = _parts(fields.get("content")), False
        for part in parts:
            if part.get("type") == "tool_use":
                calls.append((part.get("id"), parse_call(part, arguments="input")))
            elif part.get("type") == "tool_result":
                self._answer(part.get("tool_use_id"), part.get("content"), part.get("is_error"))
                has_results = True
        is_plain = not (calls or isinstance(fields.get("content"), list) or _SPOKEN & fields.keys())
        text = (
            get(fields, "content", str)
            if is_plain
            else _text(fields.get("content")) or _words(fields)
        )
        turn = spoken_turn(fields["role"], text, fields)
        if calls and isinstance(turn, UserTurn):
            raise InputError("a tool call belongs in a message of the assistant")
        if isinstance(turn, UserTurn) and (text or not has_results):
            self._is_question_unknown = not (text or is_plain)
        is_learnt = not self._is_question_unknown and fields.get("weight") != 0
        if text.strip() or is_plain:
            self.turns.append(turn._replace(is_learnt=is_learnt) if isinstance(turn, Say) else turn)
        if calls:
            self._unanswered = [(id, at) for at, (id, _) in enumerate(calls, len(self.turns))]
            self.turns += (call._replace(is_learnt=is_learnt) for _, call in calls)

    def _answer(self, id: Any, content: Any, is_error: Any = False) -> None:
        """A result whose call isn't in the log is passed over, as a cut log may start with one."""
        for waiting in self._unanswered:
            if id is None or waiting[0] in (id, None):
                self._unanswered.remove(waiting)
                call = self.turns[waiting[1]]
                assert isinstance(call, Call)
                self.turns[waiting[1]] = call._replace(result=_result(content, bool(is_error)))
                return


def _parts(content: Any) -> list[dict[str, Any]]:
    return [fields_of(part, ("text",)) for part in content] if isinstance(content, list) else []


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return " ".join(filter(None, map(_words, _parts(content))))


def _words(part: Mapping[str, Any]) -> str:
    """Its text, its refusal, or the transcript of its audio."""
    audio = part.get("audio") or part.get("input_audio")
    fields = {**part, **fields_of(audio, ())} if isinstance(audio, Mapping) else part
    given = (get(fields, name, str, "").strip() for name in ("text", "refusal", "transcript"))
    return next(filter(None, given), "")


def _result(content: Any, is_error: bool) -> Result:
    """The content is JSON as text, perhaps in parts. Some logs have it decoded already."""
    match content:
        case [{"type": "text"}, *_]:
            content = _text(content)
    if is_error or (isinstance(content, str) and content.lower().startswith("error")):
        return parse_result({"error": content or "error"})
    if isinstance(content, str):
        with suppress(ValueError, RecursionError):
            content = json.loads(content)
    return parse_result(content)
