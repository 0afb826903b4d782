"""The policy. Training, evaluation and live use all score through `Policy.score`."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import torch

from parlai_pmem.devices import moved
from parlai_pmem.dialogs.events import Dialog, candidates_of
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.ranking.examples import Examples
from parlai_pmem.ranking.grounded_network import GroundedMemN2N
from parlai_pmem.ranking.guards import Guards
from parlai_pmem.ranking.inputs.batch import Window, collate, windows
from parlai_pmem.ranking.inputs.candidates import Candidates
from parlai_pmem.ranking.inputs.catalog import Schema
from parlai_pmem.ranking.inputs.featurizer import Featurizer, Vocabularies
from parlai_pmem.ranking.inputs.transcript import Transcript
from parlai_pmem.ranking.inputs.vocabulary import Bags, Vocabulary
from parlai_pmem.ranking.layers.scores import Scores
from parlai_pmem.ranking.loss import Targets
from parlai_pmem.ranking.meaning.interpreter import Interpreter
from parlai_pmem.ranking.network import Knowledge, PersonalizedMemN2N
from parlai_pmem.ranking.preparation import build_featurizer, gather_similar_users
from parlai_pmem.ranking.ranking import Ranking
from parlai_pmem.ranking.shortlist import shortlisted
from parlai_pmem.ranking.similar_users import SimilarUsers
from parlai_pmem.tracking.domain import Domain

T = TypeVar("T")
_HAS_LONG_INTEGERS = np.dtype(int) == np.int64  # by default, which numpy 1 on Windows hasn't

TURNS_PER_BATCH = 256  # in `rank_dialogs`
_TELLING = 0.2  # the norm of a column's embeddings


class Policy:
    """Personalized MemN2N (Luo et al., 2019) over a domain's actions.

    transcript = Transcript(policy.featurizer, {"age": "young"})
    transcript.add(UserTurn("A tour in Oslo, please"))
    (reply,) = policy.rank([transcript]).replies()
    """

    featurizer_type: ClassVar[type[Featurizer]] = Featurizer
    candidates_type: ClassVar[type[Candidates]] = Candidates
    network_type: ClassVar[type[PersonalizedMemN2N]] = GroundedMemN2N

    knowledge: Knowledge

    def __init__(self, featurizer: Featurizer, schema: Schema, similar: SimilarUsers) -> None:
        self.config, self.schema, self.similar_users = featurizer.config, schema, similar
        self.network = self.network_type(featurizer, schema).eval()
        self._use(featurizer)

    @classmethod
    def untrained(
        cls,
        config: RankerConfig,
        domain: Domain,
        items: KnowledgeBase,
        tagged: Sequence[Dialog],
        interpreter: Interpreter | None = None,
    ) -> Self:
        """`items` shows what each column is like, and `tagged` has the training dialogs."""
        schema = Schema.of(items, domain.anchors)
        featurizer = build_featurizer(
            cls.featurizer_type, config, domain, schema, tagged, cls.learnable_words, interpreter
        )
        return cls(featurizer, schema, gather_similar_users(featurizer, tagged))

    @classmethod
    def learnable_words(
        cls, featurizer: Any, dialogs: Sequence[Dialog]
    ) -> tuple[Iterable[int], Iterable[int]]:
        """The candidates' ids that get an embedding: of the response's, and of the grounding's."""
        tables = Candidates.of_domain(featurizer).tables
        return tables.words.ids.tolist(), tables.value_words.flatten().tolist()

    @property
    def domain(self) -> Domain:
        return self.featurizer.domain

    @property
    def device(self) -> torch.device:
        return self.network.A.weight.device

    @torch.inference_mode()
    def rank(
        self,
        transcripts: Sequence[Transcript],
        own: Sequence[Sequence[str]] = (),
        *,
        live: bool = False,
    ) -> Ranking:
        """Scores each dialog's next turn, among its `own` candidates if those are given."""
        batch = [
            Window(each, [each.query()], self.similar_users.memory_for(each.profile))
            for each in transcripts
        ]
        guards = self._among(own) if own else self.guards
        if not own:
            score = partial(self.score, self.network, candidates=guards.candidates)
            batch = (
                [shortlisted(window, guards.candidates, score) for window in batch]
                if live or not self.domain.may_guess
                else batch
            )
        scores = self.score(self.network, batch, guards.candidates, own)
        return Ranking(scores, guards, [each.state for each in transcripts], live=live)

    @torch.inference_mode()
    def rank_dialogs(self, dialogs: Iterable[Examples]) -> Iterator[Ranking]:
        """All of their system turns, in order. One pass over a dialog serves many of its turns."""
        batch: list[Window] = []
        states = []
        for transcript, examples in dialogs:
            group, done = self.similar_users.memory_for(transcript.profile), 0
            for window in windows(transcript, [each.query for each in examples], group):
                batch.append(window)
                taken = examples[done : done + len(window.queries)]
                states += [each.state for each in taken if each.state]
                done += len(taken)
                if len(states) >= TURNS_PER_BATCH:
                    yield Ranking(
                        self.score(self.network, batch, self.candidates), self.guards, states
                    )
                    batch, states = [], []
        if batch:
            yield Ranking(self.score(self.network, batch, self.candidates), self.guards, states)

    def loss(
        self, network: PersonalizedMemN2N, examples: Sequence[Examples], dialogs: Sequence[Dialog]
    ) -> torch.Tensor | None:
        """The examples came from the `dialogs`. None reads itself in the global memory."""
        groups = [
            self.similar_users.memory_for(each.transcript.profile, training_on=dialog)
            for each, dialog in zip(examples, dialogs, strict=True)
        ]
        own = [candidates_of(example.turn) for each in examples for example in each.examples]
        losses = []
        # Turns that have candidates of their own are scored apart from those that don't.
        for has_own in sorted(set(map(bool, own))):
            candidates = self._among(own).candidates if has_own else self.candidates
            targets = Targets.of(examples, groups, candidates, has_own)
            if targets.answers:
                scores = self.score(network, targets.batch, candidates, targets.own)
                losses.append(targets.losses(scores, self.config.margin))
        if not losses:
            return None
        loss = torch.cat(losses).sum() if self.config.sum_losses else torch.cat(losses).mean()
        if isinstance(network, GroundedMemN2N):
            loss = loss + self.config.column_penalty * network.column_norms(self.knowledge).sum()
        return loss

    def score(
        self,
        network: PersonalizedMemN2N,
        batch: Sequence[Window],
        candidates: Candidates,
        own: Sequence[Sequence[str]] = (),
    ) -> Scores:
        tensors = collate(batch, self.config.memory_size, self.schema, self.catalog)
        is_as_made = self.device.type == "cpu" and network.A.weight.dtype == torch.float32
        if not (is_as_made and _HAS_LONG_INTEGERS):
            tensors = self._beside_weights(tensors)
        scores: Scores = network(tensors, candidates.tables, self.knowledge)
        if own:
            scores.allowed = moved(candidates.mask(own), self.device)
        return scores

    @torch.no_grad()
    def telling_columns(self) -> list[int]:
        """The categorical ones that sway the choice of an item. The penalty empties the others."""
        if not isinstance(self.network, GroundedMemN2N):
            return []
        norms = self.network.column_norms(self.knowledge)[1:].tolist()
        return [
            c for c, norm in zip(self.schema.categorical, norms, strict=True) if norm > _TELLING
        ]

    def over(self, domain: Domain) -> Self:
        """The same network, speaking of other items."""
        twin = copy.copy(self)
        twin._use(self.featurizer.over(domain))
        return twin

    def doubled(self) -> Self:
        """A copy that computes in double precision, which Apple's GPU lacks."""
        if self.device.type == "mps":
            return self
        twin = copy.copy(self)
        twin.network, twin.candidates = (
            copy.deepcopy(self.network).double(),
            copy.copy(self.candidates),
        )
        twin.follow_network()
        return twin

    def follow_network(self) -> None:
        """Moves the tensors that it reads to where its weights now are."""
        self.knowledge = self._beside_weights(self.knowledge)
        self.candidates.tables = self._beside_weights(self.candidates.tables)
        self.guards = self._last_own = Guards(self.candidates)

    def describe(self) -> dict[str, Any]:
        return {
            "vocabularies": [list(each.ids) for each in self.featurizer.vocabularies],
            "attributes": self.featurizer.attributes,
            "schema": asdict(self.schema),
            "similar_users": asdict(self.similar_users),
        }

    @classmethod
    def from_description(
        cls,
        description: dict[str, Any],
        config: RankerConfig,
        domain: Domain,
        interpreter: Interpreter | None,
    ) -> Self:
        vocabularies = Vocabularies(*map(Vocabulary, description["vocabularies"]))
        featurizer = cls.featurizer_type(
            config, domain, vocabularies, description["attributes"], interpreter
        )
        return cls(
            featurizer,
            Schema(**description["schema"]),
            SimilarUsers(**description["similar_users"]),
        )

    def _use(self, featurizer: Featurizer) -> None:
        gazetteer = featurizer.domain.gazetteer
        self.featurizer, self.catalog = featurizer, self.schema.catalog(featurizer)
        self.candidates = self.candidates_type.of_domain(featurizer)
        self.knowledge = Knowledge(
            self.schema.seen(featurizer),
            self.similar_users.entries(),
            Bags.of(featurizer.profile_words() if self.config.profile_words == "split" else []),
            torch.tensor([[len(gazetteer.cells)], [len(gazetteer)]]),
        )
        self.follow_network()

    def _beside_weights(self, tensors: T) -> T:
        return moved(tensors, self.device, self.network.A.weight.dtype)

    @torch.inference_mode(False)  # or training couldn't use a table that evaluation has made
    def _among(self, own: Sequence[Sequence[str]]) -> Guards:
        """Many tasks give each turn the same candidates, so the last table often serves again."""
        texts = {text for each in {id(each): each for each in own}.values() for text in each}
        if self._last_own is self.guards or texts != self._last_own.candidates.rows.keys():
            candidates = self.candidates_type.of_texts(self.featurizer, sorted(texts))
            candidates.tables = self._beside_weights(candidates.tables)
            self._last_own = Guards(candidates)
        return self._last_own
