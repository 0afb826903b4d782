"""Sorts dialogs into groups by some attributes of their profiles."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import log

from parlai_pmem.analysis.accuracy import Outcome
from parlai_pmem.dialogs.dialog import Dialog
from parlai_pmem.ranking.features import Featurizer

Group = tuple[str, ...]  # a value of each attribute, or "" where a profile lacks it

FEW_GROUPS = 12  # what the default attributes may make
MAX_GROUPS = 24  # in a figure


class Groups:
    def __init__(
        self, featurizer: Featurizer, outcomes: Sequence[Outcome], by: Sequence[str] = ()
    ) -> None:
        """With no attributes to group `by`, it takes those that the responses depend on."""
        self._templates: dict[Dialog, set[str]] = defaultdict(set)
        for outcome in outcomes:
            self._templates[outcome.dialog].add(outcome.template)
        self._profiles = {
            dialog: dict(
                zip(featurizer.attributes, featurizer.profile(dialog.profile), strict=True)
            )
            for dialog in self._templates
        }
        self.attributes = list(by) or self._telling(featurizer.attributes)
        self.of = self._group_by(self.attributes)
        self.sizes = Counter(self.of.values())
        self.largest = sorted(group for group, _ in self.sizes.most_common(MAX_GROUPS))

    def _group_by(self, attributes: Sequence[str]) -> dict[Dialog, Group]:
        return {
            d: tuple(map(values.__getitem__, attributes)) for d, values in self._profiles.items()
        }

    def _count(self, attributes: Sequence[str]) -> int:
        return len(set(self._group_by(attributes).values()))

    def _telling(self, attributes: Sequence[str]) -> list[str]:
        """Adds the best attribute while that improves the fit. At worst, the coarsest serves."""
        varied = [each for each in attributes if self._count([each]) > 1]
        chosen: list[str] = []
        while True:
            wider = ([*chosen, each] for each in varied if each not in chosen)
            options = [chosen, *(each for each in wider if self._count(each) <= FEW_GROUPS)]
            if (best := max(options, key=self._fit)) is chosen:
                return chosen or sorted(varied, key=lambda each: self._count([each]))[:1]
            chosen = best

    def _fit(self, attributes: Sequence[str]) -> float:
        """The log-likelihood of the templates given the group, less Akaike's 1 a parameter."""
        groups = self._group_by(attributes)
        said = [(groups[d], each) for d, templates in self._templates.items() for each in templates]
        totals = Counter(group for group, _ in said)
        return sum(n * log(n / totals[group]) - 1 for (group, _), n in Counter(said).items())


def name_of(group: Group) -> str:
    return ", ".join(value or "(not given)" for value in group)
