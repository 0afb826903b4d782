"""Our flags, and defaults for ParlAI's that suit the command being run."""

import argparse
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from parlai_pmem.config import Schedule, TrainingConfig, flag, options_of
from parlai_pmem.plugin.process import is_parlai_command

_SHORT_FLAGS = {"learningrate": "-lr", "optimizer": "-opt", "gradient_clip": "-clip"}
_SHORT_FLAGS |= {"momentum": "-mom", "weight_decay": "-wdecay"}
_LIMITS = ("num_epochs", "max_train_steps", "max_train_time")
_SCHEDULES = ("validation_every_n_epochs", "validation_every_n_secs", "validation_every_n_steps")
CHECKPOINT_SECONDS = 60
_OUT_OF_REACH = 2.0  # of an accuracy
_LOWER_IS_BETTER = ("loss", "rank")


def is_training(opt: Mapping[str, Any]) -> bool:
    return "validation_patience" in opt


def is_limited(opt: Mapping[str, Any]) -> bool:
    return any(opt.get(name, 0) > 0 for name in _LIMITS)


def validates(opt: Mapping[str, Any]) -> bool:
    return any(opt.get(name, 0) > 0 for name in _SCHEDULES)


def wants_checkpoints(opt: Mapping[str, Any]) -> bool:
    return bool({"save_every_n_secs", "save_after_valid"} & opt.get("override", {}).keys())


def is_solved(
    opt: Mapping[str, Any], report: Mapping[str, Any], plan: Schedule, is_rehearsed: bool
) -> bool:
    """Our default in place of ParlAI's cutoff."""
    if opt.get("validation_cutoff") != _OUT_OF_REACH or is_limited(opt):
        return False
    return plan.is_solved(float(report[plan.metric]), float(report["exs"]), is_rehearsed)


def add_flag(parser: ParlaiParser, group: Any, *names: str, **settings: Any) -> None:
    """ParlAI doesn't notice `--flag=value`, and lets a stored option or a preset beat it."""

    class Override(argparse._StoreAction):  # of which --helpall shows the default
        def __call__(self, _: Any, namespace: Any, value: Any, option: Any = None) -> None:
            setattr(namespace, self.dest, value)
            parser.overridable[self.dest] = value

    group.add_argument(*names, action=Override, **settings)


def add_config_flags(parser: ParlaiParser, group: Any, config: type[TrainingConfig]) -> None:
    for field in options_of(config):
        short = [_SHORT_FLAGS[field.name]] if field.name in _SHORT_FLAGS else []
        add_flag(
            parser,
            group,
            *short,
            flag(field.name),
            type="bool" if isinstance(field.default, bool) else type(field.default),
            default=field.default,
            help=field.metadata["help"],
        )


def hide_flags(parser: ParlaiParser, names: Collection[str]) -> None:
    for action in parser._actions:
        if action.dest in names and action.help != argparse.SUPPRESS:
            action.real_help, action.hidden, action.help = action.help, True, argparse.SUPPRESS


def set_loop_defaults(parser: ParlaiParser, partial: Mapping[str, Any], plan: Schedule) -> None:
    """Only defaults are set, so whatever the user gives means what it does for stock agents."""
    given = {key: value for key, value in partial.items() if value != parser.get_default(key)}
    with suppress(FileNotFoundError):  # ParlAI reports that itself
        given = {**(Opt.load_init(partial["init_opt"]) if partial.get("init_opt") else {}), **given}

    # An existing dictionary file skips ParlAI's pass over the data. Ours is in the model.
    parser.set_defaults(dict_file=os.devnull)
    if "report_filename" in partial:
        parser.set_defaults(batchsize=_batchsize(given.get("num_examples", 0), plan))
    if not is_training(partial):
        return

    metric = given.get("validation_metric", plan.metric)
    parser.set_defaults(
        seed=0,
        batchsize=plan.batchsize,
        eval_batchsize=_batchsize(given.get("validation_max_exs", 0), plan),
        log_every_n_steps=plan.steps,
        validation_metric=plan.metric,
        validation_patience=plan.patience,
    )
    if plan.loss_breaks_ties:
        parser.set_defaults(validation_cutoff=_OUT_OF_REACH)
    if metric in _LOWER_IS_BETTER:  # ParlAI would stop at once at a rank of 1, or a loss below 1
        parser.set_defaults(validation_metric_mode="min", validation_cutoff=0.0)
    # A limit without a schedule trains for exactly that long, and keeps the last model.
    if not is_limited(given) and not validates(given):
        is_planned = plan.planned_steps and not given.get("validation_patience")
        steps = plan.planned_steps if is_planned else plan.steps
        parser.set_defaults(validation_every_n_steps=steps, log_every_n_steps=steps)
        if not given.get("short_final_eval"):
            parser.set_defaults(validation_max_exs=plan.validation_turns)
    elif not validates(given):
        parser.set_defaults(save_every_n_secs=CHECKPOINT_SECONDS)  # or a kill would lose it all


def _batchsize(turns: int, plan: Schedule) -> int:
    """With a limit: a size that divides it, and is small enough for whole dialogs to be seen."""
    if turns <= 0:
        return plan.eval_batchsize
    largest = min(plan.eval_batchsize, max(1, turns // 100))
    return max(size for size in range(1, largest + 1) if turns % size == 0)


def require_model_file(partial: Mapping[str, Any]) -> None:
    """ParlAI would say so with a traceback."""
    path = partial.get("model_file")
    if path and not is_training(partial) and ":" not in path and not Path(path).exists():
        raise SystemExit(f"error: {path}: no such model file")


def require_agent(partial: Mapping[str, Any], suited: str) -> None:
    """Likewise."""
    path = partial.get("model_file")
    is_stored = path and (":" in path or Path(path).exists() or Path(f"{path}.checkpoint").exists())
    is_named = is_stored or any(map(partial.get, ("model", "init_model", "init_opt")))
    if is_training(partial) and not is_named and is_parlai_command():
        raise SystemExit(f"error: -t {partial['task']}: needs an agent to train; add -m {suited}")
