"""The open conversations: their limits, the order of their turns, and their end."""

import asyncio
import hashlib
import math
import secrets
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from fastapi import HTTPException

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.assistant.calls import LiveCalls
from parlai_pmem.assistant.choices import Steps, run_alone
from parlai_pmem.assistant.conversation import Answer
from parlai_pmem.dialogs.events import Call, Profile, SystemTurn, Turn, UserTurn
from parlai_pmem.dialogs.readers.jsonl import to_record
from parlai_pmem.errors import InputError
from parlai_pmem.ranking.ranking import Reply
from parlai_pmem.serving import footprint, history, schemas
from parlai_pmem.serving.batches import Batches
from parlai_pmem.serving.guards import log_without_message
from parlai_pmem.serving.history import Exchange, Opening
from parlai_pmem.serving.limits import Limits
from parlai_pmem.serving.logbook import Logbook
from parlai_pmem.serving.replicas import Replica, Replicas
from parlai_pmem.serving.stores.store import EXPIRED_AT_ONCE, Store, StoreError
from parlai_pmem.tools import threads

T = TypeVar("T")

SECONDS_BETWEEN_SWEEPS = 1
SECONDS_TO_COMMIT = 8  # at shutdown, after the other requests' time
_SECONDS_BETWEEN_POLLS = 0.05
_SPARE_SECONDS = 1  # for the rest of a turn whose call has taken all of its time
_UNTIMED_CALL = 60  # seconds that a call with no timeout is waited for


class _Overtaken(Exception):
    """Another worker has added to the conversation, or ended it."""


def new_id() -> str:
    return secrets.token_urlsafe(18)


def check_turn(text: str, turns_sent: int, limits: Limits) -> None:
    if len(text) > limits.max_characters:
        cause = f"has {len(text):,} characters, and the limit is {limits.max_characters:,}"
        raise HTTPException(413, f"the text {cause}")
    if turns_sent >= limits.max_turns:
        raise HTTPException(409, f"the conversation is at its limit of {limits.max_turns:,} turns")


class Conversations:
    """Call it from one event loop. The store has the truth, and each answer before it is sent.

    Past the limit of memory, a shared store's replicas are dropped, and else turns are refused.
    """

    def __init__(
        self,
        assistant: Assistant,
        limits: Limits,
        store: Store,
        logbook: Logbook | None,
        *,
        is_shared: bool,
    ) -> None:
        self.assistant, self.limits, self.store, self.logbook = assistant, limits, store, logbook
        self._is_shared = is_shared
        self._batches, self._replicas = Batches(), Replicas()
        self._committing: set[str] = set()  # the ids of those whose call is under way here
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def count(self) -> int:
        return await self._stored(self.store.count)

    async def start(
        self, profile: Profile, now: str | None, *, is_logged: bool, is_dry_run: bool
    ) -> str:
        self.check_room(await self.count())
        self._check_memory()
        self.assistant.backend.check()
        dialog = replace(self.assistant.ranker.opening(profile, now), id=new_id())
        opening = Opening(to_record(dialog), is_logged, is_dry_run)
        replica = self._replica_of(opening)
        await self._stored(self.store.append, dialog.id, 0, history.as_event(opening))
        self._replicas.put(dialog.id, replica)
        return dialog.id

    async def send(self, id: str, text: str, key: str | None = None) -> str:
        """The answer, as JSON. A key that was used before gets the answer that it got then."""
        key = key or new_id()
        async with self._lock(id):
            while True:
                with suppress(_Overtaken):
                    return await self._exchange(id, text, key)

    async def read(self, id: str) -> dict[str, Any]:
        async with self._lock(id):
            events = await self._events(id)
            await self._stored(self.store.touch, id)
            return history.dialog_in(events)

    async def finish(self, id: str) -> dict[str, Any]:
        async with self._lock(id):
            while not await self._close(id, events := await self._events(id)):
                pass
            return history.dialog_in(events)

    @asynccontextmanager
    async def expiring(self) -> AsyncIterator[None]:
        sweeper = asyncio.create_task(self._sweep())
        try:
            yield
        finally:
            sweeper.cancel()
            with suppress(TimeoutError):
                async with asyncio.timeout(SECONDS_TO_COMMIT):
                    while self._committing:
                        await asyncio.sleep(_SECONDS_BETWEEN_POLLS)

    def check_room(self, count: int) -> None:
        if count >= (most := self.limits.max_conversations):
            raise _full(f"too many conversations are open (the limit is {most:,})")

    def call_deadline(self) -> float:
        return time.time() + (self.assistant.backend.timeout or _UNTIMED_CALL) + _SPARE_SECONDS

    @contextmanager
    def committing(self, id: str) -> Iterator[None]:
        """A shutdown waits for it."""
        self._committing.add(id)
        try:
            yield
        finally:
            self._committing.discard(id)

    # A turn.

    async def _exchange(self, id: str, text: str, key: str) -> str:
        replica = self._replicas.get(id)
        events = await self._events(id, replica.length if replica else 0)
        if not replica:
            replica = self._replica_of(history.opening_in(events.pop(0)))
        news = history.exchanges_in(events)
        if key in replica.keys or any(key == each.key for each in news):
            return await self._answer_again(id, text, key)
        check_turn(text, len(replica.keys) + len(news), self.limits)
        self._check_memory()
        self._replicas.remove(id)  # it comes back only if the store takes this turn
        for exchange in news:
            await self.run(replica.conversation.recall(exchange.turns))
            self._note(replica, exchange)
        replica.length += len(events)

        length = replica.length
        exchange = await self.run(self._take_turn(id, replica, text, key))
        if replica.length == length:
            await self._stored(self._append, id, replica, exchange)
        self._note(replica, exchange)
        self._replicas.put(id, replica)
        return exchange.answer

    def _take_turn(self, id: str, replica: Replica, text: str, key: str) -> Steps[Exchange]:
        """A turn that commits is stored here, so that no fault or shutdown loses its result."""
        conversation, length = replica.conversation, replica.length
        earlier = len(conversation.dialog.turns)

        def outcome(turns: Sequence[Turn], answer: Answer, busy_until: float = 0) -> Exchange:
            return Exchange(key, text, history.records_of(turns), _as_json(answer), busy_until)

        def announce(turns: Sequence[SystemTurn], replies: Sequence[Reply]) -> None:
            """Only the worker that stores this makes the call, and none makes it again."""
            answer = Answer(list(replies), [], conversation.slots, fell_back=False)
            self._append(
                id, replica, outcome([UserTurn(text), *turns], answer, self.call_deadline())
            )
            commits.enter_context(self.committing(id))

        calls = LiveCalls(self.assistant.backend, partial(_key_of_call, key, id), announce)
        with ExitStack() as commits:
            try:
                answer = yield from conversation.steps(text, calls)
            except Exception:
                if replica.length == length:
                    raise
                said = conversation.dialog.turns[earlier + 1 :]
                answer = Answer(list(map(_as_reply, said)), [], conversation.slots, False)
            exchange = outcome(conversation.dialog.turns[earlier:], answer)
            if replica.length > length:
                self._append_result(id, replica, exchange)
            return exchange

    def _append_result(self, id: str, replica: Replica, exchange: Exchange) -> None:
        """It is worth waiting for the store, as the call can't be made again."""
        until = self.call_deadline()
        while time.time() < until and self.assistant.backend.may_wait:
            with suppress(StoreError):
                return self._append(id, replica, exchange)
            time.sleep(_SECONDS_BETWEEN_POLLS)
        self._append(id, replica, exchange)

    def _append(self, id: str, replica: Replica, exchange: Exchange) -> None:
        if not self.store.append(id, replica.length, history.as_event(exchange)):
            raise _Overtaken
        replica.length += 1

    async def _answer_again(self, id: str, text: str, key: str) -> str:
        exchanges = history.exchanges_in((await self._events(id))[1:])
        (first,) = (each for each in exchanges if each.key == key)
        if first.text != text:
            raise HTTPException(422, "the Idempotency-Key was sent with another text before")
        return first.answer

    async def run(self, steps: Steps[T]) -> T:
        """A thread for each turn that may wait, so that no number of hung ones holds up another."""
        if self.assistant.backend.may_wait:
            return await asyncio.wrap_future(threads.started(partial(run_alone, steps)))
        return await self._batches.run(steps)

    def _replica_of(self, opening: Opening) -> Replica:
        profile, now = opening.dialog["profile"], opening.dialog.get("now")
        try:
            conversation = self.assistant.start(profile, now, dry_run=opening.is_dry_run)
        except InputError as error:
            raise HTTPException(409, f"another model began this conversation: {error}") from None
        return Replica(conversation, footprint.at_start(self.assistant, profile))

    def _note(self, replica: Replica, exchange: Exchange) -> None:
        turns = replica.conversation.dialog.turns[-len(exchange.records) :]
        replica.keys.add(exchange.key)
        replica.size += footprint.of_turns(self.assistant, turns if exchange.records else ())
        replica.size += footprint.of_event(exchange.text, exchange.answer)

    def _check_memory(self) -> None:
        most = self.limits.max_megabytes
        if self._is_shared:
            self._replicas.drop(unused_since=0, beyond=most * 2**20)
        elif self._replicas.size >= most * 2**20:
            raise _full(f"the open conversations fill their memory (the limit is {most:,} MB)")

    # The store.

    def _lock(self, id: str) -> asyncio.Lock:
        """First come, first served."""
        return self._locks.setdefault(id, asyncio.Lock())

    async def _stored(self, work: Callable[..., T], *given: Any) -> T:
        return await asyncio.to_thread(work, *given) if self.store.may_wait else work(*given)

    async def _events(self, id: str, start: int = 0) -> list[str]:
        """Once no call is under way."""
        used_since = time.time() - self.limits.idle_seconds
        while (events := await self._stored(self.store.read, id, start, used_since)) is not None:
            if not (events or start):  # Redis has evicted them
                break
            if not history.is_busy(events):
                return events
            await asyncio.sleep(_SECONDS_BETWEEN_POLLS)
        raise HTTPException(404, "no such conversation; it may have ended or expired")

    async def _close(self, id: str, events: Sequence[str]) -> bool:
        """False if it has gone on meanwhile."""
        if self.logbook and events and not await self._stored(self.logbook.add, events):
            raise HTTPException(507, "the log can't be written, so the conversation stays open")
        self._replicas.remove(id)
        return await self._stored(self.store.remove, id, len(events))

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(min(SECONDS_BETWEEN_SWEEPS, self.limits.idle_seconds))
            try:
                while await self._close_idle() == EXPIRED_AT_ONCE:
                    await asyncio.sleep(0)
            except (StoreError, HTTPException):  # which clients or the console are told of
                continue
            except Exception as error:  # or no conversation would expire again
                log_without_message(error)

    async def _close_idle(self) -> int:
        unused_since = time.time() - self.limits.idle_seconds
        if self._is_shared:  # another worker may have closed them
            self._replicas.drop(unused_since, beyond=math.inf)
        ids = await self._stored(self.store.take_idle, unused_since)
        for id in ids:
            events = await self._stored(self.store.read, id, 0, 0)
            is_revived = await self._stored(self.store.read, id, 0, unused_since)
            if events is not None and not (
                is_revived or id in self._locks or history.is_busy(events)
            ):
                await self._close(id, events)
        return len(ids)


def _key_of_call(key: str, id: str, call: Call) -> str:
    """Two conversations' clients may choose the same key. The id itself is a secret."""
    return f"{key}.{hashlib.sha256(f'{id} {call.text}'.encode()).hexdigest()[:16]}"


def _as_reply(turn: Turn) -> Reply:
    return Reply("", 0.0, call=turn) if isinstance(turn, Call) else Reply(turn.text, 0.0)


def _as_json(answer: Answer) -> str:
    return schemas.Answer.model_validate(answer).model_dump_json()


def _full(cause: str) -> HTTPException:
    return HTTPException(429, f"{cause}; end some, or try again later")
