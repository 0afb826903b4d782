"""A pretrained transformer as the word encoder: `--encoder`."""

import json
from bisect import bisect_right
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from parlai_pmem.devices import send
from parlai_pmem.errors import InputError
from parlai_pmem.tagging.batch import Batch
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.tagging.layers.rows import Rows, map_by_length

try:
    import tokenizers
    import transformers
except ImportError:
    raise InputError("--encoder needs one more package: pip install transformers") from None

LONGEST_WINDOW = 256  # word pieces; a longer turn is read a window at a time
CALL_COST = 150  # of the model, in word pieces


class Transformer(nn.Module):
    """Gives each of our tokens the vector of the word piece that it starts in."""

    def __init__(self, model: Any, tokenizer: tokenizers.Tokenizer, bfloat16: bool) -> None:
        super().__init__()
        self.model = model.float()
        self.size: int = model.config.hidden_size
        self.tokenizer = tokenizer
        self.trains_in_bfloat16 = bfloat16
        tokenizer.no_padding()
        # Some models number their positions from 2.
        positions = getattr(model.config, "max_position_embeddings", LONGEST_WINDOW) - 2
        tokenizer.enable_truncation(min(LONGEST_WINDOW, positions))
        # Rows that training changed would tell which words the training dialogs had.
        model.get_input_embeddings().requires_grad_(False)
        if getattr(model, "pooler", None) is not None:
            model.pooler = None  # unused

    @classmethod
    def pretrained(cls, config: TaggerConfig) -> Self:
        name = config.encoder
        source = str(Path(name).expanduser()) if name.startswith("~") else name
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            model = transformers.AutoModel.from_pretrained(source, trust_remote_code=False)
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"--encoder {name}: can't be loaded: {cause}") from None
        if model.config.is_encoder_decoder or not hasattr(tokenizer, "backend_tokenizer"):
            raise InputError(f"--encoder {name}: must be an encoder with a tokenizer.json")
        return cls(model, tokenizer.backend_tokenizer, config.encoder_bfloat16)

    def describe(self) -> dict[str, Any]:
        config = json.loads(self.model.config.to_json_string())
        return {"config": config, "tokenizer": self.tokenizer.to_str()}

    @classmethod
    def from_description(cls, description: dict[str, Any], config: TaggerConfig) -> Self:
        shape = transformers.AutoConfig.for_model(**description["config"])
        model = transformers.AutoModel.from_config(shape, trust_remote_code=False)
        tokenizer = tokenizers.Tokenizer.from_str(description["tokenizer"])
        return cls(model, tokenizer, config.encoder_bfloat16)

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
        return windows.flatten(output.last_hidden_state).float()
