"""`pmem serve MODEL`: the assistant over HTTP, with a page to talk to it."""

from pathlib import Path

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.serving.api import create_app
from parlai_pmem.serving.guards import check_token
from parlai_pmem.serving.limits import Limits
from parlai_pmem.serving.server import serve
from parlai_pmem.tools.running import load_functions


def run(
    model: Path,
    tagger: Path | None,
    tools: Path | None,
    tool_timeout: int,
    kb: Path | None,
    fallback: str | None,
    no_match: str | None,
    caution: float | None,
    host: str,
    port: int,
    token: str | None,
    log: Path | None,
    **limits: int,
) -> int:
    check_token(token, host)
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
    app = create_app(assistant, token=token, log=log, limits=Limits(**limits))
    serve(app, host, port)
    return bool(app.state.conversations)  # those that are left couldn't be logged
