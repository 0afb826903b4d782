"""Scores a model file on a training's validation split, where the training loop hasn't."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parlai.core.metrics import aggregate_named_reports
from parlai.core.opt import Opt
from parlai.core.worlds import create_task

from parlai_pmem.errors import InputError


def validation_score(agent_type: type, path: Path, training: Opt) -> float:
    opt = Opt({**training, "model_file": str(path), "init_model": None, "override": {}})
    opt.update(datatype="valid", batchsize=opt.get("eval_batchsize") or opt["batchsize"])
    opt.update(kb=None, fixed_candidates_path=None)  # it has those of its training
    del opt["validation_patience"]  # by which an agent knows that it is to train
    agent, reports = agent_type(opt), {}
    tasks = (opt.get("evaltask") or opt["task"]).split(",")
    most_turns = opt["validation_max_exs"] / len(tasks)
    for task in tasks:
        world = create_task(Opt({**opt, "task": task}), agent)
        while not (world.epoch_done() or 0 < most_turns <= (world.report().get("exs") or 0)):
            world.parley()
        reports[world.getID()] = world.report()
        world.reset()
    return score_in(aggregate_named_reports(reports, opt.get("aggregate_micro", False)), opt)


def score_in(report: Mapping[str, Any], opt: Opt) -> float:
    if (metric := opt["validation_metric"]) not in report:
        raise InputError(f"--validation-metric {metric}: must be one of {', '.join(report)}")
    return float(report[metric])


def beats(score: float, other: float, opt: Opt) -> bool:
    is_cost = opt["validation_metric"] == "loss" or opt.get("validation_metric_mode") == "min"
    return math.isnan(other) or (score < other if is_cost else score > other)
