"""What each request must pass, and what keeps users' words out of the console."""

import asyncio
import json
import logging
import re
import secrets
import traceback
from ipaddress import ip_address

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from parlai_pmem.errors import InputError
from parlai_pmem.serving.limits import Limits
from parlai_pmem.serving.stores.store import StoreError

log = logging.getLogger(__name__)

SECONDS_FOR_A_BODY = 30

_PUBLIC = re.compile(r"/(|health|openapi\.json|static/\w+\.\w+)")
_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")
_RESPONSE_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}


class Guard:
    """ASGI middleware. Without a token, it admits only requests from this machine."""

    def __init__(self, app: ASGIApp, token: str | None, limits: Limits) -> None:
        self.app, self.token, self.limits = app, token, limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        has_answered = False

        async def answer(message: Message) -> None:
            nonlocal has_answered
            if message["type"] == "http.response.start":
                has_answered = True
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        try:
            request = Request(scope, receive)
            self._admit(request)
            body = await self._read_json(request)
            # `curl -d` and urllib call any body a form. Real forms have been refused by their site.
            MutableHeaders(scope=scope)["content-type"] = "application/json"
            return await self.app(scope, _replay(body, receive), answer)
        except ClientDisconnect:
            return
        except HTTPException as error:
            refusal = error
        except asyncio.CancelledError:  # uvicorn would print its traceback
            refusal = HTTPException(503, "the server is stopping")
        except StoreError as error:
            log.error(f"The store failed: {error}")
            refusal = HTTPException(503, "the store of conversations has failed; try again")
        except Exception as error:
            log_without_message(error)
            refusal = HTTPException(500, "the server failed; its console shows where")
        if not has_answered:
            await error_response(Request(scope), refusal)(scope, receive, answer)

    def _admit(self, request: Request) -> None:
        if not self.token and not _is_local(request):
            raise HTTPException(403, "without a token, this server answers only at localhost")
        if _PUBLIC.fullmatch(
            request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        ):
            return
        if _is_from_another_site(request):
            raise HTTPException(403, "another site's page may not call this server")
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if self.token and not (
            scheme.lower() == "bearer"
            and secrets.compare_digest(given.encode(), self.token.encode())
        ):
            raise HTTPException(
                401,
                "the token is missing or wrong; send the header 'Authorization: Bearer TOKEN'",
                {"www-authenticate": "Bearer"},
            )

    async def _read_json(self, request: Request) -> bytes:
        has_history = request.scope["path"].endswith("/v1/chat/completions")
        most = self.limits.max_history_bytes if has_history else self.limits.max_body_bytes
        body = bytearray()
        try:
            async with asyncio.timeout(SECONDS_FOR_A_BODY):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > most:
                        raise HTTPException(413, f"the body is over {most:,} bytes")
        except TimeoutError:
            raise HTTPException(408, f"the body took over {SECONDS_FOR_A_BODY} seconds") from None
        try:
            json.dumps(json.loads(body or b"null"), ensure_ascii=False).encode()
        except UnicodeEncodeError:
            cause = "has half of a surrogate pair, such as an emoji cut in two"
            raise HTTPException(400, f"the body {cause}") from None
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, f"the body isn't valid JSON: {error}") from None
        return bytes(body)


def error_response(request: Request, error: HTTPException) -> JSONResponse:
    """OpenAI's clients look for the cause under `error`."""
    body: dict[str, object] = {"detail": error.detail}
    if "/v1/" in request.scope["path"]:
        body["error"] = {"message": error.detail, "type": "pmem", "code": None, "param": None}
    return JSONResponse(body, error.status_code, error.headers)


def check_token(token: str | None, host: str = "localhost") -> None:
    if token is None and not is_loopback(host):
        raise InputError(f"other machines can reach {host!r}; set PMEM_TOKEN, or give --token")
    if token is not None and not re.fullmatch("[!-~]+", token):
        raise InputError("the token must be ASCII letters, digits or punctuation, with no spaces")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _is_local(request: Request) -> bool:
    """A site can point its own name at 127.0.0.1, but then the Host header has that name."""
    named = _HOST.fullmatch(request.headers.get("host", "localhost"))
    address, port = request.scope.get("server") or ("", None)
    came_locally = port is None or is_loopback(address)  # a Unix socket has no port
    return bool(came_locally and named and is_loopback(named[1] or named[2]))


def _is_from_another_site(request: Request) -> bool:
    """A browser sends at least one of these headers with a POST or DELETE, and a script neither."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def _replay(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def log_without_message(error: Exception) -> None:
    """An exception's message may quote a user. Its type and the lines of code can't."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error(f"A request failed with {type(error).__name__}:\n{frames}")
