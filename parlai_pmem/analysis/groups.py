"""Sorts dialogs into groups by some attributes of their profiles."""

from collections import Counter
from collections.abc import Sequence
from math import log

from parlai_pmem.analysis.accuracy import Outcome
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.ranking.inputs.featurizer import Featurizer

Group = tuple[str, ...]  # a value of each attribute, or "" where a profile lacks it

FEW_GROUPS = 12  # what the default attributes may make
MAX_GROUPS = 24  # in a figure
_LEAST_DIALOGS = 5  # a rarer template would seem to depend on any attribute


class Groups:
    def __init__(
        self, featurizer: Featurizer, outcomes: Sequence[Outcome], by: Sequence[str] = ()
    ) -> None:
        """With no attributes to group `by`, it takes those that the responses depend on."""
        said = dict.fromkeys((outcome.dialog, outcome.template) for outcome in outcomes)
        uses = Counter(template for _, template in said)
        self._said = [(dialog, each) for dialog, each in said if uses[each] >= _LEAST_DIALOGS]
        names = featurizer.attributes
        self._profiles = {
            dialog: dict(zip(names, featurizer.profile(dialog.profile), strict=True))
            for dialog in dict.fromkeys(dialog for dialog, _ in said)
        }
        self.attributes = list(by) or self._telling(names)
        self.of = self._group_by(self.attributes)
        sizes = Counter(self.of.values())
        self.largest = sorted(group for group, _ in sizes.most_common(MAX_GROUPS))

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
        counts = Counter((groups[dialog], template) for dialog, template in self._said)
        totals = Counter(groups[dialog] for dialog, _ in self._said)
        parameters = len(totals) * len({template for _, template in counts})
        return sum(n * log(n / totals[group]) for (group, _), n in counts.items()) - parameters


def name_of(group: Group) -> str:
    return ", ".join(value or "(not given)" for value in group)
