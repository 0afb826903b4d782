"""Trains from Python, with the trainer, schedule and metric of `parlai train_model`.

Both end with `refit`, so that a model also learns from the dialogs that were held out to score it.
"""

import copy
import logging
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import Any, TypeVar

from tqdm import tqdm

from parlai_pmem import parallel
from parlai_pmem.assistant.model import AssistantModel
from parlai_pmem.config import Schedule, options_of
from parlai_pmem.devices import Device, one_thread
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import SYSTEM, Dialog
from parlai_pmem.errors import InputError, did_you_mean
from parlai_pmem.model import Model, seed_everything
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.ranking.examples import Examples
from parlai_pmem.ranking.policy import Policy
from parlai_pmem.tagging.plan import Plan
from parlai_pmem.trainer import Trainer

log = logging.getLogger(__name__)
M = TypeVar("M", bound=AssistantModel)
AnyModel = TypeVar("AnyModel", bound=Model)

SCHEDULE = Schedule(metric="action_accuracy", patience=4, loss_breaks_ties=True)


def train(
    kind: type[M], corpus: Corpus, options: Mapping[str, Any], seed: int, device: Device
) -> M:
    known = ["refit", *(each.name for each in options_of(RankerConfig))]
    for name in options.keys() - known:
        raise InputError(f"{name}: -m pmem has no such option{did_you_mean(name, known)}")
    config = RankerConfig(**{name: options[name] for name in options if name != "refit"})
    seed_everything(seed)
    with one_thread():
        model = kind.untrained(corpus, config, device)
        updates = _fit(model, corpus, seed)
        model.calibrate(corpus)
        if options.get("refit", True) and corpus.is_worth_refitting:
            return refit(model, corpus, partial(kind.untrained, device=device), updates, seed)
    return model


def refit(
    validated: AnyModel,
    corpus: Corpus,
    untrained: Callable[[Corpus, Any], AnyModel],
    updates: int,
    seed: int,
    *,
    plan_done: float = 0,
) -> AnyModel:
    """A new model, trained as `validated` was, but on the held-out dialogs too.

    Training on wouldn't do, as a model's words, values and replies are fixed when it is made.
    `plan_done` is the share of its `Plan`, if any, that `validated` went through in its `updates`.
    Several processes all call this together.
    """
    whole = corpus.with_held_out()
    dialogs = whole.dialogs("train")
    log.info(
        f"Training anew on all {len(dialogs):,} dialogs, with the {len(corpus.held_out):,} held "
        f"out, for {updates:,} updates; --refit false skips this"
    )
    seed_everything(seed)
    model = untrained(whole, replace(validated.config, refitted_on=corpus.held_out_fingerprint()))
    own = islice(_shuffled(dialogs, seed), parallel.rank(), None, parallel.processes())
    trainer, plan = Trainer(model), Plan(updates)
    hidden = True if parallel.rank() else None  # None: but for on a terminal
    for done in tqdm(range(updates), "Refitting", unit=" updates", leave=False, disable=hidden):
        plan.turns_done = round(done * plan_done)
        trainer.scale_step_size(plan.step_size)
        trainer.learn(islice(own, model.config.dialogs_per_update))
    if not corpus.is_held_out("valid"):
        model.calibrate(corpus)
    elif isinstance(model, AssistantModel) and isinstance(validated, AssistantModel):
        model.thresholds = validated.thresholds  # it is too sure of dialogs that it has learnt
    return model


def _fit(model: AssistantModel, corpus: Corpus, seed: int) -> int:
    """Leaves the best weights in the model, and returns how many updates they took."""
    trainer, stream = Trainer(model), _shuffled(corpus.dialogs("train"), seed)
    validation = model.examples(list(_holding(SCHEDULE.validation_turns, corpus.dialogs("valid"))))
    turns = sum(len(each.examples) for each in validation)
    best, weights, updates, impatience = (-1.0, 0.0), model.network.state_dict(), 0, 0
    while impatience < SCHEDULE.patience and not SCHEDULE.is_solved(
        best[0], turns, corpus.is_rehearsed
    ):
        trainer.learn(_holding(SCHEDULE.steps * SCHEDULE.batchsize, stream))
        accuracy, loss = _validate(model.policy, validation)
        impatience = 0 if accuracy > best[0] else impatience + 1
        if (accuracy, -loss) > best:
            best, weights = (accuracy, -loss), copy.deepcopy(model.network.state_dict())
            updates = trainer.updates
    model.network.load_state_dict(weights)
    return updates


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
