"""Trains from Python, with the trainer, schedule and metric of `parlai train_model`."""

import copy
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import count
from typing import Any, TypeVar

from parlai_pmem.assistant.model import AssistantModel
from parlai_pmem.config import Schedule
from parlai_pmem.devices import one_thread
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import SYSTEM, Dialog
from parlai_pmem.errors import InputError, did_you_mean
from parlai_pmem.model import Device, seed_everything
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.ranking.examples import Examples
from parlai_pmem.ranking.policy import Policy
from parlai_pmem.trainer import Trainer

M = TypeVar("M", bound=AssistantModel)

SCHEDULE = Schedule(metric="action_accuracy", patience=4, loss_breaks_ties=True)


def train(
    kind: type[M], corpus: Corpus, options: Mapping[str, Any], seed: int, device: Device
) -> M:
    known = [each.name for each in fields(RankerConfig)]
    for name in options.keys() - known:
        raise InputError(f"{name}: -m pmem has no such option{did_you_mean(name, known)}")
    seed_everything(seed)
    with one_thread():
        model = kind.untrained(corpus, RankerConfig(**options), device)
        _fit(model, corpus, seed)
        model.calibrate(corpus)
    return model


def _fit(model: AssistantModel, corpus: Corpus, seed: int) -> None:
    trainer, stream = Trainer(model), _shuffled(corpus.dialogs("train"), seed)
    validation = model.examples(list(_holding(SCHEDULE.validation_turns, corpus.dialogs("valid"))))
    turns = sum(len(each.examples) for each in validation)
    best, weights, impatience = (-1.0, 0.0), model.network.state_dict(), 0
    while impatience < SCHEDULE.patience and not SCHEDULE.is_solved(best[0], turns):
        trainer.learn(_holding(SCHEDULE.steps * SCHEDULE.batchsize, stream))
        accuracy, loss = _validate(model.policy, validation)
        impatience = 0 if accuracy > best[0] else impatience + 1
        if (accuracy, -loss) > best:
            best, weights = (accuracy, -loss), copy.deepcopy(model.network.state_dict())
    model.network.load_state_dict(weights)


def _validate(policy: Policy, dialogs: Sequence[Examples]) -> tuple[float, float]:
    examples = (each for dialog in dialogs for each in dialog.examples)
    right: list[bool] = []
    losses: list[float] = []
    for ranking in policy.rank_dialogs(dialogs):
        labels = [
            (each.turn.text, each.action) for _, each in zip(ranking.states, examples, strict=False)
        ]
        verdict = ranking.judge(labels, ranking.choices())
        right += verdict.right
        losses += verdict.losses
    return sum(right) / max(len(right), 1), sum(losses) / max(len(losses), 1)


def _shuffled(dialogs: Sequence[Dialog], seed: int) -> Iterator[Dialog]:
    rng = random.Random(seed)
    return (dialog for _ in count() for dialog in rng.sample(dialogs, len(dialogs)))


def _holding(turns: int, dialogs: Iterator[Dialog] | Sequence[Dialog]) -> Iterator[Dialog]:
    """The next dialogs, up to about this many system turns."""
    for dialog in dialogs:
        yield dialog
        if (turns := turns - sum(turn.speaker == SYSTEM for turn in dialog.turns)) <= 0:
            return
