"""Answers the turns that arrive together in one pass of the ranker."""

import asyncio
from typing import Any, TypeVar

from parlai_pmem.assistant.choices import Steps, run_together

T = TypeVar("T")

MAX_TURNS = 32  # of one batch, so that other calls get their turn


class Batches:
    """No turn waits for company: a batch is whatever came while the last one ran."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Steps[Any], asyncio.Future[Any]]] = []

    async def run(self, steps: Steps[T]) -> T:
        loop = asyncio.get_running_loop()
        self._waiting.append((steps, answer := loop.create_future()))
        loop.call_soon(self._run_waiting)
        return await answer

    def _run_waiting(self) -> None:
        batch = [each for each in self._waiting[:MAX_TURNS] if not each[1].cancelled()]
        del self._waiting[:MAX_TURNS]
        try:
            outcomes = run_together([steps for steps, _ in batch])
        except Exception as error:
            outcomes = [error] * len(batch)
        for (_, answer), outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, Exception):
                answer.set_exception(outcome)
            else:
                answer.set_result(outcome)
