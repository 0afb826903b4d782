"""The calls of `pmem serve`."""

from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, HTTPException
from fastapi.security import HTTPBearer

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.dialogs.readers.records import parse_profile
from parlai_pmem.errors import InputError
from parlai_pmem.serving import schemas
from parlai_pmem.serving.conversations import Conversations
from parlai_pmem.serving.journal import Journal
from parlai_pmem.serving.limits import Limits
from parlai_pmem.serving.web import UserTurn, errors, guarded_app

_UNKNOWN = {404: "No such conversation: it may have ended or expired."}
_FULL = {429: "The open conversations are at the limit of their number or their memory."}
_TOO_LONG = {409: "The conversation is at its limit of turns."}
_UNLOGGED = {507: "The log can't be written, so the conversation stays open."}


def create_app(
    assistant: Assistant,
    *,
    token: str | None = None,
    log: str | Path | None = None,
    limits: Limits | None = None,
) -> FastAPI:
    """An ASGI application. It holds the conversations, so it must run as one process."""
    limits = limits or Limits()
    assistant.backend.check()
    conversations = Conversations(assistant, limits, Journal(log) if log else None)
    app = guarded_app(
        "pmem serve", "chat.html", token, limits, lifespan=lambda _: conversations.running()
    )
    app.state.conversations = conversations
    # This only describes the token. The guard checks it, before any body is read.
    calls = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [])

    @calls.post("/conversations", responses=errors(_FULL))
    async def start_conversation(body: schemas.NewConversation | None = None) -> schemas.Started:
        """Without a body or a profile, nothing is known of the user."""
        body = body or schemas.NewConversation.model_validate({})
        try:
            profile = parse_profile(body.profile or {})
            return schemas.Started(
                id=conversations.start(profile, body.now, body.log, body.dry_run)
            )
        except InputError as error:
            raise HTTPException(422, str(error)) from None

    @calls.post("/conversations/{id}/turns", responses=errors(_UNKNOWN | _TOO_LONG | _FULL))
    async def send_turn(id: str, body: UserTurn) -> schemas.Answer:
        """The turns of one conversation apply in the order in which they arrive."""
        return schemas.Answer.model_validate(await conversations.send(id, body.text))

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
            limits=limits,
            logged=bool(log),
        )

    @app.get("/health")
    async def check_health() -> schemas.Health:
        """Needs no token. The port opens once the model is loaded, so any answer means ready."""
        return schemas.Health()

    app.include_router(calls)
    return app


def _slots(assistant: Assistant) -> list[str]:
    """The ranker's, then those that only the tagger knows."""
    domain = assistant.ranker.domain
    labels = assistant.tagger.vocabulary.labels if assistant.tagger else ()
    tagged = (slot for label in labels for slot in label if domain.slot_named(slot) is None)
    return list(dict.fromkeys([*domain.gazetteer.slots, *tagged]))
