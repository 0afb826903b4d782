"""The calls of `pmem teach`'s page."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, Field, StringConstraints

from parlai_pmem.assistant.asides import listed_values
from parlai_pmem.dialogs.events import USER
from parlai_pmem.errors import InputError
from parlai_pmem.serving import schemas
from parlai_pmem.serving.classroom import Classroom
from parlai_pmem.serving.limits import Limits
from parlai_pmem.serving.web import Body, guarded_app

Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=Limits.max_characters)
]


class Talk(Body):
    profile: dict[str, str] = Field(default_factory=dict)
    now: str | None = None
    said: list[Annotated[str, Field(max_length=Limits.max_characters)]] = Field(
        min_length=1, max_length=Limits.max_turns
    )


class Correction(Talk):
    name: str = ""
    text: Text | None = None


class Wording(Body):
    name: str
    place: int = Field(0, ge=0)
    text: Text | None = None  # None drops the reply


class Synonym(Body):
    slot: Text
    value: Text
    words: Text


class Overview(BaseModel):
    replies: list[dict[str, Any]]
    tools: list[str]
    slots: dict[str, list[str]]
    attributes: dict[str, list[str]]
    can_undo: bool


def create_teach_app(classroom: Classroom, token: str | None = None) -> FastAPI:
    limits = Limits(max_body_bytes=Limits.max_history_bytes)
    app = guarded_app("pmem teach", "teach.html", token, limits, openapi_url=None)
    lock = threading.Lock()

    @contextmanager
    def in_turn() -> Iterator[None]:
        try:
            with lock:
                yield
        except InputError as error:
            raise HTTPException(422, str(error)) from None

    @app.get("/overview")
    def describe() -> Overview:
        ranker = classroom.assistant.ranker
        domain, values = ranker.domain, listed_values(ranker.domain)
        return Overview(
            replies=[
                {"name": r.name, "uses": r.uses, "say": [str(w.template) for w in r.wordings]}
                for r in domain.replies
            ],
            tools=list(domain.tools),
            slots={name: values.get(name, []) for name in domain.slots},
            attributes=ranker.attributes,
            can_undo=classroom.can_undo,
        )

    @app.get("/logs")
    def list_logs() -> list[dict[str, Any]]:
        with in_turn():
            return [
                {
                    "certainty": certainty,
                    "profile": dialog.profile,
                    "now": dialog.now and dialog.now.isoformat(),
                    "said": [turn.text for turn in dialog.turns if turn.speaker == USER],
                }
                for dialog, certainty in classroom.doubtful()
            ]

    @app.post("/answers")
    def hold(body: Talk) -> list[schemas.Answer]:
        with in_turn():
            answers = classroom.hold(body.profile, body.now, body.said)
        return list(map(schemas.Answer.model_validate, answers))

    @app.post("/corrections", status_code=204)
    def correct(body: Correction) -> None:
        with in_turn():
            classroom.correct(body.profile, body.now, body.said, body.name, body.text or "")

    @app.post("/wordings", status_code=204)
    def reword(body: Wording) -> None:
        with in_turn():
            if body.text:
                classroom.reword(body.name, body.place, body.text)
            else:
                classroom.drop(body.name)

    @app.post("/synonyms", status_code=204)
    def add_synonym(body: Synonym) -> None:
        with in_turn():
            classroom.add_synonym(body.slot, body.value, body.words)

    @app.post("/undo", status_code=204)
    def undo() -> None:
        with in_turn():
            classroom.undo()

    return app
