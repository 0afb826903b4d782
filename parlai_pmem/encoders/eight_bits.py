"""Weights in 8 bits, and BERT on them in ONNX Runtime: on a CPU, five times as fast as torch.

The graph is built here from the weights, so a model file still holds no code.
"""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from parlai_pmem.encoders.bert import Config, first_position

IS_AVAILABLE = find_spec("onnxruntime") is not None
_SCALE = ".scale"  # of each of a matrix's rows
_MICROSOFT = "com.microsoft"  # the domain of the fused operators


def quantized(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    small = {}
    for name, weight in weights.items():
        if weight.is_floating_point():
            small[name] = weight = weight.float()
        if weight.is_floating_point() and weight.dim() == 2:
            small[name + _SCALE] = scale = weight.abs().amax(1).clamp(min=1e-12) / 127
            small[name] = (weight / scale[:, None]).round_().to(torch.int8)
    return small


def dequantized(small: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: weight * small[name + _SCALE][:, None] if name + _SCALE in small else weight
        for name, weight in small.items()
    }


class EightBitBert:
    """It reads one text at a time, as a batch would share the scale of its activations."""

    def __init__(self, config: Config, small: Mapping[str, Tensor]) -> None:
        import onnxruntime  # slow to import, and a GPU has no use for it

        self._arrays = {name: weight.numpy() for name, weight in small.items()}
        self._first = first_position(config)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        # Without VNNI, products of 8-bit numbers could otherwise overflow.
        options.add_session_config_entry("session.x64quantprecision", "1")
        graph = _Graph(config, self._arrays).serialized()
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def __call__(self, ids: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last hidden states, [pieces, width] each."""
        places = slice(self._first, self._first + len(ids))
        sums = self._rows("word", ids) + self._rows("position", places)
        first, last = self._session.run(
            None, {"sums": (sums + self._rows("token_type", [0]))[None]}
        )
        return first[0], last[0]

    def _rows(self, table: str, rows: Any) -> np.ndarray:
        name = f"embeddings.{table}_embeddings.weight"
        return self._arrays[name][rows] * self._arrays[name + _SCALE][rows, None]


class _Graph:
    def __init__(self, config: Config, arrays: Mapping[str, np.ndarray]) -> None:
        import onnx

        self.onnx, self.config, self.arrays = onnx, config, arrays
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def serialized(self) -> bytes:
        make, floats = self.onnx.helper, self.onnx.TensorProto.FLOAT
        first = states = self._normed("embeddings", "sums")
        for number in range(self.config["num_hidden_layers"]):
            states = self._layer(f"encoder.layer.{number}", states)
        shape = [1, "pieces", self.config["hidden_size"]]
        sums, *outputs = (
            make.make_tensor_value_info(name, floats, shape) for name in ("sums", first, states)
        )
        graph = make.make_graph(self.nodes, "bert", [sums], outputs, self.constants)
        opsets = [make.make_opsetid("", 17), make.make_opsetid(_MICROSOFT, 1)]
        return make.make_model(graph, ir_version=8, opset_imports=opsets).SerializeToString()

    def _layer(self, name: str, states: str) -> str:
        projected = (
            self._dense(f"{name}.attention.self.{each}", states)
            for each in ("query", "key", "value")
        )
        heads = self.config["num_attention_heads"]
        read = self._node("MultiHeadAttention", *projected, num_heads=heads, domain=_MICROSOFT)
        states = self._residual(f"{name}.attention.output", read, states)
        inner = self._dense(f"{name}.intermediate.dense", states)
        inner = self._node("Gelu", inner, domain=_MICROSOFT)
        return self._residual(f"{name}.output", inner, states)

    def _residual(self, name: str, update: str, states: str) -> str:
        return self._normed(name, self._node("Add", self._dense(f"{name}.dense", update), states))

    def _normed(self, name: str, states: str) -> str:
        weights = (self._constant(f"{name}.LayerNorm.{each}") for each in ("weight", "bias"))
        epsilon = float(self.config["layer_norm_eps"])
        return self._node("LayerNormalization", states, *weights, epsilon=epsilon)

    def _dense(self, name: str, states: str) -> str:
        weight, scale, bias = (
            self._constant(f"{name}.{each}") for each in ("weight", f"weight{_SCALE}", "bias")
        )
        inputs = states, weight, scale, "", bias  # with no zero point
        return self._node("DynamicQuantizeMatMul", *inputs, domain=_MICROSOFT)

    def _constant(self, name: str) -> str:
        self.constants.append(self.onnx.numpy_helper.from_array(self.arrays[name].T, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, [output], **attributes))
        return output
