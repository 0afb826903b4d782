"""The calls of `pmem serve`."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Response
from fastapi.security import HTTPBearer

from parlai_pmem.assistant.asides import example_questions, listed_values
from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.dialogs.readers.records import parse_profile
from parlai_pmem.errors import InputError
from parlai_pmem.serving import schemas
from parlai_pmem.serving.completions import api as completions
from parlai_pmem.serving.conversations import Conversations
from parlai_pmem.serving.limits import Limits
from parlai_pmem.serving.logbook import Logbook
from parlai_pmem.serving.stores.opening import open_store
from parlai_pmem.serving.stores.sqlite import SqliteStore
from parlai_pmem.serving.web import UserTurn, errors, guarded_app
from parlai_pmem.tools.threads import too_many_hang

_UNKNOWN = {404: "No such conversation: it may have ended or expired."}
_FULL = {429: "The open conversations are at the limit of their number or their memory."}
_TOO_LONG = {409: "The conversation is at its limit of turns, or its profile is of another model."}
_UNLOGGED = {507: "The log can't be written, so the conversation stays open."}

_Key = Annotated[
    str | None,
    Header(max_length=200, description="A turn that is sent again with its key applies only once."),
]


def create_app(
    assistant: Assistant,
    *,
    token: str | None = None,
    log: str | Path | None = None,
    store: str | Path | None = None,
    limits: Limits | None = None,
) -> FastAPI:
    """An ASGI application. Without a `store`, it must run as one process."""
    limits = limits or Limits()
    if assistant.tools:  # with none, the clients of /v1 may run them all
        assistant.backend.check()
    logbook, closing = Logbook(log) if log else None, ExitStack()
    if store:
        events = open_store(store)
    else:
        events = closing.enter_context(logbook.own_store()) if logbook else SqliteStore()
    served = assistant.for_serving()
    conversations = Conversations(served, limits, events, logbook, is_shared=bool(store))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing:
            async with conversations.expiring():
                yield

    app = guarded_app("pmem serve", "chat.html", token, limits, lifespan=lifespan)
    app.state.conversations = conversations
    # This only describes the token. The guard checks it, before any body is read.
    calls = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [])

    @calls.post("/conversations", responses=errors(_FULL))
    async def start_conversation(body: schemas.NewConversation | None = None) -> schemas.Started:
        """Without a body or a profile, nothing is known of the user."""
        body = body or schemas.NewConversation.model_validate({})
        try:
            profile = parse_profile(body.profile or {})
            id = await conversations.start(
                profile, body.now, is_logged=body.log, is_dry_run=body.dry_run
            )
            return schemas.Started(id=id)
        except InputError as error:
            raise HTTPException(422, str(error)) from None

    @calls.post(
        "/conversations/{id}/turns",
        responses=errors(_UNKNOWN | _TOO_LONG | _FULL),
        response_model=schemas.Answer,
    )
    async def send_turn(id: str, body: UserTurn, idempotency_key: _Key = None) -> Response:
        """The turns of one conversation apply in the order in which they arrive."""
        answer = await conversations.send(id, body.text, idempotency_key)
        return Response(answer, media_type="application/json")

    @calls.get("/conversations/{id}", responses=errors(_UNKNOWN), response_model_exclude_unset=True)
    async def read_conversation(id: str) -> schemas.Dialog:
        """The dialog so far, without the turns that fell back."""
        return schemas.Dialog(**await conversations.read(id))

    @calls.delete(
        "/conversations/{id}",
        responses=errors(_UNKNOWN | _UNLOGGED),
        response_model_exclude_unset=True,
    )
    async def end_conversation(id: str) -> schemas.Dialog:
        """Returns the whole dialog, once it is in the log if there is one."""
        return schemas.Dialog(**await conversations.finish(id))

    @calls.get("/model")
    async def describe_model() -> schemas.Model:
        """What the model knows, and the server's limits."""
        domain = assistant.ranker.domain
        return schemas.Model(
            attributes=assistant.ranker.attributes,
            slots=_slots(assistant),
            columns=list(domain.kb.columns),
            greeting=domain.repairs["hello"],
            examples=example_questions(domain),
            values=listed_values(domain),
            limits=limits,
            logged=bool(log),
        )

    @app.get("/health")
    async def check_health() -> schemas.Health:
        """Needs no token. It fails while the store does, or while too many calls hang."""
        await conversations.count()
        if too_many_hang():
            raise HTTPException(503, "too many calls of the tools or the look-up hang")
        return schemas.Health()

    completions.add_routes(calls, conversations)
    app.include_router(calls)
    return app


def _slots(assistant: Assistant) -> list[str]:
    """The ranker's, then those that only the tagger knows."""
    domain = assistant.ranker.domain
    labels = assistant.tagger.vocabulary.labels if assistant.tagger else ()
    tagged = (slot for label in labels for slot in label if domain.slot_named(slot) is None)
    return list(dict.fromkeys([*domain.gazetteer.slots, *tagged]))
