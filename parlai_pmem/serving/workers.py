"""Several processes on one port. One that dies is replaced."""

import multiprocessing
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from fastapi import FastAPI

from parlai_pmem.errors import InputError
from parlai_pmem.serving import server

_SECONDS_AFTER_A_FAULT = 10
_SPAWN = multiprocessing.get_context("spawn")  # a fork would inherit the encoder's threads' locks


def serve_in_workers(make_app: Callable[[], FastAPI], count: int, host: str, port: int) -> None:
    """Each worker calls `make_app`, which is pickled for it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server.on_hangup(signal.default_int_handler)
    workers: list[BaseProcess] = []
    with server.listen(host, port) as listener:
        try:
            for report in [_start(make_app, listener, workers) for _ in range(count)]:
                if fault := _fault_in(report):
                    raise InputError(fault)
            server.announce(listener)
            while ended := wait([each.sentinel for each in workers]):
                workers[:] = [each for each in workers if each.sentinel not in ended]
                for _ in ended:
                    print("A worker has died, and another is starting.", file=sys.stderr)
                    if fault := _fault_in(_start(make_app, listener, workers)):
                        print(f"error: {fault}", file=sys.stderr)
                        time.sleep(_SECONDS_AFTER_A_FAULT)  # and then it is replaced in turn
        except KeyboardInterrupt:
            pass
        finally:
            for worker in workers:
                worker.terminate()
            for worker in workers:
                worker.join()


def _start(
    make_app: Callable[[], FastAPI], listener: socket.socket, workers: list[BaseProcess]
) -> Connection:
    """Adds one to `workers`. Returns where it reports its fault, or "" once it is ready."""
    report, reporting = _SPAWN.Pipe(duplex=False)
    with reporting:
        (worker := _SPAWN.Process(target=_work, args=(make_app, listener, reporting))).start()
    workers.append(worker)
    return report


def _fault_in(report: Connection) -> str:
    try:
        with report:
            return report.recv()
    except EOFError:
        return "a worker ended while it started"


def _work(make_app: Callable[[], FastAPI], listener: socket.socket, reporting: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent passes Ctrl-C on
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        app = make_app()
    except InputError as error:
        reporting.send(str(error))
    else:
        server.run(app, listener, on_ready=lambda: reporting.send(""))


def _end_with_parent() -> None:
    """Or the port would stay taken after a kill."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
