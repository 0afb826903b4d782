"""Numbers the features that have embeddings, and packs numbers for cheap batching."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch


class Vocabulary:
    """Id 0 is padding, and any feature that we don't know."""

    def __init__(self, features: Iterable[str] = (), *, growing: bool = False) -> None:
        self.ids = {feature: number for number, feature in enumerate(features, 1)}
        self.growing = growing

    def __len__(self) -> int:
        return len(self.ids) + 1

    def id(self, feature: str) -> int:
        if self.growing:
            return self.ids.setdefault(feature, len(self))
        return self.ids.get(feature, 0)

    def bag(self, features: Iterable[str]) -> bytes:
        return pack(filter(None, map(self.id, features)))

    def pruned(self, counts: Counter[int], least: int) -> "Vocabulary":
        return Vocabulary(feature for feature, id in self.ids.items() if counts[id] >= least)


class Bags(NamedTuple):
    """Bags of ids, as `nn.EmbeddingBag` takes them."""

    ids: torch.Tensor
    offsets: torch.Tensor

    @classmethod
    def of(cls, bags: Sequence[bytes]) -> "Bags":
        sizes = np.fromiter(map(len, bags), np.int32, len(bags)) // _WIDTH
        return cls(_tensor(b"".join(bags)), torch.from_numpy(sizes.cumsum() - sizes))


_WIDTH = array("i").itemsize


def pack(numbers: Iterable[int]) -> bytes:
    """Joining bytes is many times faster than making a tensor of nested lists."""
    return array("i", numbers).tobytes()


def unpack(packed: bytes) -> Sequence[int]:
    return memoryview(packed).cast("i")


def padded(tables: Sequence[bytes], columns: int = 1) -> torch.Tensor:
    """[tables, rows, columns], with rows of zeros after the shorter ones. Never without rows."""
    size = max(max(map(len, tables)), columns * _WIDTH)
    joined = b"".join([table.ljust(size, b"\0") for table in tables])
    return _tensor(joined).view(len(tables), -1, columns)


def _tensor(packed: bytes) -> torch.Tensor:
    return torch.from_numpy(np.frombuffer(packed, np.intc).astype(np.int64))
