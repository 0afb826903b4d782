"""The open conversations: their limits, the order of their turns, their expiry and their log."""

import asyncio
import logging
import secrets
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from fastapi import HTTPException
from fastapi.concurrency import run_in_threadpool

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.assistant.conversation import Answer, Conversation
from parlai_pmem.dialogs.events import Profile
from parlai_pmem.dialogs.readers.jsonl import to_record
from parlai_pmem.serving import footprint
from parlai_pmem.serving.batches import Batches
from parlai_pmem.serving.journal import Journal
from parlai_pmem.serving.limits import Limits

log = logging.getLogger(__name__)

SECONDS_BETWEEN_SWEEPS = 1


def new_id() -> str:
    return secrets.token_urlsafe(18)


def check_turn(text: str, turns_sent: int, limits: Limits) -> None:
    if len(text) > limits.max_characters:
        cause = f"has {len(text):,} characters, and the limit is {limits.max_characters:,}"
        raise HTTPException(413, f"the text {cause}")
    if turns_sent >= limits.max_turns:
        raise HTTPException(409, f"the conversation is at its limit of {limits.max_turns:,} turns")


@dataclass(slots=True)
class _Open:
    id: str
    conversation: Conversation
    is_logged: bool
    size: int = 0  # in bytes
    turns_sent: int = 0
    last_used: float = field(default_factory=time.monotonic)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # first come, first served

    @property
    def record(self) -> dict[str, Any]:
        return to_record(replace(self.conversation.dialog, id=self.id))


class Conversations:
    """Call it from one event loop. A conversation is dropped only once it is in the journal."""

    def __init__(self, assistant: Assistant, limits: Limits, journal: Journal | None) -> None:
        # In double precision, what a turn is batched with changes nothing that is reported.
        self.assistant = assistant.doubled()
        self.limits, self.journal = limits, journal
        self._batches = Batches()
        self._open: OrderedDict[str, _Open] = OrderedDict()  # the longest idle first
        self._size = 0
        self._journal_is_failing = False

    def __len__(self) -> int:
        return len(self._open)

    def start(
        self,
        profile: Profile,
        now: str | None = None,
        is_logged: bool = True,
        dry_run: bool = False,
    ) -> str:
        if len(self) >= (most := self.limits.max_conversations):
            raise _full(f"too many conversations are open (the limit is {most:,})")
        self._check_memory()
        entry = _Open(new_id(), self.assistant.start(profile, now, dry_run=dry_run), is_logged)
        self._open[entry.id] = entry
        self._grow(entry, footprint.at_start(self.assistant, profile))
        return entry.id

    async def send(self, id: str, text: str) -> Answer:
        async with self._use(id) as entry:
            check_turn(text, entry.turns_sent, self.limits)
            self._check_memory()
            conversation = entry.conversation
            earlier = len(conversation.dialog.turns)
            if self.assistant.backend.may_wait:
                answer = await run_in_threadpool(conversation.send, text)
            else:
                answer = await self._batches.run(conversation.steps(text))
            entry.turns_sent += 1
            added = conversation.dialog.turns[earlier:]
            self._grow(entry, footprint.of_turns(self.assistant, added))
            return answer

    async def read(self, id: str) -> dict[str, Any]:
        async with self._use(id) as entry:
            return entry.record

    async def finish(self, id: str) -> dict[str, Any]:
        async with self._use(id) as entry:
            if not self._close([entry]):
                raise HTTPException(507, "the log can't be written, so the conversation stays open")
            return entry.record

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Expires conversations meanwhile, and closes the rest at the end."""
        sweeper = asyncio.create_task(self._sweep())
        try:
            yield
        finally:
            sweeper.cancel()
            if not self._close(self._open.values()):
                log.error(f"Conversations lost, as the log can't be written: {len(self):,}")

    @asynccontextmanager
    async def _use(self, id: str) -> AsyncIterator[_Open]:
        async with self._find(id).lock:
            entry = self._find(id)  # the call before this one may have closed it
            try:
                yield entry
            finally:
                if id in self._open:
                    entry.last_used = time.monotonic()
                    self._open.move_to_end(id)

    def _find(self, id: str) -> _Open:
        if id not in self._open or self._has_expired(self._open[id]):
            raise HTTPException(404, "no such conversation; it may have ended or expired")
        return self._open[id]

    def _has_expired(self, entry: _Open) -> bool:
        return self._is_old(entry) and not entry.lock.locked()

    def _is_old(self, entry: _Open) -> bool:
        return time.monotonic() - entry.last_used > self.limits.idle_seconds

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(min(SECONDS_BETWEEN_SWEEPS, self.limits.idle_seconds))
            self._close(filter(self._has_expired, takewhile(self._is_old, self._open.values())))

    def _close(self, entries: Iterable[_Open]) -> bool:
        """False if a write failed. That conversation and the later ones are then kept."""
        for entry in list(entries):
            if self.journal and entry.is_logged and entry.conversation.dialog.turns:
                try:
                    self.journal.append(entry.record)
                except OSError as error:
                    if not self._journal_is_failing:
                        log.error(f"{self.journal.path}: can't be written: {error.strerror}")
                    self._journal_is_failing = True
                    return False
                self._journal_is_failing = False
            self._size -= self._open.pop(entry.id).size
        return True

    def _grow(self, entry: _Open, size: int) -> None:
        entry.size += size
        self._size += size

    def _check_memory(self) -> None:
        if self._size >= (most := self.limits.max_megabytes) * 2**20:
            raise _full(f"the open conversations fill their memory (the limit is {most:,} MB)")


def _full(cause: str) -> HTTPException:
    return HTTPException(429, f"{cause}; end some, or try again later")
