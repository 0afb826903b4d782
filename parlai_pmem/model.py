"""What the ranker and the tagger have in common: how they are made, stored and trained."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import nn

from parlai_pmem import model_file
from parlai_pmem.config import TrainingConfig
from parlai_pmem.devices import Device, chosen, one_thread
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.migrations import upgrades
from parlai_pmem.model_zoo import store

SMALL_WIDTH = 128
_FROZEN = "frozen."


class Model(ABC):
    """A network, with everything that it needs to read dialogs."""

    kind: ClassVar[str]  # its name after ParlAI's -m
    config_type: ClassVar[type[TrainingConfig]]
    config: Any
    network: nn.Module

    @classmethod
    @abstractmethod
    def untrained(cls, corpus: Corpus, config: Any, device: Device = "cpu") -> Self:
        """A new model whose vocabulary and the like come from the corpus's training split."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """All but the config and the weights, as JSON values."""

    @classmethod
    @abstractmethod
    def from_description(cls, description: dict[str, Any], config: Any) -> Self:
        """The inverse of `describe`, with fresh weights."""

    @abstractmethod
    def loss(self, network: Any, dialogs: Sequence[Dialog]) -> torch.Tensor | None:
        """The loss of `network`, a trainer's copy of ours, or None with nothing to learn."""

    @abstractmethod
    def prepare_to_learn(self, corpus: Corpus) -> None:
        """Gathers what training needs of its corpus, which a loaded model lacks."""

    def networks(self) -> dict[str, nn.Module]:
        """All that it stores, by the prefix of their weights' names."""
        return {"": self.network}

    def frozen(self) -> dict[str, torch.Tensor]:
        """What it stores beside them. `from_description` gets these back, under "frozen"."""
        return {}

    def calibrate(self, corpus: Corpus) -> None:  # noqa: B027
        """Fits to the validation split whatever depends on the weights, before they are saved."""

    def parameter_groups(self, network: Any) -> list[dict[str, Any]]:
        """The weights of a trainer's `network`, as torch's optimizers take them."""
        return [{"params": list(network.parameters())}]

    @property
    @abstractmethod
    def is_small(self) -> bool:
        """Whether its tensors are too small to be worth sharing out among threads."""

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def to(self, device: Device) -> Self:
        for network in self.networks().values():
            network.to(chosen(device)).eval()
        return self

    def save(self, path: str | Path, **notes: Any) -> None:
        """`notes` go into the file's header."""
        store.refuse_to_write(path)
        description = {"config": asdict(self.config), **self.describe()}
        weights = {
            prefix + name: weight
            for prefix, network in self.networks().items()
            for name, weight in network.state_dict().items()
        }
        weights |= {_FROZEN + name: tensor for name, tensor in self.frozen().items()}
        model_file.write(Path(path), self.kind, description, weights, **notes)

    @classmethod
    def load(cls, path: str | Path, *, device: Device = None) -> Self:
        """`path` may be a name in the zoo, as zoo:pmem/demo/model."""
        file = store.locate(path)
        description, weights = model_file.read(file, cls.kind)
        # Making the fresh weights mustn't disturb the caller's random numbers.
        with model_file.interpreting(file), torch.random.fork_rng(devices=[]), one_thread():
            description = upgrades.upgraded(description, model_file.read_header(file))
            names = [name for name in weights if name.startswith(_FROZEN)]
            description["frozen"] = {n.removeprefix(_FROZEN): weights.pop(n) for n in names}
            model = cls.from_description(description, cls.config_type(**description["config"]))
            model_file.restore(model.networks(), weights)
        return model.to(device)


def seed_everything(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
