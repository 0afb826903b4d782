"""The paper's two memories. Both are read as q <- q + R · (the attention-weighted sum)."""

import torch
from torch import Tensor, nn

from parlai_pmem.ranking.scores import IMPOSSIBLE

MAX_AGE = 32  # older utterances all look this old


class ContextMemory(nn.Module):
    """Section 3. One pass serves all of a dialog's queries, as each sees a prefix of it."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.ages = nn.Parameter(torch.randn(MAX_AGE, width) * 0.1)  # the time features
        self.R = nn.Linear(width, width, bias=False)

    def view(self, visible: Tensor, length: int) -> tuple[Tensor, Tensor]:
        """[D, Q] -> each utterance's age for each query, and its mask: both [D, Q, M]."""
        age = visible[..., None] - 1 - torch.arange(length, device=visible.device)
        mask = torch.where((age >= 0) & (age < self.size), 0.0, IMPOSSIBLE)
        return age.clamp(0, MAX_AGE - 1), mask

    def forward(self, query: Tensor, memory: Tensor, age: Tensor, mask: Tensor) -> Tensor:
        """[D, Q, d] and [D, M, d] -> [D, Q, d]. An utterance's age is added to it implicitly."""
        by_age = query @ self.ages.T
        attention = (query @ memory.mT + by_age.gather(2, age) + mask).softmax(2)
        attention_by_age = torch.zeros_like(by_age).scatter_add(2, age, attention)
        return self.R(attention @ memory + attention_by_age @ self.ages)


class GlobalMemory(nn.Module):
    """Equations 5 to 7. Equal utterances are one entry, with log(count) added to its logit."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.R = nn.Linear(width, width, bias=False)
        nn.init.zeros_(self.R.weight)

    def forward(self, query: Tensor, memory: Tensor, log_counts: Tensor) -> Tensor:
        """[N, d], [U, d] and [N, U] -> [N, d]"""
        return self.R(torch.addmm(log_counts, query, memory.T).softmax(1) @ memory)
