"""Says what would supply each part of the logged replies that has no source."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from parlai_pmem.learning.induction import Use
from parlai_pmem.replies.templates import UNSOURCED
from parlai_pmem.text.tokens import has_letters, phrase, split
from parlai_pmem.values.quantities import as_quantity

_MOSTLY = 0.8
_WITHIN = re.compile(r"[ ,()-]*(?:[A-Z]\w* )*")

_Part = tuple[Use, str]


class Missing(NamedTuple):
    use: Use  # one example
    times: int
    remedy: str


def missing_sources(uses: Iterable[Use]) -> list[Missing]:
    """The commonest first. Parts are alike if they are of one kind and follow the same word."""
    alike: dict[object, list[_Part]] = defaultdict(list)
    for use in uses:
        for start, text in _unsourced_parts(use):
            word = [each for each in split(use.turn.text[:start]) if each.isalpha()][-1:]
            alike[use.moment.state.last_call, has_letters(text), *word].append((use, text))
    found = (Missing(own[0][0], len(own), _remedy(own)) for own in alike.values())
    return sorted(found, key=lambda each: -each.times)


def _unsourced_parts(use: Use) -> Iterator[tuple[int, str]]:
    """ "12 Quay Street" is one, though its figure and its name were found apart."""
    text = use.turn.text
    places: list[tuple[int, int]] = []
    for gap in (
        use.gapped.gaps[at] for at, p in sorted(use.filled.items()) if p.source == UNSOURCED
    ):
        if places and _WITHIN.fullmatch(text, places[-1][1], gap.start):
            places[-1] = places[-1][0], gap.end
        else:
            places.append((gap.start, gap.end))
    return ((start, text[start:end]) for start, end in places)


def _remedy(parts: Sequence[_Part]) -> str:
    use, text = parts[0]
    example, state = f"{text!r:.40}", use.moment.state
    if state.last_call in state.domain.tools:
        return f"have the tool {state.last_call} return a field for {example}"
    if state.domain.kb.rows and _is_of_item(parts):
        return f"add a column to kb.csv for {example}, which goes with the item"
    if state.has_just_searched and as_quantity(text):
        return f"if {example} counts the results, kb.csv lacks items or columns; else log a tool"
    kinds = "a tool" if len(state.domain.kb.columns) > 1 else "a kb.csv or a tool"
    return f"add {kinds} that gives {example}"


def _is_of_item(parts: Sequence[_Part]) -> bool:
    """Whether an item that comes up again has the same one."""
    told: dict[int, Counter[str]] = defaultdict(Counter)
    for use, text in parts:
        told[use.gapped.item or use.moment.state.focus][phrase(text)] += 1
    told.pop(0, None)
    agreeing = sum(max(each.values()) - 1 for each in told.values())
    return agreeing > 0 and agreeing >= _MOSTLY * sum(each.total() - 1 for each in told.values())
