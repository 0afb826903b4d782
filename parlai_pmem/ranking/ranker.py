"""The ranker as users call it. Training, evaluation and live use all score through `_score`."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

import torch

from parlai_pmem.bulk import without_collections
from parlai_pmem.caching import CACHED_TEXTS
from parlai_pmem.devices import moved
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.dialogs.readers.jsonl import parse_dialogs, parse_profile, parse_text
from parlai_pmem.dialogs.readers.kb_csv import read_kb
from parlai_pmem.errors import InputError, did_you_mean
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.learning import learn_domain
from parlai_pmem.grounding.listener import Listener
from parlai_pmem.grounding.privacy import without_copies
from parlai_pmem.model import SMALL_WIDTH, Device, Model
from parlai_pmem.ranking import look_ups
from parlai_pmem.ranking.batch import Window, collate, windows
from parlai_pmem.ranking.candidates import Candidates
from parlai_pmem.ranking.catalog import Schema
from parlai_pmem.ranking.chat import Chat
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.ranking.exam import Exam
from parlai_pmem.ranking.features import Featurizer, Vocabularies
from parlai_pmem.ranking.lessons import Lesson
from parlai_pmem.ranking.look_ups import LookUp
from parlai_pmem.ranking.network import Knowledge, PersonalizedMemN2N
from parlai_pmem.ranking.preparation import build_featurizer, gather_similar_users
from parlai_pmem.ranking.replies import Ranking, Reply
from parlai_pmem.ranking.scores import Scores
from parlai_pmem.ranking.shortlist import shortlisted
from parlai_pmem.ranking.similar_users import SimilarUsers
from parlai_pmem.ranking.thresholds import Thresholds, calibrate
from parlai_pmem.ranking.transcript import Transcript
from parlai_pmem.ranking.variations import vary
from parlai_pmem.ranking.vocabulary import Bags, Vocabulary

T = TypeVar("T")

TURNS_PER_UPDATE = 64  # the paper's batch
TURNS_PER_BATCH = 256  # in `predict`


class Ranker(Model):
    """Picks the next response for this user's profile."""

    kind = "pmem"
    config_type = RankerConfig
    config: RankerConfig
    network: PersonalizedMemN2N
    knowledge: Knowledge
    thresholds = Thresholds()
    ALTERNATIVES = 4  # the runners-up that each reply carries

    def __init__(self, featurizer: Featurizer, schema: Schema, similar: SimilarUsers) -> None:
        self.config, self.schema, self.similar_users = featurizer.config, schema, similar
        self.network = PersonalizedMemN2N(featurizer, schema).eval()
        self._use(featurizer)

    @classmethod
    @without_collections()
    def load(
        cls,
        path: str | Path,
        kb: str | Path | None = None,
        *,
        fallback: str | None = None,
        no_match: str | None = None,
        device: Device = None,
    ) -> Self:
        """`kb` names a CSV file that takes the place of the stored knowledge base."""
        ranker = super().load(path, device=device)
        if kb is not None:
            ranker.swap_kb(Path(kb))
        texts: dict[str, Any] = {"fallback": fallback, "no_match": no_match}
        given = {name: parse_text(text) for name, text in texts.items() if text is not None}
        ranker.config = replace(ranker.config, **given)  # type: ignore[arg-type]
        return ranker

    def predict(
        self, dialogs: Iterable[Mapping[str, Any] | Dialog], alternatives: int = ALTERNATIVES
    ) -> list[list[Reply]]:
        """For each dialog, a reply for each system turn, from the turns before it alone."""
        self.featurizer.cache_texts(CACHED_TEXTS)
        with without_collections():
            lessons = [Lesson.of(self.featurizer, dialog) for dialog in parse_dialogs(dialogs)]
        replies: list[Reply] = []
        with torch.inference_mode():
            for batch in self._batches(lessons):
                states = [window.transcript.state for window in batch for _ in window.queries]
                scores = self._score(self.network, batch, self.candidates)
                replies += Ranking(scores, self.candidates, states).replies(alternatives)
        in_order = iter(replies)
        return [[next(in_order) for _ in lesson.steps] for lesson in lessons]

    def start(
        self, profile: Mapping[str, Any] | None = None, look_up: LookUp | None = None
    ) -> Chat:
        """`look_up` answers the look-ups, in place of the knowledge base."""
        if look_up:
            look_ups.check_model(self.domain)
        given = parse_profile(profile or {})
        for attribute in given:
            if name_key(attribute) not in self.attributes:
                known = ", ".join(self.attributes) or "none"
                raise InputError(
                    f"unknown profile attribute {attribute!r} (the model knows {known})"
                    + did_you_mean(attribute, self.attributes)
                )
        return Chat(self, given, look_up)

    @property
    def is_small(self) -> bool:
        return self.config.grounding and self.config.embedding_size <= SMALL_WIDTH

    @property
    def domain(self) -> Domain:
        return self.featurizer.domain

    @cached_property
    def attributes(self) -> dict[str, list[str]]:
        """The profile attributes that the model knows, each with the values that it has seen."""
        features = self.featurizer.vocabularies.profile.ids
        return {
            name: sorted(f.removeprefix(f"{name}=") for f in features if f.startswith(f"{name}="))
            for name in self.featurizer.attributes
        }

    def swap_kb(self, kb: KnowledgeBase | Path) -> None:
        if isinstance(kb, Path):
            kb = read_kb(kb, name_column=self.domain.kb.columns[0])
        if not self.config.grounding:
            raise InputError(f"{kb.place}: a model without grounding can't take other items")
        self._use(self.featurizer.over(self.domain.with_kb(kb)))

    def follow_kb(self, kb: KnowledgeBase) -> bool:
        """Takes a folder's knowledge base if it has changed since training, and says if it had."""
        stored, can_swap = self.domain.kb, self.config.grounding and len(kb.columns) > 1
        if differs := can_swap and kb.select(stored.columns).rows != stored.rows:
            self.swap_kb(kb)
        return differs

    def over(self, domain: Domain) -> Self:
        """The same network, speaking of other items."""
        twin = copy.copy(self)
        twin._use(self.featurizer.over(domain))
        return twin

    def calibrate(self, corpus: Corpus) -> None:
        self.thresholds = calibrate(self, corpus.dialogs("valid"))

    @torch.inference_mode()
    def rank(
        self,
        transcripts: Sequence[Transcript],
        own: Sequence[Sequence[str]] = (),
        *,
        live: bool = False,
    ) -> Ranking:
        """Score each dialog's next turn, among its `own` candidates if those are given.

        A `live` reply holds no item or value that its dialog hasn't brought up.
        """
        batch = [
            Window(each, [each.query()], self.similar_users.memory_for(each.profile))
            for each in transcripts
        ]
        candidates = self._union(own) if own else self.candidates
        if live:
            score = partial(self._score, self.network, candidates=candidates)
            batch = [shortlisted(window, candidates, score) for window in batch]
        scores = self._score(self.network, batch, candidates, own)
        states = [transcript.state for transcript in transcripts]
        return Ranking(scores, candidates, states, only_known=live)

    @classmethod
    @without_collections()
    def untrained(cls, corpus: Corpus, config: RankerConfig) -> Self:
        dialogs = without_copies(corpus.dialogs("train"))
        if not corpus.responses("train"):
            raise InputError(f"{dialogs[0].place}: the dialogs have no system turn to learn from")
        domain = learn_domain(corpus, grounded=config.grounding, min_dialogs=config.min_dialogs)
        if not domain.templates:
            raise InputError(
                f"{dialogs[0].place}: no response occurs in {config.min_dialogs} dialogs, so each "
                "could be one user's own; add dialogs, or keep them all with --min-dialogs 1"
            )
        schema = Schema.of(domain)
        featurizer = build_featurizer(config, domain, schema, dialogs)
        ranker = cls(featurizer, schema, gather_similar_users(featurizer, dialogs))
        ranker.fit_batch_size(corpus)
        return ranker

    def fit_batch_size(self, corpus: Corpus) -> None:
        if not self.config.dialogs_per_update:
            turns = len(corpus.responses("train")) / len(corpus.dialogs("train"))
            size = max(1, round(TURNS_PER_UPDATE / turns))
            self.config = replace(self.config, dialogs_per_update=size)

    def loss(self, network: PersonalizedMemN2N, dialogs: Sequence[Dialog]) -> torch.Tensor | None:
        lessons = [self._lesson(dialog) for dialog in dialogs]
        groups = [
            self.similar_users.memory_for(lesson.transcript.profile, training_on=dialog)
            for lesson, dialog in zip(lessons, dialogs, strict=True)
        ]
        own = [step.turn.candidates for lesson in lessons for step in lesson.steps]
        losses = []
        # Turns that have candidates of their own are scored apart from those that don't.
        for has_own in sorted(set(map(bool, own))):
            candidates = self._union(own) if has_own else self.candidates
            exam = Exam.of(lessons, groups, candidates, has_own)
            if exam.answers:
                scores = self._score(network, exam.batch, candidates, exam.own)
                losses.append(exam.losses(scores, self.config.margin))
        if not losses:
            return None
        loss = torch.cat(losses).sum() if self.config.sum_losses else torch.cat(losses).mean()
        if self.config.grounding:
            loss = loss + self.config.column_penalty * network.column_norms(self.knowledge.catalog)
        return loss

    def describe(self) -> dict[str, Any]:
        return {
            "domain": self.domain.describe(),
            "vocabularies": [list(each.ids) for each in self.featurizer.vocabularies],
            "attributes": self.featurizer.attributes,
            "schema": asdict(self.schema),
            "similar_users": asdict(self.similar_users),
            "thresholds": self.thresholds._asdict(),
        }

    @classmethod
    def from_description(cls, description: dict[str, Any], config: RankerConfig) -> Self:
        featurizer = Featurizer(
            config,
            Domain.from_description(description["domain"]),
            Vocabularies(*map(Vocabulary, description["vocabularies"])),
            description["attributes"],
        )
        similar_users = SimilarUsers(**description["similar_users"])
        ranker = cls(featurizer, Schema(**description["schema"]), similar_users)
        ranker.thresholds = Thresholds(**description.get("thresholds", {}))
        return ranker

    def to(self, device: Device) -> Self:
        super().to(device)
        self.knowledge = self._beside_weights(self.knowledge)
        self.candidates.tables = self._beside_weights(self.candidates.tables)
        self._last_union = self.candidates
        return self

    def doubled(self) -> Self:
        """A copy that computes in double precision."""
        twin = copy.copy(self)
        twin.network, twin.candidates = (
            copy.deepcopy(self.network).double(),
            copy.copy(self.candidates),
        )
        return twin.to(self.device)

    def _use(self, featurizer: Featurizer) -> None:
        self.featurizer = featurizer
        self.listener = Listener(featurizer.domain, featurizer.lexicon())
        self.candidates = Candidates.of_domain(featurizer)
        self.knowledge = Knowledge(
            self.schema.catalog(featurizer),
            self.similar_users.entries(),
            Bags.of(featurizer.profile_words() if self.config.profile_words == "split" else []),
            torch.tensor(len(featurizer.domain.values)),
        )
        self._lessons: WeakKeyDictionary[Dialog, Lesson] = WeakKeyDictionary()
        self.to(self.device)

    def _beside_weights(self, tensors: T) -> T:
        return moved(tensors, self.device, self.network.A.weight.dtype)

    def _score(
        self,
        network: PersonalizedMemN2N,
        batch: Sequence[Window],
        candidates: Candidates,
        own: Sequence[Sequence[str]] = (),
    ) -> Scores:
        device = self.knowledge.listed_keys.device
        tensors = collate(batch, self.config.memory_size)
        if device.type != "cpu":
            tensors = moved(tensors, device)
        scores: Scores = network(tensors, candidates.tables, self.knowledge)
        if own:
            scores.allowed = moved(candidates.mask(own), device)
        return scores

    def _union(self, own: Sequence[Sequence[str]]) -> Candidates:
        """Many tasks give each turn the same candidates, so the last table often serves again."""
        texts = {text for each in {id(each): each for each in own}.values() for text in each}
        if self._last_union.open or texts != self._last_union.rows.keys():
            self._last_union = Candidates.of_texts(self.featurizer, sorted(texts))
            self._last_union.tables = self._beside_weights(self._last_union.tables)
        return self._last_union

    def _batches(self, lessons: Iterable[Lesson]) -> Iterator[list[Window]]:
        batch: list[Window] = []
        turns = 0
        for transcript, steps in lessons:
            group = self.similar_users.memory_for(transcript.profile)
            for window in windows(transcript, [step.query for step in steps], group):
                batch.append(window)
                turns += len(window.queries)
                if turns >= TURNS_PER_BATCH:
                    yield batch
                    batch, turns = [], 0
        if batch:
            yield batch

    def _lesson(self, dialog: Dialog) -> Lesson:
        varied, only_context = vary(dialog, self.domain, self.config.variation)
        if varied is not dialog:
            return Lesson.of(self.featurizer, varied, only_context)
        if dialog not in self._lessons:
            self._lessons[dialog] = Lesson.of(self.featurizer, dialog)
        return self._lessons[dialog]
