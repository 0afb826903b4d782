"""A pretrained transformer as the word encoder: `--encoder`."""

from bisect import bisect_right
from typing import Any, Self

import torch
from torch import Tensor, nn

from parlai_pmem.devices import send
from parlai_pmem.encoders import bert
from parlai_pmem.encoders.checkpoint import read_checkpoint
from parlai_pmem.tagging.batch import Batch
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.tagging.layers.rows import Rows, map_by_length

LONGEST_WINDOW = 256  # word pieces; a longer turn is read a window at a time
CALL_COST = 150  # of the model, in word pieces


class Transformer(nn.Module):
    """Gives each of our tokens the vector of the word piece that it starts in."""

    def __init__(self, config: bert.Config, tokenizer: str, bfloat16: bool) -> None:
        super().__init__()
        self.config, self.trains_in_bfloat16 = config, bfloat16
        model: Any = bert.transformer(config)
        self.model = model
        self.size = bert.width(config)
        self.tokenizer = bert.tokenizer(config, tokenizer, LONGEST_WINDOW)
        # Rows that training changed would tell which words the training dialogs had.
        model.get_input_embeddings().requires_grad_(False)

    @classmethod
    def pretrained(cls, config: TaggerConfig) -> Self:
        shape, tokenizer, weights = read_checkpoint(config.encoder)
        transformer = cls(shape, tokenizer, config.encoder_bfloat16)
        bert.load_weights(transformer.model, weights)
        return transformer

    def describe(self) -> dict[str, Any]:
        return {"config": self.config, "tokenizer": self.tokenizer.to_str()}

    @classmethod
    def from_description(cls, description: dict[str, Any], config: TaggerConfig) -> Self:
        return cls(description["config"], description["tokenizer"], config.encoder_bfloat16)

    def forward(self, batch: Batch) -> Tensor:
        """[tokens, size]"""
        pieces: list[int] = []
        lengths, chosen = [], []
        for exchange in batch.exchanges:
            encoding = self.tokenizer.encode(exchange.text)
            ends, places = [], []
            for window in (encoding, *encoding.overflowing):
                for at, (start, end) in enumerate(window.offsets):
                    if start < end:
                        ends.append(end)
                        places.append(len(pieces) + at)
                pieces += window.ids or [0]
                lengths.append(len(window.ids) or 1)
            places.append(len(pieces) - 1)  # for a token that no piece covers or follows
            chosen += [places[bisect_right(ends, start)] for start in exchange.tokens.starts]
        ids, windows = send(pieces, batch.device), Rows(lengths, batch.device)
        vectors = map_by_length(self._encode, ids, windows, CALL_COST)
        return vectors.index_select(0, send(chosen, batch.device))

    def _encode(self, ids: Tensor, windows: Rows) -> Tensor:
        in_bfloat16 = self.training and self.trains_in_bfloat16
        with torch.autocast(ids.device.type, torch.bfloat16, in_bfloat16):
            output = self.model(input_ids=windows.pad(ids), attention_mask=windows.filled.long())
        return windows.flatten(output["hidden_states"][-1]).float()
