"""This worker's working copies of the conversations in the store."""

import time
from collections import OrderedDict
from dataclasses import dataclass, field

from parlai_pmem.assistant.conversation import Conversation


@dataclass(slots=True)
class Replica:
    conversation: Conversation
    size: int  # in bytes
    length: int = 1  # how many events it has taken in
    keys: set[str] = field(default_factory=set)  # of its exchanges


class Replicas:
    def __init__(self) -> None:
        self._kept: OrderedDict[str, tuple[Replica, float]] = OrderedDict()  # longest idle first
        self.size = 0

    def get(self, id: str) -> Replica | None:
        return self._kept[id][0] if id in self._kept else None

    def remove(self, id: str) -> None:
        if id in self._kept:
            self.size -= self._kept.pop(id)[0].size

    def put(self, id: str, replica: Replica) -> None:
        self._kept[id] = replica, time.time()
        self.size += replica.size

    def drop(self, unused_since: float, beyond: float) -> None:
        """The idle ones, and those past that many bytes."""
        while self._kept:
            id, (_, used) = next(iter(self._kept.items()))
            if used >= unused_since and self.size < beyond:
                return
            self.remove(id)
