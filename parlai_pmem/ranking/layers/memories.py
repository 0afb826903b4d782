"""The memories. Each is read as q <- q + R · (the attention-weighted sum of its entries)."""

import torch
from torch import Tensor, nn

from parlai_pmem.ranking.layers.scores import IMPOSSIBLE

MAX_AGE = 32  # older utterances all look this old
MAX_INDEX = 1000  # section 3's T


class Memory(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.R = nn.Linear(width, width, bias=False)
        self.attend = nn.Softmax(-1)  # a module, so that a hook can watch it

    def forward(self, query: Tensor, entries: Tensor, mask: Tensor) -> Tensor:
        """[…, Q, d] and […, M, d] -> […, Q, d]. The mask is added to the logits."""
        return self.R(self.attend((query @ entries.mT).add_(mask)) @ entries)


def ages_and_mask(visible: Tensor, length: int, size: int) -> tuple[Tensor, Tensor]:
    """[D, Q] -> each utterance's age for each query, and its mask: both [D, Q, M].

    One pass serves all of a dialog's queries, as each sees a prefix of its utterances.
    """
    age = visible[..., None] - 1 - torch.arange(length, device=visible.device)
    return age, torch.where((age >= 0) & (age < size), 0.0, IMPOSSIBLE)


class IndexedMemory(Memory):
    """Section 3's context memory. The time feature is an utterance's index in its dialog."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.indices = nn.Parameter(torch.randn(MAX_INDEX, width) * 0.1)

    def view(self, entries: Tensor, first: Tensor, age: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """What each hop reads. `first` is the index of each window's first utterance."""
        index = first[:, None] + torch.arange(entries.shape[1], device=first.device)
        return entries + nn.functional.embedding(index.clamp(max=MAX_INDEX - 1), self.indices), mask


class AgeingMemory(Memory):
    """A context memory whose time feature is an utterance's age, which differs for each query."""

    def __init__(self, width: int) -> None:
        ages = torch.randn(MAX_AGE, width) * 0.1
        super().__init__(width)
        self.ages = nn.Parameter(ages)

    def view(self, entries: Tensor, first: Tensor, age: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        return entries, mask, age.clamp(0, MAX_AGE - 1)

    def forward(self, query: Tensor, entries: Tensor, mask: Tensor, age: Tensor) -> Tensor:  # type: ignore[override]
        by_age = query @ self.ages.T
        attention = self.attend((by_age.gather(2, age) + mask).baddbmm(query, entries.mT))
        attention_by_age = torch.zeros_like(by_age).scatter_add_(2, age, attention)
        return self.R((attention_by_age @ self.ages).baddbmm(attention, entries))
