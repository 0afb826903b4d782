"""Looks into a network's own forward pass, so that none of its maths is written twice."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn


class Call(NamedTuple):
    inputs: tuple[Any, ...]
    output: Tensor


@contextmanager
def watching(modules: Mapping[str, nn.Module]) -> Iterator[dict[str, list[Call]]]:
    """Records each module's calls, in order."""
    calls: dict[str, list[Call]] = {name: [] for name in modules}

    def record(name: str, module: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> None:
        calls[name].append(Call(inputs, output))

    with ExitStack() as hooks:
        for name, module in modules.items():
            hooks.enter_context(module.register_forward_hook(partial(record, name)))
        yield calls


@contextmanager
def switched(network: Any, **options: Any) -> Iterator[None]:
    """The network reads its config at each pass, so a trained part can be left out for a while."""
    config = network.config
    network.config = replace(config, **options)
    try:
        yield
    finally:
        network.config = config
