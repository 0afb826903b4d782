"""Either model's mistakes, gathered by kind, with their commonest causes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from parlai_pmem.analysis.unknowns import Unknown
from parlai_pmem.dialogs.events import Dialog

KINDS = 15
EXAMPLES = 3  # of each kind
CAUSES = 3  # likewise
UNKNOWNS = 8  # of each cause


class Cause(NamedTuple):
    name: str  # as templates/advice.html has it
    about: tuple[str, ...] = ()  # slots, facts, a tool or a reply


class Mistake(NamedTuple):
    kind: tuple[str, str]  # what was expected and what was given, as templates or slots
    dialog: Dialog
    position: int
    expected: str
    given: str
    cause: Cause
    unknowns: Sequence[Unknown] = ()  # in the user's words that led to it


class CommonCause(NamedTuple):
    cause: Cause
    times: int
    unknowns: list[tuple[str, str]]  # the commonest, each with its kind


class CommonMistake(NamedTuple):
    kind: tuple[str, str]
    times: int
    examples: list[Mistake]
    causes: list[CommonCause]


def commonest(mistakes: Iterable[Mistake]) -> list[CommonMistake]:
    found = []
    for alike in _gathered(mistakes, lambda each: each.kind)[:KINDS]:
        by_cause = _gathered(alike, lambda each: each.cause)[:CAUSES]
        # Each cause gets an example, the commonest first.
        examples = [each[0] for each in by_cause]
        examples += [each for each in alike[: 2 * EXAMPLES] if each not in examples]
        causes = list(map(_common_cause, by_cause))
        found.append(CommonMistake(alike[0].kind, len(alike), examples[:EXAMPLES], causes))
    return found


def _gathered(
    mistakes: Iterable[Mistake], key: Callable[[Mistake], Hashable]
) -> list[list[Mistake]]:
    groups: dict[Hashable, list[Mistake]] = defaultdict(list)
    for mistake in mistakes:
        groups[key(mistake)].append(mistake)
    return sorted(groups.values(), key=len, reverse=True)


def _common_cause(alike: Sequence[Mistake]) -> CommonCause:
    counts = Counter((each.text, each.kind) for mistake in alike for each in mistake.unknowns)
    unknowns = [each for each, _ in counts.most_common(UNKNOWNS)]
    return CommonCause(alike[0].cause, len(alike), unknowns)
