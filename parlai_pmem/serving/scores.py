"""The judges' scores: a line of their file, and the report on them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from scipy.stats import permutation_test

from parlai_pmem.dialogs.readers.lines import read_lines
from parlai_pmem.errors import InputError

Side = Literal["A", "B"]
Share = Annotated[float, Field(ge=0, le=1)]

SIDES: tuple[Side, ...] = get_args(Side)
MEASURES = ("Task completion", "Satisfaction")
RESAMPLES = 2**16  # up to 16 cases, that is all of them


class Score(BaseModel):
    """One judge's verdict on one conversation."""

    study: str  # a hash of the models and the cases
    judge: str
    case: int
    side: Side
    model: str
    task_completion: Share
    satisfaction: Share
    goal: str
    profile: dict[str, str]
    turns: list[dict[str, Any]]  # as the judge saw them, fallbacks included


def read_scores(path: Path) -> list[Score]:
    scores: list[Score] = []
    for number, line in read_lines(path):
        if line.strip():
            try:
                scores.append(Score.model_validate_json(line))
            except ValidationError as error:
                fault = error.errors()[0]
                cause = ": ".join([*map(str, fault["loc"]), fault["msg"]])
                raise InputError(f"{path}:{number}: isn't a score: {cause}") from None
            if scores[-1].study != scores[0].study:
                raise InputError(f"{path}:{number}: is from another study than the lines before")
    return scores


def report(scores: Sequence[Score]) -> str:
    """The means, and a paired test. A case counts once, however many judges have played it."""
    verdicts = {(s.judge, s.case, s.side): (s.task_completion, s.satisfaction) for s in scores}
    pairs = sorted({(j, c) for j, c, _ in verdicts if all((j, c, s) in verdicts for s in SIDES)})
    if not pairs:
        return "No judge has scored both models on a case yet."
    by_case = defaultdict(list)
    for judge, case in pairs:
        by_case[case].append([verdicts[judge, case, side] for side in SIDES])
    means = np.array([np.mean(each, axis=0) for each in by_case.values()])  # [case, side, measure]

    models = {score.side: score.model for score in scores}
    lines = [f"{side}: {models[side]}" for side in SIDES]
    judges, unpaired = {judge for judge, _ in pairs}, len(verdicts) - 2 * len(pairs)
    lines.append(
        f"Judges: {len(judges)}. Cases: {len(by_case)}. "
        f"Pairs of conversations: {len(pairs)}. Left out, unpaired: {unpaired}."
    )
    lines += ["", f"{'':15}{'A':>8}{'B':>8}{'A - B':>8}{'p':>9}"]
    for measure, (a, b) in zip(MEASURES, means.T, strict=True):
        figures = f"{a.mean():8.3f}{b.mean():8.3f}{(a - b).mean():+8.3f}{_p_value(a - b):>9}"
        lines.append(f"{measure:15}{figures}")
    return "\n".join([*lines, "", "p: a two-sided paired permutation test over the cases."])


def _p_value(differences: np.ndarray) -> str:
    """Flipping signs assumes no normal distribution, and copes with the ties of coarse scores."""
    if len(differences) < 2:
        return "n/a"
    test = permutation_test(
        [differences], np.mean, permutation_type="samples", n_resamples=RESAMPLES, batch=4096, rng=0
    )
    return f"{test.pvalue:.4f}" if test.pvalue >= 1e-4 else "<0.0001"
