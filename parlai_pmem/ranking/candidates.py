"""A set of candidate responses, in a form whose size doesn't grow with the knowledge base.

A candidate is a template and one choice for each of its *factors*: its item, and each free hole.
An *open* template stands for all such choices. Other candidates are *listed*, one row each.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from parlai_pmem.caching import CACHED_TEXTS
from parlai_pmem.grounding.templates import Response, Template
from parlai_pmem.grounding.values import NAME
from parlai_pmem.ranking.features import Featurizer
from parlai_pmem.ranking.vocabulary import Bags, pack, padded
from parlai_pmem.ranking.wordings import Wordings, tabulate


class Tables(NamedTuple):
    """T templates of at most K factors. Factor 0 is padding; then come items, then holes."""

    words: Bags  # T; without grounding, the parts of the `wordings`
    columns: Tensor  # [T, columns] 1 where a template speaks of an item's column
    wordings: Wordings | None  # without grounding
    factors: Tensor  # [T, K]
    sizes: Tensor  # [factors] how many choices each has
    trained_sizes: Tensor  # [factors] the same, but no more than in training
    takes_mentions: Tensor  # [factors] 1 for a hole, else 0
    item_templates: Tensor  # [item factors]
    hole_words: Tensor  # [holes, features]
    hole_slots: Tensor  # [holes]
    open: Tensor  # [open templates]
    listed: Tensor  # [rows] each one's template
    listed_terms: Tensor  # [rows, terms] its template, then T + each of the `choices` that it makes
    choices: Tensor  # [2, choices] a factor, and a key's place in `keys`
    keys: Tensor  # the distinct keys of the listed rows, in order


class Candidates:
    def __init__(
        self,
        featurizer: Featurizer,
        open_templates: Iterable[Template] = (),
        listed: Mapping[str, Response] | None = None,
    ) -> None:
        self.featurizer = featurizer
        self.values = featurizer.domain.values
        self.open = list(open_templates)
        self.listed = dict(listed or {})
        self.texts = list(self.listed)
        self.rows = {text: row for row, text in enumerate(self.texts)}
        # Open templates come first, so that a number below `len(self.open)` is one.
        templates = dict.fromkeys([*self.open, *(each.template for each in self.listed.values())])
        self.templates = list(templates)
        self.numbers = {template: number for number, template in enumerate(templates)}
        self._having = lru_cache(None)(lambda *columns: self.values.having(columns))
        self.tables = self._tabulate()
        self._open_factors = list(map(self._factors, self.open))
        sizes = (prod(len(pool) for _, pool in factors) for factors in self._open_factors)
        self.count = len(self.texts) + sum(sizes)
        self._render = lru_cache(CACHED_TEXTS)(self._render_choice)

    @classmethod
    def of_domain(cls, featurizer: Featurizer) -> "Candidates":
        domain = featurizer.domain
        listed = {text: domain.parse(text) for _, text in domain.approved}
        closed = {number for number, _ in domain.approved}.union(domain.retired)
        templates = [each for number, each in enumerate(domain.templates) if number not in closed]
        listed |= {each.parts[0]: Response(each) for each in templates if not each.holes}
        return cls(featurizer, (each for each in templates if each.holes), listed)

    @classmethod
    def of_texts(cls, featurizer: Featurizer, texts: Iterable[str]) -> "Candidates":
        return cls(featurizer, listed={text: featurizer.domain.parse(text) for text in texts})

    def locate(self, text: str, response: Response) -> tuple[int, ...] | None:
        """A response as its template's number and K keys, or None if it is no candidate."""
        response = self.listed.get(text, response)
        number = self.numbers.get(response.template, len(self.templates))
        if number >= len(self.open) and text not in self.listed:
            return None
        return (number, *self._keys(response))

    def mask(self, subsets: Sequence[Sequence[str]]) -> Tensor:
        """[subsets, rows]"""
        masks = {}
        for subset in subsets:
            if id(subset) not in masks:
                masks[id(subset)] = mask = np.zeros(len(self.texts), bool)
                mask[[self.rows[text] for text in subset]] = True
        return torch.from_numpy(np.stack([masks[id(subset)] for subset in subsets]))

    def text(
        self, entry: int, keys: Sequence[int], known: np.ndarray, copied: Mapping[int, str]
    ) -> str:
        """Entries are the listed rows, then the open templates.

        A key of -n is the nth choice, from 0, among those that aren't `known`, which has a
        row of the dialog's items and a row of its values.
        """
        if entry < len(self.texts):
            return self.texts[entry]
        number = entry - len(self.texts)
        factors = self._open_factors[number]
        keys = keys[: len(factors)]
        if min(keys) <= 0:
            keys = [
                key if key > 0 else _nth((k for k in pool if k not in known[is_hole]), -key)
                for key, (is_hole, pool) in zip(keys, factors, strict=True)
            ]
        if copied:
            return self._response(number, keys).render(self.values, copied)
        return self._render(number, *keys)

    def _render_choice(self, number: int, *keys: int) -> str:
        return self._response(number, keys).render(self.values, {})

    def _response(self, number: int, keys: Sequence[int]) -> Response:
        template = self.templates[number]
        if template.item_columns:
            return Response(template, keys[0], tuple(keys[1:]))
        return Response(template, 0, tuple(keys))

    def _keys(self, response: Response) -> tuple[int, ...]:
        keys = (response.item, *response.keys) if response.item else response.keys
        return keys + (0,) * (self.width - len(keys))

    def _factors(self, template: Template) -> list[tuple[int, Collection[int]]]:
        """For each of a template's factors: 1 if it is a hole, and the keys that it can take."""
        items = [(0, self._having(*template.item_columns))] if template.item_columns else []
        return [*items, *((1, self.values.keys_in[hole.slot]) for hole in template.free_holes)]

    def _tabulate(self) -> Tables:
        featurizer, templates = self.featurizer, self.templates
        item_templates = [number for number, each in enumerate(templates) if each.item_columns]
        factors: list[list[int]] = [[] for _ in templates]
        for factor, number in enumerate(item_templates, 1):
            factors[number].append(factor)
        holes: dict[tuple[int, tuple[str, ...]], int] = {}
        for own, template in zip(factors, templates, strict=True):
            for hole in featurizer.holes(template):
                own.append(holes.setdefault(hole, 1 + len(item_templates) + len(holes)))
        factor_table = padded([pack(own) for own in factors])[..., 0]
        self.width = factor_table.shape[1]
        sizes = [1, *(len(self._having(*templates[n].item_columns)) for n in item_templates)]
        sizes += (len(self.values.keys_in[slot]) for slot, _ in holes)
        slots = [NAME] * (1 + len(item_templates)) + [slot for slot, _ in holes]
        trained = featurizer.domain.slot_sizes
        limits = [trained[slot] for slot in slots] if trained else sizes

        listed = _long([self.numbers[response.template] for response in self.listed.values()])
        row_keys = _long(list(map(self._keys, self.listed.values()))).view(-1, self.width)
        keys = torch.cat([_long([0]), row_keys.flatten()]).unique()
        codes = factor_table[listed] * len(keys) + torch.searchsorted(keys, row_keys)
        choices, listed_choices = codes.unique(return_inverse=True)
        terms = torch.cat([listed[:, None], len(templates) + listed_choices], dim=1)

        words, columns, wordings = self._words()
        ids = featurizer.vocabularies.grounding.id
        return Tables(
            words=words,
            columns=columns,
            wordings=wordings,
            factors=factor_table,
            sizes=_long(sizes),
            trained_sizes=_long(list(map(min, sizes, limits))),
            takes_mentions=(torch.arange(len(sizes)) > len(item_templates)).long(),
            item_templates=_long(item_templates),
            hole_words=_long([list(map(ids, features)) for _, features in holes]).view(-1, 3),
            hole_slots=_long([slot for slot, _ in holes]),
            open=torch.arange(len(self.open)),
            listed=listed,
            listed_terms=terms if len(keys) > 1 else listed[:, None],
            choices=torch.stack([choices // len(keys), choices % len(keys)]),
            keys=keys,
        )

    def _words(self) -> tuple[Bags, Tensor, Wordings | None]:
        featurizer, templates = self.featurizer, self.templates
        if not featurizer.domain.grounded:
            return tabulate(featurizer, templates)
        columns = np.zeros((len(templates), len(featurizer.domain.kb.columns)), np.float32)
        for number, template in enumerate(templates):
            columns[number, template.item_columns] = 1
        return Bags.of(list(map(featurizer.response, templates))), torch.from_numpy(columns), None


def _nth(keys: Iterable[int], n: int) -> int:
    return int(next(islice(keys, n, None)))


def _long(numbers: Sequence[object]) -> Tensor:
    return torch.from_numpy(np.array(numbers, np.int64))
