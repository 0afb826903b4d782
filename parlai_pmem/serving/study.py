"""The cases of a human evaluation (section 6.4 of the ranker's paper): who to be, what to want."""

import random
from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path
from typing import NamedTuple

from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.dialogs.readers.lines import read_lines
from parlai_pmem.errors import InputError


class Case(NamedTuple):
    profile: dict[str, str]
    goal: str


def make_cases(
    rankers: Sequence[Ranker], goals: Sequence[str], count: int, seed: int
) -> list[Case]:
    """No profile and no goal comes again before all the others have come."""
    seen: dict[str, set[str]] = {}
    for ranker in rankers:
        for attribute, values in ranker.attributes.items():
            seen.setdefault(attribute, set()).update(values)
    choices = {attribute: sorted(values) for attribute, values in seen.items() if values}
    rng = random.Random(seed)
    profiles, beliefs = _draws(list(choices.values()), rng), _draws([sorted(set(goals))], rng)
    return [
        Case(dict(zip(choices, next(profiles), strict=True)), *next(beliefs)) for _ in range(count)
    ]


def goals_from_kb(rankers: Sequence[Ranker]) -> list[str]:
    """What look-ups filter by, of each item that both models have. So each goal can be met."""
    domains = [ranker.domain for ranker in rankers]
    guide = max(domains, key=lambda domain: len(domain.searching.columns))
    goals = [
        "\n".join(f"{guide.kb.columns[at]}: {row[at]}" for at in guide.searching.columns if row[at])
        for row in guide.kb.rows
        if all(domain.kb.find(row[0]) is not None for domain in domains if domain.kb.rows)
    ]
    if not any(goals):
        raise InputError(
            "the models look up no items in common to make goals of; give --goals FILE"
        )
    return list(filter(None, goals))


def read_goals(path: Path) -> list[str]:
    if not (goals := [line.strip() for _, line in read_lines(path) if line.strip()]):
        raise InputError(f"{path}: has no goals; write one a line")
    return goals


def _draws(choices: Sequence[Sequence[str]], rng: random.Random) -> Iterator[tuple[str, ...]]:
    """One of each list, again and again. There may be too many combinations to shuffle them."""
    while True:
        drawn: set[tuple[str, ...]] = set()
        while len(drawn) < prod(map(len, choices)):
            if (draw := tuple(map(rng.choice, choices))) not in drawn:
                drawn.add(draw)
                yield draw
