"""A set of candidate responses, in a form whose size doesn't grow with the knowledge base.

A candidate is a template and one choice for each of its *factors*: its item, and each stated value.
An *open* template stands for all such choices. Other candidates are *listed*, one row each.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import compress, islice
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from parlai_pmem.ranking.inputs.featurizer import Featurizer
from parlai_pmem.ranking.inputs.vocabulary import Bags, pack, padded
from parlai_pmem.replies.templates import Action, Template
from parlai_pmem.values.gazetteer import NAME


class Tables(NamedTuple):
    """T templates of at most K factors. Factor 0 is padding; then come items, then values."""

    words: Bags  # T
    columns: Tensor  # [T, columns] 1 where a template speaks of an item's column
    wordings: Any  # only the paper's systems have these
    factors: Tensor  # [T, K]
    sizes: Tensor  # [factors] how many choices each has
    trained_sizes: Tensor  # [factors] the same, but no more than in training
    takes_mentions: Tensor  # [factors] 1 for a value, else 0
    item_templates: Tensor  # [item factors]
    value_words: Tensor  # [value factors, features]
    value_slots: Tensor  # [value factors]
    open: Tensor  # [open templates]
    listed: Tensor  # [rows] each one's template
    listed_terms: Tensor  # [rows, terms] its template, then T + each of the `choices` that it makes
    choices: Tensor  # [2, choices] a factor, and a key's place in `keys`
    keys: Tensor  # the distinct keys of the listed rows, in order
    answers: Tensor  # [T] each one's column of `Exemplars.answers`


class Candidates:
    def __init__(
        self,
        featurizer: Featurizer,
        open_templates: Iterable[Template] = (),
        listed: Mapping[str, Action] | None = None,
        fixed: Iterable[Template] = (),
    ) -> None:
        """The `fixed` templates leave the policy no choice. Each is a row, like a `listed` text."""
        self.featurizer, self.domain = featurizer, featurizer.domain
        self.open = list(open_templates)
        self.listed = dict(listed or {})
        self.actions = [*self.listed.values(), *map(Action, fixed)]  # of each row
        self.texts = list(self.listed)
        self.rows = {text: row for row, text in enumerate(self.texts)}
        # Open templates come first, so that a number below `len(self.open)` is one.
        templates = dict.fromkeys([*self.open, *(each.template for each in self.actions)])
        self.templates = list(templates)
        self.numbers = {template: number for number, template in enumerate(templates)}
        self._takes_all = {*self.open, *(each.template for each in self.actions[len(self.texts) :])}
        self._having = lru_cache(None)(lambda *columns: self.domain.gazetteer.having(columns))
        self.tables = self._tabulate()
        self._open_factors = list(map(self._factors, self.open))
        sizes = (prod(max(len(pool), 1) for _, pool in factors) for factors in self._open_factors)
        self.count = len(self.actions) + sum(sizes)

    @classmethod
    def of_domain(cls, featurizer: Featurizer) -> Self:
        domain = featurizer.domain
        listed = {text: featurizer.reader.candidate(text) for _, text in domain.lines}
        closed = {number for number, _ in domain.lines}.union(domain.retired)
        templates = [each for number, each in enumerate(domain.templates) if number not in closed]
        has_choices = [
            bool(each.placeholders and (each.items or each.stated)) for each in templates
        ]
        fixed = (each for each, has in zip(templates, has_choices, strict=True) if not has)
        return cls(featurizer, compress(templates, has_choices), listed, fixed)

    @classmethod
    def of_texts(cls, featurizer: Featurizer, texts: Iterable[str]) -> Self:
        return cls(featurizer, listed={text: featurizer.reader.candidate(text) for text in texts})

    def locate(self, text: str, action: Action) -> tuple[int, ...] | None:
        """An action as its template's number and K keys, or None if it is no candidate."""
        if text in self.listed:
            action = self.listed[text]
        elif action.template not in self._takes_all:
            return None
        return (self.numbers[action.template], *self._keys(action))

    def columns_of(self, template: Template) -> list[int]:
        return [self.domain.slot_numbers[name] for name in template.item_columns]

    def mask(self, subsets: Sequence[Sequence[str]]) -> Tensor:
        """[subsets, rows]"""
        masks = {}
        for subset in subsets:
            if id(subset) not in masks:
                masks[id(subset)] = mask = np.zeros(len(self.actions), bool)
                mask[[self.rows[text] for text in subset]] = True
        return torch.from_numpy(np.stack([masks[id(subset)] for subset in subsets]))

    def action(self, entry: int, keys: Sequence[int], known: np.ndarray) -> Action:
        """Entries are the rows, then the open templates.

        A key of -n is the nth choice, from 0, among those that aren't `known`, which has a
        row of the dialog's items and a row of its values.
        """
        if entry < len(self.actions):
            return self.actions[entry]
        number = entry - len(self.actions)
        factors, template = self._open_factors[number], self.templates[number]
        keys = keys[: len(factors)]
        if min(keys) <= 0:
            keys = [
                key if key > 0 else _nth((k for k in pool if k not in known[is_value]), -key)
                for key, (is_value, pool) in zip(keys, factors, strict=True)
            ]
        is_about_item = not factors[0][0]
        return Action(template, tuple(keys[:is_about_item]), tuple(keys[is_about_item:]))

    def _keys(self, action: Action) -> tuple[int, ...]:
        has_item = action.items and action.template.placeholders and action.template.items
        keys = (action.item, *action.keys) if has_item else action.keys
        return keys + (0,) * (self.width - len(keys))

    def _factors(self, template: Template) -> list[tuple[int, Collection[int]]]:
        """For each of a template's factors: 1 if it is a value, and the keys that it can take."""
        numbers, keys_in = self.domain.slot_numbers, self.domain.gazetteer.keys_in
        items = [(0, self._having(*self.columns_of(template)))] if template.items else []
        return [*items, *((1, keys_in[numbers[each.name]]) for each in template.stated)]

    def _tabulate(self) -> Tables:
        featurizer, templates = self.featurizer, self.templates
        item_templates = [
            number for number, each in enumerate(templates) if each.placeholders and each.items
        ]
        factors: list[list[int]] = [[] for _ in templates]
        for factor, number in enumerate(item_templates, 1):
            factors[number].append(factor)
        values: dict[tuple[int, tuple[str, ...]], int] = {}
        for own, template in zip(factors, templates, strict=True):
            for value in featurizer.placeholders(template) if template.placeholders else ():
                own.append(values.setdefault(value, 1 + len(item_templates) + len(values)))
        factor_table = padded([pack(own) for own in factors])[..., 0]
        self.width = factor_table.shape[1]
        # Where only tools bring items, choice 0 stands for one that none has returned.
        least = int(bool(self.domain.result_columns))
        having = (self._having(*self.columns_of(templates[n])) for n in item_templates)
        sizes = [1, *(max(len(items), least) for items in having)]
        sizes += (len(self.domain.gazetteer.keys_in[slot]) for slot, _ in values)
        slots = [NAME] * (1 + len(item_templates)) + [slot for slot, _ in values]
        trained = featurizer.domain.slot_sizes
        limits = [max(trained[slot], least) for slot in slots] if trained else sizes

        listed = _long([self.numbers[action.template] for action in self.actions])
        row_keys = _long(list(map(self._keys, self.actions))).view(-1, self.width)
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
            value_words=_long([list(map(ids, features)) for _, features in values]).view(-1, 3),
            value_slots=_long([slot for slot, _ in values]),
            open=torch.arange(len(self.open)),
            listed=listed,
            listed_terms=terms if len(keys) > 1 else listed[:, None],
            choices=torch.stack([choices // len(keys), choices % len(keys)]),
            keys=keys,
            answers=_long(self._answers()),
        )

    def _answers(self) -> list[int]:
        if not (interpreter := self.featurizer.interpreter):
            return []
        columns = {name: at for at, name in enumerate(interpreter.exemplars.replies, 1)}
        replies = (self.domain.reply_of(self.domain.number(each)) for each in self.templates)
        return [columns.get(reply.name, 0) if reply else 0 for reply in replies]

    def _words(self) -> tuple[Bags, Tensor, Any]:
        columns = np.zeros((len(self.templates), len(self.domain.kb.columns)), np.float32)
        for number, template in enumerate(self.templates):
            columns[number, self.columns_of(template)] = 1
        words = Bags.of(list(map(self.featurizer.response, self.templates)))
        return words, torch.from_numpy(columns), None


def _nth(keys: Iterable[int], n: int) -> int:
    return int(next(islice(keys, n, None), 0))


def _long(numbers: Sequence[object]) -> Tensor:
    return torch.from_numpy(np.array(numbers, np.int64))
