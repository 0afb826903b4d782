"""A frozen encoder of short texts: `--encoder` of `-m pmem`."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import regex
import torch
from torch import Tensor, nn

from parlai_pmem.devices import on_host, send
from parlai_pmem.encoders import bert, eight_bits
from parlai_pmem.encoders.checkpoint import read_checkpoint

MOST_PIECES = 128  # of a text; the rest is left unread
_SYMBOL = regex.compile(r"\p{So}")  # few encoders have a piece for one
_TEXTS_AT_ONCE, _TEXTS_AT_ONCE_ON_CPU = 256, 32  # in torch


class Pieces(NamedTuple):
    """A text's word pieces, [pieces, width] each."""

    alone: np.ndarray  # before any layer
    in_context: np.ndarray

    @property
    def vector(self) -> np.ndarray:
        total = self.in_context.sum(0)
        return total / np.linalg.norm(total)


class SentenceEncoder:
    """`weights` are in 8 bits. It never changes, so models share one."""

    def __init__(self, config: bert.Config, tokenizer: str, weights: Mapping[str, Tensor]) -> None:
        self.config, self.weights, self._stored_tokenizer = config, weights, tokenizer
        self.width = bert.width(config)
        self.tokenizer = bert.tokenizer(config, tokenizer, MOST_PIECES)
        self._in_torch: dict[torch.device, nn.Module] = {}

    @classmethod
    @lru_cache(maxsize=1)
    def named(cls, name: str) -> Self:
        config, tokenizer, weights = read_checkpoint(name)
        used = {key: each for key, each in weights.items() if not key.startswith(("pooler", "cls"))}
        return cls(config, tokenizer, eight_bits.quantized(used))

    def describe(self) -> dict[str, Any]:
        return {"config": self.config, "tokenizer": self._stored_tokenizer}

    def knows(self, word: str) -> bool:
        """Whether it has the word whole, as it has a language's common ones."""
        return word.isalpha() and self.tokenizer.encode(word, add_special_tokens=False).tokens in (
            [word],
            [f"\u2581{word}"],
        )

    def read(self, texts: Sequence[str], device: torch.device) -> Iterator[Pieces]:
        ids = (self.tokenizer.encode(_SYMBOL.sub(_its_name, text)).ids or [0] for text in texts)
        if self.reads_batches(device):
            return self._read_in_torch(list(ids), device)
        return (Pieces(*self._in_eight_bits(each)) for each in ids)

    def reads_batches(self, device: torch.device) -> bool:
        """If so, many texts at once are much faster, the more so in order of length."""
        return not (device.type == "cpu" and eight_bits.IS_AVAILABLE and bert.is_bert(self.config))

    @cached_property
    def _in_eight_bits(self) -> eight_bits.EightBitBert:
        return eight_bits.EightBitBert(self.config, self.weights)

    def _read_in_torch(self, ids: Sequence[list[int]], device: torch.device) -> Iterator[Pieces]:
        if device not in self._in_torch:
            with torch.random.fork_rng(devices=[]):
                model = bert.transformer(self.config)
            bert.load_weights(model, eight_bits.dequantized(self.weights))
            self._in_torch[device] = model.to(device).eval()
        size = _TEXTS_AT_ONCE_ON_CPU if device.type == "cpu" else _TEXTS_AT_ONCE
        for batch in (ids[start : start + size] for start in range(0, len(ids), size)):
            lengths = np.array(list(map(len, batch)))
            mask = np.arange(lengths.max()) < lengths[:, None]
            padded = np.zeros(mask.shape, np.int64)
            padded[mask] = np.concatenate(batch)
            with torch.inference_mode():
                output = self._in_torch[device](send(padded, device), send(mask * 1, device))
            first, last = on_host(output["hidden_states"][0], output["hidden_states"][-1])
            yield from (Pieces(first[at, :n], last[at, :n]) for at, n in enumerate(lengths))


def _its_name(symbol: regex.Match[str]) -> str:
    return f" {unicodedata.name(symbol[0], '').lower()} "
