"""The endpoint's requests and responses, as OpenAI's clients know them."""

import json
import secrets
import time
from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from parlai_pmem.dialogs.readers.jsonl import parse_dialog
from parlai_pmem.errors import InputError
from parlai_pmem.serving.completions.answering import Completer, Completion
from parlai_pmem.serving.conversations import Conversations
from parlai_pmem.tools.running import nested

MODEL = "pmem"
_NO_TOKENS = dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), 0)


class _Function(BaseModel):
    name: str


class _Tool(BaseModel):
    function: _Function | None = None


class ChatRequest(BaseModel):
    """Settings of sampling, and any other fields, are passed over."""

    model: str = MODEL
    messages: list[dict[str, Any]]
    tools: list[_Tool] | None = Field(None, description="Those that the client runs itself.")
    stream: bool | None = False
    n: Literal[1] | None = 1
    user: str | None = Field(None, description="Tells apart two users whose histories are alike.")
    profile: dict[str, Any] | None = None
    now: str | None = None


class ChatCompletion(BaseModel):
    id: str
    object: str
    created: int
    model: str
    choices: list[dict[str, Any]]
    usage: dict[str, int]
    declined: bool = Field(description="The turn wasn't understood: pass it on.")
    needs_person: bool


class Models(BaseModel):
    object: str = "list"
    data: list[dict[str, Any]]


def add_routes(router: APIRouter, served: Conversations) -> None:
    completer = Completer(served)

    @router.post("/v1/chat/completions", response_model=ChatCompletion)
    async def complete_chat(body: ChatRequest) -> Response:
        """The client sends the whole history each time."""
        tools = {each.function.name for each in body.tools or () if each.function}
        record = body.model_dump(include={"messages", "user", "profile", "now"})
        try:
            completion = await completer.complete(parse_dialog(record, "the request"), tools)
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        return _streamed(completion, body.model) if body.stream else _whole(completion, body.model)

    @router.get("/v1/models")
    async def list_models() -> Models:
        return Models(data=[{"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}])


def _whole(completion: Completion, model: str) -> Response:
    choice = {"index": 0, "message": _message(completion), "finish_reason": _end(completion)}
    return JSONResponse(_envelope(completion, model, "chat.completion") | {"choices": [choice]})


def _streamed(completion: Completion, model: str) -> Response:
    """A reply is chosen whole, so it is one chunk."""
    envelope = _envelope(completion, model, "chat.completion.chunk")
    chunks = (
        json.dumps(envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": end}]})
        for delta, end in ((_message(completion), None), ({}, _end(completion)))
    )
    events = "".join(f"data: {each}\n\n" for each in (*chunks, "[DONE]"))
    return Response(events, media_type="text/event-stream")


def _envelope(completion: Completion, model: str, kind: str) -> dict[str, Any]:
    return {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "object": kind,
        "created": int(time.time()),
        "model": model,
        "usage": _NO_TOKENS,
        "declined": completion.is_declined,
        "needs_person": completion.needs_person,
    }


def _message(completion: Completion) -> dict[str, Any]:
    refusal = completion.text if completion.is_declined else None
    message = {"role": "assistant", "content": completion.text or None, "refusal": refusal}
    if not (call := completion.call):
        return message
    function = {"name": call.name, "arguments": json.dumps(nested(call.arguments))}
    id = f"call_{secrets.token_hex(12)}"
    return message | {
        "tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]
    }


def _end(completion: Completion) -> str:
    return "tool_calls" if completion.call else "stop"
