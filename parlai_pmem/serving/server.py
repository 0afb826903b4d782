"""Runs an application on a port, until a signal stops it."""

import signal
import socket
import threading
from collections.abc import Callable
from types import FrameType

import torch
import uvicorn
from fastapi import FastAPI

from parlai_pmem.errors import InputError
from parlai_pmem.serving.guards import is_loopback

SECONDS_TO_FINISH = 3  # for the requests under way at shutdown


def serve(app: FastAPI, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Prints the address once it listens. Port 0 is any free one."""
    with listen(host, port) as listener:
        run(app, listener, on_ready=lambda: announce(listener))


def run(app: FastAPI, listener: socket.socket, on_ready: Callable[[], object]) -> None:
    torch.set_num_threads(1)  # a turn's tensors are too small to share out
    config = uvicorn.Config(
        app,
        # httptools is the faster parser, but only h11 limits the size of strangers' headers.
        http="httptools" if is_loopback(listener.getsockname()[0]) else "h11",
        ws="none",
        lifespan="on",
        access_log=False,  # a path has the conversation's id
        log_level="error",
        server_header=False,
        timeout_keep_alive=75,  # longer than a proxy's usual minute
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
    )
    _Server(config, on_ready).run([listener])


def announce(listener: socket.socket) -> None:
    host, port, *_ = listener.getsockname()
    print(f"Listening on http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)


def on_hangup(handler: Callable[[int, FrameType | None], None]) -> None:
    """When the terminal is closed, unless the program ignores that, as under `nohup`."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, handler)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, on_ready: Callable[[], object]) -> None:
        super().__init__(config)
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        on_hangup(self.handle_exit)
        await super().startup(sockets)
        self._on_ready()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """On a second Ctrl-C, uvicorn's own would skip the shutdown, and so the log."""
        self.should_exit = True


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:  # the last two: an impossible port or name
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"can't listen on port {port} of {host}: {cause}") from None
    # asyncio leaves this to a socket's maker. Without it, each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
