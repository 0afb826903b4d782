"""What a ranker reads at each hop, with a label for each entry of its memories."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import torch
from torch import nn

from parlai_pmem.analysis.accuracy import template_of
from parlai_pmem.analysis.attention import Entry, Label, heaviest, turn_name
from parlai_pmem.analysis.probes import Call
from parlai_pmem.analysis.questions import Question
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.dialogs.events import SYSTEM, USER
from parlai_pmem.ranking.inputs.featurizer import MARK
from parlai_pmem.ranking.inputs.vocabulary import unpack
from parlai_pmem.ranking.layers.memories import Memory
from parlai_pmem.replies.templates import Action


class MemoryReader:
    def __init__(self, ranker: Ranker) -> None:
        self.ranker = ranker
        self.softmaxes: dict[str, nn.Module] = {
            name: each.attend
            for name, each in ranker.network.named_children()
            if isinstance(each, Memory)
        }
        self._features = ["", *ranker.policy.featurizer.vocabularies.utterance.ids]
        self._templates: dict[tuple[int, ...], set[str]] = defaultdict(set)
        if ranker.config.global_memory and ranker.domain.grounded:
            for template in ranker.domain.templates:
                bag = tuple(sorted(unpack(ranker.policy.featurizer.system(template).gist)))
                self._templates[bag].add(template_of(Action(template), ranker))

    def read(
        self, calls: dict[str, list[Call]], row: int, question: Question
    ) -> dict[str, list[Entry]]:
        """Each memory's heaviest entries for one row of a batch, from its softmax's calls."""
        labellers = {
            "context_memory": self._context_entry,
            "profile_memory": self._profile_entry,
            "global_memory": self._global_entry,
        }
        return {
            name.replace("_", " "): heaviest(
                torch.stack([hop.output[row].flatten() for hop in hops], dim=1),
                partial(labellers[name], question),
            )
            for name, hops in calls.items()
            # With no profile to read, the split memory's attention is spread over padding.
            if name != "profile_memory" or any(question.transcript.profile)
        }

    def _context_entry(self, question: Question, at: int) -> Label:
        config, transcript = self.ranker.config, question.transcript
        at += max(0, transcript.query().time - config.memory_size)
        if (position := question.remembered.get(at)) is not None:
            turn = question.dialog.turns[position]
            return turn_name(position, turn.speaker), turn.text
        if at == 0:
            return "start", ""
        is_profile = at == 1 and config.profile_words == "utterance"
        return "profile" if is_profile else "fact", self._words(unpack(transcript.memory[at]))

    def _profile_entry(self, question: Question, at: int) -> Label:
        featurizer = self.ranker.policy.featurizer
        return featurizer.attributes[at], featurizer.profile(question.dialog.profile)[at]

    def _global_entry(self, question: Question, at: int) -> Label:
        """It keeps only bags of words, so nothing is quoted but the model's own templates."""
        bag = tuple(self.ranker.policy.similar_users.utterances[at])
        if len(templates := self._templates.get(bag, set())) == 1:
            return SYSTEM, min(templates)
        if not bag:
            return "empty", ""
        speaker = SYSTEM if MARK + SYSTEM in map(self._features.__getitem__, bag) else USER
        return f"{speaker}'s words", " · ".join(
            self._words([id]) for id in bag if self._words([id])
        )

    def _words(self, ids: Sequence[int]) -> str:
        features = map(self._features.__getitem__, ids)
        return " ".join(feature[1:] for feature in features if not feature.startswith(MARK))
