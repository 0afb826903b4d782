"""Checks values that training never had, where the policy would silently misread them.

A profile's or an item's value is linked to a known one where that is certain, or refused by name.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from parlai_pmem.dialogs.events import Profile
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.errors import InputError
from parlai_pmem.ranking.policy import Policy
from parlai_pmem.text import english
from parlai_pmem.text.tokens import phrase
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.values.columns import read_numbers
from parlai_pmem.values.gazetteer import NAME
from parlai_pmem.values.linking import link

FEW_VALUES = 6  # A column with more is open to new ones.


def linked_profile(profile: Profile, domain: Domain, *, strict: bool = True) -> Profile:
    """If not `strict`, a value that can't be linked stays, and counts as unknown."""
    linked = dict(profile)
    for attribute, value in profile.items():
        known = domain.profile_values.get(name_key(attribute))
        if known and name_key(value) not in known:
            with suppress(*() if strict else [InputError]):
                linked[attribute] = _one_of(value, known, f"the profile's {attribute}")
    return linked


class ItemChecker:
    def __init__(self, policy: Policy) -> None:
        domain = policy.domain
        self._kb = domain.kb
        self._numeric = [column for column, _, _ in policy.schema.numeric]
        asked_by = {*domain.user_slots, *domain.searching.columns}
        in_conditions = {domain.slot_numbers.get(n.removeprefix("item.")) for n in domain.facts}
        self._known = {
            column: known
            for column in in_conditions.union(policy.telling_columns()) - asked_by
            if column in policy.schema.categorical and column not in self._numeric
            if 1 < len(known := self._values(policy, column)) <= FEW_VALUES
        }

    def knowledge_base(self, kb: KnowledgeBase) -> KnowledgeBase:
        """It has the model's columns, in their order."""
        try:
            return KnowledgeBase(kb.columns, self.rows(kb.rows), kb.place)
        except InputError as error:
            raise InputError(f"{kb.place}: {error}") from None

    def rows(self, rows: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
        for column in self._numeric:
            self._check_numbers(rows, column)
        links = {column: own for column in self._known if (own := self._links(rows, column))}
        if not links:
            return rows
        return [[links.get(c, {}).get(cell, cell) for c, cell in enumerate(row)] for row in rows]

    def _check_numbers(self, rows: Sequence[Sequence[str]], column: int) -> None:
        """Words that training's own items had there, such as "free", may stay."""
        holders = self._holders(rows, column)
        for cell, number in zip(holders, read_numbers(list(holders)), strict=True):
            if number is None and not any(row[column] == cell for row in self._kb.rows):
                raise InputError(
                    f"the {self._kb.columns[column]} of {holders[cell]!r:.60} is {cell!r:.60}, "
                    "where training had a number; write one, or leave it empty"
                )

    def _links(self, rows: Sequence[Sequence[str]], column: int) -> Mapping[str, str]:
        known, name = self._known[column], self._kb.columns[column]
        return {
            cell: _one_of(cell, known, f"the {name} of {holder!r:.60}")
            for cell, holder in self._holders(rows, column).items()
            if phrase(cell) not in map(phrase, known)
        }

    @staticmethod
    def _holders(rows: Sequence[Sequence[str]], column: int) -> dict[str, str]:
        """The first item that has each of the column's values."""
        holders = {row[column]: row[NAME] for row in reversed(rows)}
        return {
            cell: name
            for cell, name in holders.items()
            if cell[:1].isdigit() or phrase(cell) not in english.BLANK
        }

    @staticmethod
    def _values(policy: Policy, column: int) -> list[str]:
        gazetteer = policy.domain.gazetteer
        spelt = [gazetteer.spellings[key] for key in gazetteer.keys_in[column]]
        seen = filter(None, policy.featurizer.categories_seen(column))
        return list(({each: each for each in seen} | {phrase(s): s for s in spelt}).values())


def _one_of(value: str, known: Sequence[str], what: str) -> str:
    if (linked := link(value, known)) is None:
        raise InputError(
            f"{what} is {value!r:.60}, which training never had; use {', '.join(sorted(known))}"
        )
    return linked
