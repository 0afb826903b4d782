"""What ParlAI's own agents need in order to work on our teachers."""

from typing import Any

from parlai.core.params import ParlaiParser
from parlai.nn.lr_scheduler import ParlAILRScheduler, ReduceOnPlateauLRScheduler
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau


def accommodate(parser: ParlaiParser) -> None:
    ReduceOnPlateauLRScheduler.__init__ = _start_scheduler
    # It bans the right answer whenever a system says the same thing twice running.
    parser.set_defaults(repeat_blocking_heuristic=False)


def _start_scheduler(
    self: Any,
    optimizer: Optimizer,
    patience: int,
    decay: float,
    warmup_updates: int,
    warmup_rate: float,
) -> None:
    """ParlAI's default scheduler, less the `verbose` that torch no longer takes."""
    ParlAILRScheduler.__init__(self, warmup_updates, warmup_rate)
    self.scheduler = ReduceLROnPlateau(optimizer, "min", factor=decay, patience=patience)
