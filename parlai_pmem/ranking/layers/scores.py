"""The scores of all candidates, kept as their terms: sums, the best, and ranks, all exact.

A candidate's score is its template's plus one for each factor's choice. A factor's choice 0
stands for all the keys that the dialog hasn't brought up, which share one score.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from parlai_pmem.devices import on_host
from parlai_pmem.ranking.inputs.candidates import Tables

# Finite, so that sums and gradients stay numbers. Any total below half of it is no candidate.
IMPOSSIBLE = -1e9


class Best(NamedTuple):
    scores: Tensor  # [N, k]
    entries: Tensor  # [N, k] a listed row, or past those an open template
    keys: Tensor  # [N, k, K] an open template's choices; -n is the nth that isn't known


@dataclass
class Scores:
    """For N turns, over the T templates and F factors of `tables`, with C choices a factor."""

    tables: Tables
    templates: Tensor  # [N, T]
    choices: Tensor  # [N, F, C]
    keys: Tensor  # [N, 2, C] each choice's item, and its value; 0 for choice 0
    others: Tensor  # [N, F] how many keys choice 0 stands for
    floor_queries: Tensor  # [N, d]
    responses: Tensor  # [T, d]
    allowed: Tensor | None = None  # [N, rows], if the turns have candidates of their own
    lacks: Tensor | None = None  # [N, item factors, C] where an item has no cell to be spoken

    @cached_property
    def listed(self) -> Tensor:
        """[N, rows]"""
        tables = self.tables
        terms = self.templates
        if len(tables.keys) > 1:
            factors, places = tables.choices
            taken = self._choices_of(tables.keys).flatten(1)
            taken = taken[:, tables.takes_mentions[factors] * len(tables.keys) + places]
            chosen = self.choices.flatten(1).gather(1, factors * self.keys.shape[2] + taken)
            terms = torch.cat([terms, chosen], dim=1)
        # Turns are kept along the last axis, so that a row is the sum of a bag of terms.
        scores = embedding_bag(tables.listed_terms, terms.T.contiguous(), mode="sum")
        return scores.T if self.allowed is None else scores.T.where(self.allowed, IMPOSSIBLE)

    def without_items(self, barred: Tensor) -> "Scores":
        """`barred` is [N, item factors, C], or broadcasts to it."""
        choices = self.choices.clone()
        choices[:, 1 : 1 + len(self.tables.item_templates)].masked_fill_(barred, IMPOSSIBLE)
        return replace(self, choices=choices)

    def without_blanks(self) -> "Scores":
        return self if self.lacks is None else self.without_items(self.lacks)

    def only_known(self) -> "Scores":
        """Without the candidates that hold an item or a value that the dialog doesn't know."""
        choices, others = self.choices.clone(), self.others.clone()
        choices[:, 1:, 0], others[:, 1:] = IMPOSSIBLE, 0
        return replace(self, choices=choices, others=others)

    def log_total(self) -> Tensor:
        """[N]: the softmax's denominator."""
        log_others = self.others.log().clamp(min=IMPOSSIBLE)[..., None]
        counted = torch.cat([self.choices[..., :1] + log_others, self.choices[..., 1:]], dim=2)
        open_templates = self._sum_over_factors(log_sum_exp(counted))
        listed = log_sum_exp(self.listed)[:, None] if len(self.tables.listed) else self.listed
        return log_sum_exp(torch.cat([listed, open_templates], dim=1))

    def of(self, located: Tensor) -> Tensor:
        """[N]: the score of one candidate for each turn, given as `Candidates.locate` does."""
        turns = torch.arange(len(located), device=located.device)[:, None]
        template, keys = located[:, :1], located[:, 1:]
        factors = self.tables.factors[template[:, 0]]
        on_offer = self.keys[turns, self.tables.takes_mentions[factors]]
        taken = (on_offer == keys[..., None]).byte().argmax(2)
        score = self.templates.gather(1, template)[:, 0]
        for term in self.choices[turns, factors, taken].T:  # in the order that all sums here use
            score = score + term
        return score

    def hinge(self, located: Tensor, margin: float) -> Tensor:
        raise NotImplementedError("only the paper's systems have a margin loss")

    def keeps_floor(self, templates: Tensor) -> Tensor:
        """[N]: the logit that the system speaks again after each turn's template."""
        return (self.floor_queries * self.responses[templates]).sum(1)

    def best(self, k: int) -> Best:
        """The k best of a sum are among the sums of each term's k best."""
        tables = self.tables
        nth = torch.arange(k, device=self.keys.device)
        others = self.choices[..., :1].where(nth < self.others[..., None], IMPOSSIBLE)
        terms, taken = _top(torch.cat([others, self.choices[..., 1:]], dim=2), k)
        all_keys = torch.cat([-nth.expand(len(self.keys), 2, k), self.keys[..., 1:]], dim=2)
        term_keys = all_keys[:, tables.takes_mentions].gather(2, taken)

        scores = self.templates[:, tables.open, None]
        keys: list[Tensor] = []
        for factor in tables.factors[tables.open].T:
            scores, pair = _top((scores[..., None] + terms[:, factor, None]).flatten(2), k)
            keys = [each.gather(2, pair // k) for each in keys]
            keys.append(term_keys[:, factor].gather(2, pair % k))

        rows = len(tables.listed)
        scores, places = _top(torch.cat([self.listed, scores.flatten(1)], dim=1), k)
        padded = pad(torch.stack(keys, dim=3).flatten(1, 2), (0, 0, 1, 0))
        turns = torch.arange(len(places), device=places.device)[:, None]
        entries = torch.where(places < rows, places, rows + (places - rows) // k)
        return Best(scores, entries, padded[turns, (places - rows + 1).clamp(min=0)])

    def count_at_least(self, bars: Tensor, turns: Tensor) -> list[int]:
        """For each of these turns, how many candidates score as high as its bar."""
        listed = (self.listed[turns] >= bars[:, None]).sum(1)
        reach = self._sum_over_factors(self.choices.amax(2))[turns] >= bars[:, None]
        of_turns = (each[turns] for each in (self.templates, self.choices, self.others))
        in_lists, reached, limits, factors, templates, choices, others = on_host(
            listed, reach, bars, self.tables.factors[self.tables.open], *of_turns
        )
        counts: list[int] = in_lists.tolist()
        for at, number in np.argwhere(reached):
            terms = choices[at, factors[number]]
            weights = np.ones(terms.shape)
            weights[:, 0] = others[at, factors[number]]
            counts[at] += _count_sums(templates[at, number], terms, weights, limits[at])
        return counts

    def _sum_over_factors(self, terms: Tensor) -> Tensor:
        """[N, F] -> [N, open templates]"""
        scores = self.templates[:, : len(self.tables.open)]
        for factor in self.tables.factors[self.tables.open].T:
            scores = scores + terms.index_select(1, factor)
        return scores

    def _choices_of(self, keys: Tensor) -> Tensor:
        """[N, 2, keys]: which choice each of these sorted keys is, as an item and as a value."""
        places = torch.searchsorted(keys, self.keys).clamp(max=len(keys) - 1)
        is_listed = (keys[places] == self.keys) & (self.keys > 0)
        numbers = torch.arange(self.keys.shape[2], device=keys.device) * is_listed
        table = self.keys.new_zeros(len(self.keys), 2, len(keys))
        return table.scatter_(2, places * is_listed, numbers)


def log_sum_exp(scores: Tensor) -> Tensor:
    """`logsumexp` is many times slower where `exp` underflows, as it does for most of ours."""
    highest = scores.detach().amax(-1, keepdim=True)
    shifted = scores - highest
    shifted.detach().clamp_(min=-60)  # out of autograd's sight: the gradient there is nil anyway
    return shifted.exp_().sum(-1).log() + highest[..., 0]


def _top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Like `topk`, but a tie goes to the first, so that padding never decides one."""
    if k == 1:
        return scores.max(dim=-1, keepdim=True)
    # A double's last digits depend on the batch, so they mustn't break a tie either.
    places = scores.float().argsort(dim=-1, descending=True, stable=True)[..., :k]
    return scores.gather(-1, places), places


def _count_sums(start: float, terms: np.ndarray, weights: np.ndarray, bar: float) -> int:
    """The weighted count of the sums, of one term from each row, that reach the bar."""
    sums, counts = np.array([start], terms.dtype), np.ones(1)
    for at, (row, weight) in enumerate(zip(terms, weights, strict=True)):
        sums, counts = np.add.outer(sums, row).ravel(), np.outer(counts, weight).ravel()
        highest = sums
        for later in terms[at + 1 :]:
            highest = highest + later.max()
        sums, counts = sums[highest >= bar], counts[highest >= bar]
    return int(counts.sum())
