"""What the chat's and the judges' applications share: the guard, the errors and the page."""

import mimetypes
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, Field

from parlai_pmem.serving.guards import Guard, check_token, error_response
from parlai_pmem.serving.limits import Limits

STATIC = Path(__file__).with_name("static")
# Windows's registry may give others, which a browser then refuses.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}

_GUARDS_ERRORS = {
    400: "The body isn't valid JSON text.",
    401: "The server has a token, and the request doesn't.",
    403: "The request came from another site, or through another host name.",
    408: "The body came too slowly.",
    413: "The body or its text is too long.",
    422: "A field is missing, unknown or wrong.",
    500: "The server, or the builder's look-up, failed. The conversation is as it was.",
    503: "The server is stopping, or its store has failed. Send the call again, with its key.",
}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)  # a misspelt field mustn't pass unseen


class UserTurn(Body):
    text: str = Field(description="What the user says. An empty first turn lets the system open.")


class Error(BaseModel):
    detail: str = Field(description="The cause, in a sentence.")


def errors(causes: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`, for the OpenAPI description."""
    return {status: {"model": Error, "description": cause} for status, cause in causes.items()}


def guarded_app(title: str, page: str, token: str | None, limits: Limits, **more: Any) -> FastAPI:
    check_token(token)
    app = FastAPI(
        title=title,
        version=version("parlai_pmem"),
        docs_url=None,  # these two pages load scripts from another host
        redoc_url=None,
        # Traces would carry ids and exceptions' messages to any collector that is set up.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses=errors(_GUARDS_ERRORS),
        generate_unique_id_function=lambda route: route.name,
        **more,
    )
    app.add_middleware(Guard, token=token, limits=limits)
    for suffix, kind in _TYPES.items():
        mimetypes.add_type(kind, suffix)
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    async def show_page() -> FileResponse:
        return FileResponse(STATIC / page)

    @app.exception_handler(RequestValidationError)
    async def name_the_field(request: Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return error_response(request, HTTPException(422, "; ".join(faults)))

    @app.exception_handler(HTTPException)
    async def name_the_cause(request: Request, error: HTTPException) -> JSONResponse:
        return error_response(request, error)

    return app
