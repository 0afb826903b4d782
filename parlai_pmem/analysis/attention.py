"""A memory's attention as a short table: its heaviest entries, by hop or by word."""

from collections.abc import Callable, Sequence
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
    within: Sequence["Entry"] = ()  # those that it sums up, where they are kept


def heaviest(weights: Tensor, label: Callable[[int], Label], folded: int = 0) -> list[Entry]:
    """From [entries, readings], in the memory's order.

    A last entry sums up the others, and holds the `folded` heaviest of them.
    """
    peaks, places = weights.amax(1).topk(min(SHOWN_ENTRIES, len(weights)))
    shown = sorted(places[peaks >= LEAST_WEIGHT].tolist())
    entries = [Entry(*label(at), weights[at].tolist()) for at in shown]
    others = [at for at in weights.amax(1).argsort(descending=True).tolist() if at not in shown]
    if (rest := weights[others].sum(0)).max() >= LEAST_WEIGHT:
        within = [Entry(*label(at), weights[at].tolist()) for at in sorted(others[:folded])]
        if within and (beyond := others[folded:]):
            within.append(Entry(f"{len(beyond)} more", "", weights[beyond].sum(0).tolist()))
        entries.append(Entry("others", "", rest.tolist(), within))
    return entries


def turn_name(position: int, speaker: Speaker) -> str:
    """As the page numbers a dialog's turns."""
    return f"{position + 1}. {speaker}"
