"""The options that both models share. Each option of a config is also a command-line flag."""

from dataclasses import Field, dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

from parlai_pmem.errors import InputError

T = TypeVar("T")

MIN_DIALOGS = 3  # by default, what fewer people's dialogs have stays out of a model


def option(default: T, description: str, **limits: Any) -> T:
    """A config field. Its limits are `choices`, `least` (inclusive) and `below` (exclusive)."""
    return field(default=default, metadata={"help": description, **limits})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Schedule(NamedTuple):
    """How an agent trains when the user says nothing."""

    metric: str
    steps: int = 500  # between validations
    patience: int = 5
    planned_steps: int = 0  # in place of `steps`, with neither a patience nor a limit
    batchsize: int = 64  # turns in a step
    eval_batchsize: int = 256
    validation_turns: int = 20_000
    # A small validation set is soon all right. With this, its loss then decides which model stays.
    loss_breaks_ties: bool = False

    def is_solved(self, accuracy: float, turns: float, is_rehearsed: bool = False) -> bool:
        """Nearly all right, on enough turns to trust it. More rehearsing would teach no more."""
        return accuracy >= 0.97 if is_rehearsed else accuracy >= 0.999 and turns >= 5000


@dataclass(frozen=True)
class TrainingConfig:
    """How to train. Unlike the fields that a model's config adds, these may change on resuming."""

    optimizer: str = option("adam", "Adam, or SGD with momentum.", choices=("adam", "nesterov"))
    learningrate: float = option(0.002, "The optimizer's step size.", least=0)
    momentum: float = option(0.9, "Nesterov's momentum, or Adam's first beta.", least=0, below=1)
    weight_decay: float = option(0.0, "Shrinks the weights at each update.", least=0)
    gradient_clip: float = option(10.0, "The gradient's largest norm; 0 for no limit.", least=0)
    clip_each: bool = option(False, "Clip each weight matrix's gradient by itself.")
    dialogs_per_update: int = option(8, "Dialogs that one update learns from.", least=1)
    averaging: float = option(
        0.99, "Decay of the running average of weights that predicts; 0 for none.", least=0, below=1
    )
    # No option, but a record: the fingerprint of the held-out dialogs that it has also learnt from.
    refitted_on: int | None = None

    def __post_init__(self) -> None:
        for each in fields(self):
            value, limits = getattr(self, each.name), each.metadata
            if "choices" in limits and value not in limits["choices"]:
                wanted = "one of " + ", ".join(limits["choices"])
            elif "least" in limits and not value >= limits["least"]:
                wanted = f"at least {limits['least']}"
            elif "below" in limits and not value < limits["below"]:
                wanted = f"below {limits['below']}"
            else:
                continue
            raise InputError(f"{flag(each.name)} {value}: must be {wanted}")


def options_of(config: TrainingConfig | type[TrainingConfig]) -> list[Field[Any]]:
    """The fields that users set."""
    return [each for each in fields(config) if "help" in each.metadata]
