"""The policy as the paper has it. A row of its tables is one config of this."""

from collections.abc import Iterable, Sequence
from typing import Any

from torch import Tensor

from parlai_pmem.dialogs.events import SYSTEM, Dialog
from parlai_pmem.ranking.inputs.candidates import Candidates
from parlai_pmem.ranking.inputs.vocabulary import Bags, unpack
from parlai_pmem.ranking.paper.featurizer import LiteralFeaturizer
from parlai_pmem.ranking.paper.network import LiteralMemN2N
from parlai_pmem.ranking.paper.wordings import tabulate
from parlai_pmem.ranking.policy import Policy
from parlai_pmem.replies.templates import Template


class LiteralCandidates(Candidates):
    featurizer: LiteralFeaturizer

    def _words(self) -> tuple[Bags, Tensor, Any]:
        return tabulate(self.featurizer, self.templates)


class LiteralPolicy(Policy):
    featurizer_type = LiteralFeaturizer
    candidates_type = LiteralCandidates
    network_type = LiteralMemN2N

    @classmethod
    def learnable_words(
        cls, featurizer: LiteralFeaturizer, dialogs: Sequence[Dialog]
    ) -> tuple[Iterable[int], Iterable[int]]:
        """The candidates' words, but for the entities that no training response has."""

        def words(templates: Iterable[Template]) -> set[int]:
            return set(unpack(b"".join(map(featurizer.response, templates))))

        said = {turn.text for dialog in dialogs for turn in dialog.turns if turn.speaker == SYSTEM}
        sayable = words(featurizer.domain.templates)
        taught = words(each for each in featurizer.domain.templates if each.parts[0] in said)
        entities = map(featurizer.vocabularies.response.ids.get, featurizer.entity_words)
        return sayable.difference(entities) | taught, ()
