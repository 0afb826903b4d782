"""A memory's attention as a short table: its heaviest entries, by hop or by word."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from parlai_pmem.dialogs.events import Speaker

SHOWN_ENTRIES = 6
LEAST_WEIGHT = 0.01  # in some reading, for an entry to be shown

Label = tuple[str, str]  # an entry's source, and its text


class Entry(NamedTuple):
    source: str  # who said it, or what else it is
    text: str
    weights: list[float]  # in each reading of the memory


def heaviest(weights: Tensor, label: Callable[[int], Label]) -> list[Entry]:
    """From [entries, readings], in the memory's order. A last entry sums up the others."""
    peaks, places = weights.amax(1).topk(min(SHOWN_ENTRIES, len(weights)))
    shown = sorted(places[peaks >= LEAST_WEIGHT].tolist())
    entries = [Entry(*label(at), weights[at].tolist()) for at in shown]
    rest = (weights.sum(0) - weights[shown].sum(0)).clamp(min=0)
    if rest.max() >= LEAST_WEIGHT:
        entries.append(Entry("others", "", rest.tolist()))
    return entries


def turn_name(position: int, speaker: Speaker) -> str:
    """As the page numbers a dialog's turns."""
    return f"{position + 1}. {speaker}"
