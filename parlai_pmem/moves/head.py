"""Tells a turn's move from its word pieces.

A sentence's vector barely hears "not". So two small convolutions read the frozen encoder's
pieces in order, each with its vector from before the encoder's layers and from after them.
"""

import random
from collections.abc import Sequence
from importlib.resources import as_file, files
from typing import Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from parlai_pmem.devices import send
from parlai_pmem.encoders.sentences import Pieces, SentenceEncoder
from parlai_pmem.moves.phrases import Example
from parlai_pmem.text.moves import MOVES

SHIPPED = files(__package__) / "head.safetensors"  # for the default encoder
_WIDTH, _DROPOUT = 128, 0.2
_BATCH, _RATE, _SMOOTHING = 32, 2e-3, 0.02


class MoveHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.pieces = nn.Linear(2 * width, _WIDTH)
        self.neighbours = nn.Linear(3 * _WIDTH, _WIDTH)
        self.heard = nn.Linear(3 * _WIDTH, _WIDTH)
        self.moves = nn.Linear(2 * _WIDTH + width, len(MOVES))

    @classmethod
    def shipped(cls, width: int) -> Self:
        head = cls(width)
        with as_file(SHIPPED) as path:
            head.load_state_dict(safetensors.torch.load_file(path))
        return head.eval()

    @classmethod
    def fitted(
        cls,
        encoder: SentenceEncoder,
        examples: Sequence[Example],
        epochs: int,
        device: torch.device,
    ) -> Self:
        texts = sorted(dict.fromkeys(text for text, _ in examples), key=len)
        read = dict(zip(texts, map(_joined, encoder.read(texts, device)), strict=True))
        head, rng = cls(encoder.width).to(device), random.Random(0)
        batches = []
        for _ in range(epochs):
            # Texts of one length share a batch, which then needs no padding.
            by_length: dict[int, list[Example]] = {}
            for example in rng.sample(examples, len(examples)):
                by_length.setdefault(len(read[example[0]]), []).append(example)
            own = [
                each[at : at + _BATCH]
                for each in by_length.values()
                for at in range(0, len(each), _BATCH)
            ]
            batches += rng.sample(own, len(own))
        optimizer = torch.optim.AdamW(head.parameters(), _RATE, weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, len(batches))
        for batch in batches:
            scores = head(send(np.stack([read[text] for text, _ in batch]), device))
            gold = send([MOVES.index(move) for _, move in batch], device)
            loss = functional.cross_entropy(
                scores, gold, reduction="sum", label_smoothing=_SMOOTHING
            )
            optimizer.zero_grad()
            (loss / _BATCH).backward()
            optimizer.step()
            schedule.step()
        return head.cpu().eval()

    @torch.inference_mode()
    def probabilities(self, pieces: Pieces) -> np.ndarray:
        return self(torch.from_numpy(_joined(pieces))[None])[0].softmax(0).numpy()

    def forward(self, pieces: Tensor) -> Tensor:
        """[texts, pieces, 2 * width] -> [texts, moves]"""
        pieces = self._dropped(pieces)
        states = functional.gelu(self.pieces(pieces))
        for layer in (self.neighbours, self.heard):
            windows = functional.pad(states, (0, 0, 1, 1)).unfold(1, 3, 1).flatten(2)
            states = states + functional.gelu(layer(self._dropped(windows)))
        sentence = pieces[..., pieces.shape[2] // 2 :].mean(1)
        return self.moves(self._dropped(torch.cat([states.amax(1), states.mean(1), sentence], 1)))

    def _dropped(self, states: Tensor) -> Tensor:
        return functional.dropout(states, _DROPOUT) if self.training else states


def _joined(pieces: Pieces) -> np.ndarray:
    return np.concatenate(pieces, axis=1)
