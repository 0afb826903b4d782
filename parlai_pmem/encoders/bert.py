"""BERT and its like in torch, under the names that their checkpoints use.

The `transformers` library takes seconds to import, and can't be installed beside ParlAI's own
pins. It is needed only for other architectures.
"""

from collections.abc import Mapping
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from parlai_pmem.errors import InputError

Config = Mapping[str, Any]


def is_bert(config: Config) -> bool:
    return (
        config["model_type"] in ("bert", "roberta", "xlm-roberta")
        and config.get("hidden_act", "gelu") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def first_position(config: Config) -> int:
    return 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1


def width(config: Config) -> int:
    for name in ("hidden_size", "dim", "d_model", "n_embd", "emb_dim"):
        if name in config:
            return config[name]
    raise InputError(f"--encoder: a {config['model_type']} model doesn't state its width")


def tokenizer(config: Config, stored: str, most_pieces: int) -> Tokenizer:
    reader = Tokenizer.from_str(stored)
    reader.no_padding()
    positions = config.get("max_position_embeddings", most_pieces) - 2  # some count from 2
    reader.enable_truncation(
        min(most_pieces, positions) if positions > 0 else most_pieces
    )  # -1: any
    return reader


def transformer(config: Config) -> nn.Module:
    """With fresh weights. It takes ids and a mask, and gives `hidden_states`, first to last."""
    if is_bert(config):
        return Bert(config)
    try:
        import transformers
    except ImportError:
        kind = config["model_type"]
        raise InputError(f"--encoder: a {kind} model needs pip install transformers") from None
    shape = transformers.AutoConfig.for_model(**{**config, "output_hidden_states": True})
    if shape.is_encoder_decoder:
        raise InputError(f"--encoder: a {config['model_type']} model has a decoder too")
    model: Any = transformers.AutoModel.from_config(shape, trust_remote_code=False)
    if getattr(model, "pooler", None) is not None:
        model.pooler = None  # unused
    return model.float()


def load_weights(model: nn.Module, weights: Mapping[str, Tensor]) -> nn.Module:
    """A checkpoint may hold more, such as a task's head."""
    if missing := model.load_state_dict(weights, strict=False).missing_keys:
        raise InputError(f"--encoder: its weights lack {missing[0]}")
    return model


class Bert(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.first_position = config["hidden_size"], first_position(config)
        self.embeddings = nn.ModuleDict(
            {
                "word_embeddings": nn.Embedding(config["vocab_size"], width),
                "position_embeddings": nn.Embedding(config["max_position_embeddings"], width),
                "token_type_embeddings": nn.Embedding(config["type_vocab_size"], width),
                "LayerNorm": nn.LayerNorm(width, config["layer_norm_eps"]),
                "dropout": nn.Dropout(config["hidden_dropout_prob"]),
            }
        )
        layers = nn.ModuleList(_Layer(config) for _ in range(config["num_hidden_layers"]))
        self.encoder = nn.ModuleDict({"layer": layers})

    def get_input_embeddings(self) -> nn.Module:
        return self.embeddings["word_embeddings"]

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> dict[str, list[Tensor]]:
        words, positions, types, norm, dropout = self.embeddings.values()
        places = torch.arange(input_ids.shape[1], device=input_ids.device) + self.first_position
        states = [dropout(norm(words(input_ids) + positions(places) + types(0 * places)))]
        mask = attention_mask.bool()[:, None, None]
        for layer in self.encoder["layer"].children():
            states.append(layer(states[-1], mask))
        return {"hidden_states": states}


class _Layer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width, inner = config["hidden_size"], config["intermediate_size"]
        self.heads = config["num_attention_heads"]
        self.dropout = config["attention_probs_dropout_prob"]
        projections = {name: nn.Linear(width, width) for name in ("query", "key", "value")}
        self.attention = nn.ModuleDict(
            {"self": nn.ModuleDict(projections), "output": _Residual(width, config)}
        )
        self.intermediate = nn.ModuleDict({"dense": nn.Linear(width, inner)})
        self.output = _Residual(inner, config)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        query, key, value = (
            project(states).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for project in self.attention["self"].children()
        )
        dropout = self.dropout * self.training
        read = functional.scaled_dot_product_attention(query, key, value, mask, dropout)
        states = self.attention["output"](read.transpose(1, 2).flatten(2), states)
        return self.output(functional.gelu(self.intermediate["dense"](states)), states)


class _Residual(nn.Module):
    def __init__(self, inner: int, config: Config) -> None:
        super().__init__()
        self.dense = nn.Linear(inner, config["hidden_size"])
        self.dropout = nn.Dropout(config["hidden_dropout_prob"])
        self.LayerNorm = nn.LayerNorm(config["hidden_size"], config["layer_norm_eps"])

    def forward(self, update: Tensor, states: Tensor) -> Tensor:
        return self.LayerNorm(self.dropout(self.dense(update)) + states)
