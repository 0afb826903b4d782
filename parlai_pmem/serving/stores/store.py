"""What the server needs of a store.

A conversation is a list of events that only grows. Each change names the length that it expects,
and fails if another came first. So workers need no locks, and a killed one leaves none behind.
"""

from typing import Protocol

SECONDS_TO_ANSWER = 5
SECONDS_TO_CLOSE = 5  # after which an expired conversation is handed out again
EXPIRED_AT_ONCE = 500


class StoreError(Exception):
    """The change may or may not have been made."""


class Store(Protocol):
    """Each method is atomic, and may be called from any thread."""

    may_wait: bool  # for a disk or a network

    def count(self) -> int: ...

    def append(self, id: str, length: int, event: str) -> bool:
        """To a conversation of that length, which is then just used. 0 starts one."""

    def read(self, id: str, start: int, used_since: float) -> list[str] | None:
        """None if there is no such conversation, or it wasn't used since that time."""

    def touch(self, id: str) -> None: ...

    def take_idle(self, unused_since: float) -> list[str]:
        """The ids of some conversations, which no other caller gets for a while."""

    def remove(self, id: str, length: int) -> bool: ...
