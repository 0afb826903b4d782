"""Runs work that may hang, in threads that, unlike a pool's, let the program end."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")

MAX_HUNG = 1000

_hung: set[Future[Any]] = set()  # given up on, and still running


def started(work: Callable[[], T]) -> Future[T]:
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()  # a thread can't be stopped

    def settle() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error if isinstance(error, Exception) else RuntimeError(error))

    threading.Thread(target=copy_context().run, args=[settle], daemon=True).start()
    return outcome


def within(seconds: float | None, work: Callable[[], T]) -> T:
    """With no time limit, it runs in the caller's thread."""
    if not seconds:
        return work()
    if too_many_hang():
        raise TimeoutError(f"{MAX_HUNG:,} earlier calls have yet to return")
    if wait([outcome := started(work)], seconds).not_done:
        _hung.add(outcome)
        outcome.add_done_callback(_hung.discard)
        raise TimeoutError(f"no answer within {seconds:g} s")
    return outcome.result()


def too_many_hang() -> bool:
    return len(_hung) >= MAX_HUNG
