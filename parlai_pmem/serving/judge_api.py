"""The calls of `pmem judge`'s page. No answer has anything that tells the models apart."""

import asyncio
from typing import Annotated

from fastapi import FastAPI, Header
from pydantic import BaseModel, StringConstraints

from parlai_pmem.serving.panel import Panel
from parlai_pmem.serving.scores import SIDES, Share
from parlai_pmem.serving.web import Body, UserTurn, guarded_app

SECONDS_PER_TURN = 0.25  # at least, or the faster model would show

_Key = Annotated[str | None, Header(max_length=200)]


class Judge(Body):
    judge: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]


class Verdict(Body):
    task_completion: Share
    satisfaction: Share


class OpenRound(BaseModel):
    id: str
    profile: dict[str, str]
    goal: str
    turns: list[dict[str, str]]


class Progress(BaseModel):
    scored: int
    total: int
    round: OpenRound | None


class Replies(BaseModel):
    replies: list[str]


def create_judge_app(panel: Panel, token: str | None = None) -> FastAPI:
    app = guarded_app("pmem judge", "judge.html", token, panel.limits, openapi_url=None)

    @app.post("/rounds")
    async def deal(body: Judge) -> Progress:
        shown = None
        if round := panel.deal(body.judge):
            shown = OpenRound(id=round.id, turns=round.turns, **panel.cases[round.case]._asdict())
        total = len(SIDES) * len(panel.cases)
        return Progress(scored=panel.count_scored(body.judge), total=total, round=shown)

    @app.post("/rounds/{id}/turns")
    async def send_turn(id: str, body: UserTurn, idempotency_key: _Key = None) -> Replies:
        loop = asyncio.get_running_loop()
        due = loop.time() + SECONDS_PER_TURN
        replies = panel.send(id, body.text, idempotency_key)
        await asyncio.sleep(due - loop.time())
        return Replies(replies=replies)

    @app.post("/rounds/{id}/scores", status_code=204)
    async def score(id: str, body: Verdict) -> None:
        panel.score(id, body.task_completion, body.satisfaction)

    return app
