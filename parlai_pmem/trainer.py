"""Turns whole dialogs into updates of a model's weights."""

import copy
import math
from collections.abc import Iterable

import torch
from torch import nn

from parlai_pmem import parallel
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.model import Model


class Trainer:
    """Trains a copy of the network. The model's own follows it as a running average."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.config = model.config
        self.network = copy.deepcopy(model.network).train()
        for module in self.network.modules():
            if isinstance(module, nn.RNNBase):
                module.flatten_parameters()  # or cuDNN would repack a copy's at each call
        self.weights = list(self.network.parameters())
        self.averages = [weight.data for weight in model.network.parameters()]
        self.optimizer = self._build_optimizer()
        self.full_rates = [group["lr"] for group in self.optimizer.param_groups]
        self.waiting: list[Dialog] = []
        self.updates = 0

    def learn(self, dialogs: Iterable[Dialog], *, flush: bool = False) -> list[torch.Tensor]:
        """Update once for each full batch, and return the losses. `flush` leaves none waiting.

        Several processes all call this together, and update when each has a batch.
        """
        self.waiting += dialogs
        size, device = self.config.dialogs_per_update, self.weights[0].device
        if flush:
            batches = parallel.agree_on(math.ceil(len(self.waiting) / size), "MAX", device)
        else:
            batches = parallel.agree_on(len(self.waiting) // size, "MIN", device)
        losses = []
        for start in range(0, batches * size, size):
            self.optimizer.zero_grad()
            loss = self.model.loss(self.network, self.waiting[start : start + size])
            if loss is not None:
                loss.backward()
                losses.append(loss.detach())
            if parallel.agree_on(int(loss is not None), "MAX", device):
                self._update()
        del self.waiting[: batches * size]
        return losses

    def scale_step_size(self, share: float) -> None:
        """Later updates take this share of the configured step size."""
        for group, rate in zip(self.optimizer.param_groups, self.full_rates, strict=True):
            group["lr"] = share * rate

    def _update(self) -> None:
        parallel.average_gradients([each for each in self.weights if each.requires_grad])
        if self.config.gradient_clip:
            for group in zip(self.weights) if self.config.clip_each else [self.weights]:
                nn.utils.clip_grad_norm_(group, self.config.gradient_clip, foreach=True)
        self.optimizer.step()
        self.updates += 1
        # The average looks back less far at first, or it would remember the random start.
        decay = min(self.config.averaging, self.updates / (self.updates + 9))
        with torch.no_grad():
            torch._foreach_lerp_(self.averages, self.weights, 1 - decay)  # type: ignore[arg-type]

    def _build_optimizer(self) -> torch.optim.Optimizer:
        config = self.config
        shared = {"lr": config.learningrate, "weight_decay": config.weight_decay, "fused": True}
        groups = self.model.parameter_groups(self.network)
        if config.optimizer == "adam":
            return torch.optim.AdamW(groups, betas=(config.momentum, 0.999), **shared)
        sgd = torch.optim.SGD(
            groups, momentum=config.momentum, nesterov=config.momentum > 0, **shared
        )
        for weight in self.weights:  # or the fused step fails on one that the first batch left out
            sgd.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        return sgd
