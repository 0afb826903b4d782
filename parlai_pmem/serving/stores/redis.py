"""A store in Redis, for the processes of several machines."""

import logging
import time
from contextlib import suppress
from typing import Any

import redis

from parlai_pmem.serving.stores.store import (
    EXPIRED_AT_ONCE,
    SECONDS_TO_ANSWER,
    SECONDS_TO_CLOSE,
    StoreError,
)

log = logging.getLogger(__name__)

# A script runs atomically. KEYS are the ids by their last use, and then a conversation's events.
_COUNT = "return redis.call('ZCARD', KEYS[1])"
_APPEND = """
if redis.call('LLEN', KEYS[2]) ~= tonumber(ARGV[2]) then return 0 end
redis.call('RPUSH', KEYS[2], ARGV[3])
redis.call('ZADD', KEYS[1], ARGV[4], ARGV[1])
return 1"""
_READ = """
local used = redis.call('ZSCORE', KEYS[1], ARGV[1])
if not used or tonumber(used) < tonumber(ARGV[3]) then return 0 end
return redis.call('LRANGE', KEYS[2], ARGV[2], -1)"""
_TOUCH = "return redis.call('ZADD', KEYS[1], 'XX', ARGV[2], ARGV[1])"
_TAKE_IDLE = """
local taken = {}
for _, id in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], 0, ARGV[2], 'LIMIT', 0, ARGV[3])) do
    if redis.call('SET', 'pmem:taken:' .. id, 1, 'NX', 'EX', ARGV[4]) then
        table.insert(taken, id)
    end
end
return taken"""
_REMOVE = """
if redis.call('LLEN', KEYS[2]) ~= tonumber(ARGV[2]) then return 0 end
redis.call('ZREM', KEYS[1], ARGV[1])
redis.call('DEL', KEYS[2])
return 1"""


class RedisStore:
    may_wait = True

    def __init__(self, url: str) -> None:
        self._client = redis.Redis.from_url(
            url, decode_responses=True, socket_timeout=SECONDS_TO_ANSWER
        )
        self.count()
        with suppress(redis.RedisError):  # hosted servers don't tell
            if self._client.config_get("appendonly") == {"appendonly": "no"}:
                log.warning(
                    "Redis has `appendonly no`, so it loses turns if it is restarted itself"
                )

    def count(self) -> int:
        return self._run(_COUNT)

    def append(self, id: str, length: int, event: str) -> bool:
        return bool(self._run(_APPEND, id, length, event, time.time()))

    def read(self, id: str, start: int, used_since: float) -> list[str] | None:
        events = self._run(_READ, id, start, used_since)
        return events if isinstance(events, list) else None

    def touch(self, id: str) -> None:
        self._run(_TOUCH, id, time.time())

    def take_idle(self, unused_since: float) -> list[str]:
        return self._run(_TAKE_IDLE, "", unused_since, EXPIRED_AT_ONCE, SECONDS_TO_CLOSE)

    def remove(self, id: str, length: int) -> bool:
        return bool(self._run(_REMOVE, id, length))

    def _run(self, script: str, id: str = "", *more: str | float) -> Any:
        try:
            return self._client.eval(script, 2, "pmem:used", f"pmem:events:{id}", id, *more)
        except redis.RedisError as error:
            raise StoreError(error) from None
