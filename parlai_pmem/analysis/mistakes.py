"""Either model's mistakes, gathered by kind."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from parlai_pmem.dialogs.events import Dialog

KINDS = 15
EXAMPLES = 3  # of each kind


class Mistake(NamedTuple):
    kind: tuple[str, str]  # what was expected and what was given, as templates or slots
    dialog: Dialog
    position: int
    expected: str
    given: str


class CommonMistake(NamedTuple):
    kind: tuple[str, str]
    times: int
    examples: list[Mistake]


def commonest(mistakes: Iterable[Mistake]) -> list[CommonMistake]:
    by_kind: dict[tuple[str, str], list[Mistake]] = defaultdict(list)
    for mistake in mistakes:
        by_kind[mistake.kind].append(mistake)
    ordered = sorted(by_kind.values(), key=len, reverse=True)[:KINDS]
    return [CommonMistake(alike[0].kind, len(alike), alike[:EXAMPLES]) for alike in ordered]
