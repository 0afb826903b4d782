"""`pmem serve MODEL`: the assistant over HTTP, with a page to talk to it."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.errors import InputError
from parlai_pmem.serving.api import create_app
from parlai_pmem.serving.guards import check_token
from parlai_pmem.serving.limits import Limits
from parlai_pmem.serving.server import serve
from parlai_pmem.serving.stores.opening import open_store
from parlai_pmem.serving.workers import serve_in_workers
from parlai_pmem.tools.running import load_functions


def run(host: str, port: int, workers: int, **options: Any) -> int:
    check_token(options["token"], host)
    if workers > 1:
        if not options["store"]:
            raise InputError("--workers needs a --store, where they share the conversations")
        open_store(options["store"])  # so that they don't race to make it
        serve_in_workers(partial(_app, **options), workers, host, port)
        return 0
    serve(app := _app(**options), host, port)
    logbook = app.state.conversations.logbook
    return bool(logbook and logbook.unlogged)


def _app(
    model: Path,
    tagger: Path | None,
    tools: Path | None,
    tool_timeout: int,
    kb: Path | None,
    fallback: str | None,
    no_match: str | None,
    caution: float | None,
    token: str | None,
    log: Path | None,
    store: str | None,
    **limits: int,
) -> FastAPI:
    # One turn at a time is too little work for a GPU.
    assistant = Assistant.load(
        model,
        tagger,
        tools=load_functions(tools) if tools else None,
        timeout=tool_timeout,
        kb=kb,
        fallback=fallback,
        no_match=no_match,
        caution=caution,
        device="cpu",
    )
    try:
        assistant.backend.check()
    except InputError as error:
        if tools:
            raise
        print(f"Only /v1/chat/completions can be used, as {error}", file=sys.stderr)
    return create_app(assistant, token=token, log=log, store=store, limits=Limits(**limits))
