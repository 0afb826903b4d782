"""Which slots a tagger takes for which."""

from collections import Counter
from collections.abc import Collection, Iterator

from parlai_pmem.analysis.groups import MAX_GROUPS
from parlai_pmem.analysis.matrix import Matrix
from parlai_pmem.dialogs.events import Span

NO_SPAN, OTHER_BOUNDS, OTHER_SLOTS = "(no span)", "(other bounds)", "(other slots)"


def confusions_in(expected: Collection[Span], given: Collection[Span]) -> Iterator[tuple[str, str]]:
    """For each span of one turn: its slot, and what the tagger made of it.

    A wrong span is paired with the one that overlaps it most. No span counts twice.
    """
    spare = sorted(set(given).difference(expected))
    for span in sorted(set(expected)):
        overlapping = [other for other in spare if _overlap(span, other) > 0]
        if span in given:
            yield span.slot, span.slot
        elif overlapping:
            spare.remove(nearest := max(overlapping, key=lambda other: _overlap(span, other)))
            yield span.slot, OTHER_BOUNDS if nearest.slot == span.slot else nearest.slot
        else:
            yield span.slot, NO_SPAN
    yield from ((NO_SPAN, span.slot) for span in spare)


def confusion_matrix(counts: Counter[tuple[str, str]]) -> Matrix:
    """Of many slots, those in the most mistakes are kept apart, and the others are one."""
    mistakes = Counter[str]()
    for (expected, given), count in counts.items():
        for slot in {expected, given} - {NO_SPAN, OTHER_BOUNDS}:
            mistakes[slot] += count * (expected != given)
    slots = sorted(slot for slot, _ in mistakes.most_common(MAX_GROUPS))
    merged = dict.fromkeys(mistakes.keys() - slots, OTHER_SLOTS)
    cells = Counter[tuple[str, str]]()
    for (expected, given), count in counts.items():
        cells[merged.get(expected, expected), merged.get(given, given)] += count
    rows = [*slots, *[OTHER_SLOTS] * bool(merged), NO_SPAN]
    columns = [*rows, OTHER_BOUNDS]
    return Matrix(rows, columns, [[cells[row, column] for column in columns] for row in rows])


def _overlap(first: Span, second: Span) -> int:
    return min(first.end, second.end) - max(first.start, second.start)
