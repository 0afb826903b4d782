"""All that `-m pmem` learns and stores: a domain, a tagger where it needs one, and the policy."""

import copy
import random
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from weakref import WeakKeyDictionary

import torch

from parlai_pmem.assistant.outside_values import ItemChecker, linked_profile
from parlai_pmem.assistant.reading import Reading, tagged
from parlai_pmem.assistant.thresholds import Thresholds, calibrate
from parlai_pmem.bulk import without_collections
from parlai_pmem.devices import Device, chosen
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import USER, Call, Dialog
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.dialogs.readers.kb_csv import read_kb
from parlai_pmem.errors import InputError
from parlai_pmem.learning.domain import learn_domain
from parlai_pmem.migrations import upgrades
from parlai_pmem.model import SMALL_WIDTH, Model
from parlai_pmem.ranking.augmentation import example_dialogs, vary
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.ranking.examples import Examples, training_examples
from parlai_pmem.ranking.inputs.featurizer import Featurizer
from parlai_pmem.ranking.meaning.interpreter import Interpreter
from parlai_pmem.ranking.meaning.preparation import interpreter_for, study
from parlai_pmem.ranking.network import PersonalizedMemN2N
from parlai_pmem.ranking.paper.policy import LiteralPolicy
from parlai_pmem.ranking.policy import Policy
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.tagging.plan import Plan
from parlai_pmem.tagging.tagger import Tagger
from parlai_pmem.tagging.vocabulary import Vocabulary
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.swapping import with_kb
from parlai_pmem.values.hints import Hints
from parlai_pmem.values.quantities import TEXT
from parlai_pmem.values.samples import sample_spellings

TURNS_PER_UPDATE = 64  # the paper's batch
LESSONS_PER_UPDATE = 4
_VARIANTS_OF_A_REHEARSAL = 4
MOST_TAGGER_EPOCHS, LEAST_TAGGER_TURNS = 40, 10_000


class AssistantModel(Model):
    """Its `network` is the policy's. The tagger is trained first, as the policy reads its spans."""

    kind = "pmem"
    config_type = RankerConfig
    config: RankerConfig
    network: PersonalizedMemN2N
    thresholds = Thresholds()
    _lessons: Sequence[Dialog] = ()
    _variants: dict[Dialog, list[Examples]] | None = None

    def __init__(self, config: RankerConfig, policy: Policy, tagger: Tagger | None) -> None:
        self.config, self.tagger, self.network = config, tagger, policy.network
        self._use(policy)

    @property
    def domain(self) -> Domain:
        return self.policy.domain

    @property
    def interpreter(self) -> Interpreter | None:
        return self.policy.featurizer.interpreter

    @property
    def is_small(self) -> bool:
        return self.config.grounding and self.config.embedding_size <= SMALL_WIDTH

    @cached_property
    def attributes(self) -> dict[str, list[str]]:
        """The profile attributes that the model knows, each with the values that it has seen."""
        featurizer = self.policy.featurizer
        features = featurizer.vocabularies.profile.ids
        return {
            name: sorted(f.removeprefix(f"{name}=") for f in features if f.startswith(f"{name}="))
            for name in featurizer.attributes
        }

    @cached_property
    def item_checker(self) -> ItemChecker:
        return ItemChecker(self.policy)

    def reading(self, dialog: Dialog, *other_taggers: Tagger) -> Reading:
        """Of the dialog before its first turn."""
        taggers = [*filter(None, [self.tagger]), *other_taggers]
        profile = linked_profile(dialog.profile, self.domain, strict=False)
        return Reading(self.policy.featurizer, taggers, profile, dialog.known, dialog.now)

    def examples(self, dialogs: Sequence[Dialog]) -> list[Examples]:
        """Each system turn of each dialog, with the state before it."""
        featurizer = self.policy.featurizer
        with without_collections():
            read = tagged(dialogs, featurizer, self.tagger)
            if self.interpreter:
                turns = (turn for dialog in dialogs for turn in dialog.turns)
                self.interpreter.read_ahead(turn.text for turn in turns if turn.speaker == USER)
            return [Examples.of(featurizer, each, with_states=True) for each in read]

    # Other items.

    def swap_kb(self, kb: KnowledgeBase | Path) -> None:
        domain = self.domain
        if isinstance(kb, Path):
            kb = read_kb(kb, name_column=domain.kb.columns[0])
        if not self.config.grounding:
            raise InputError(f"{kb.place}: a model without grounding can't take other items")
        kb = self.item_checker.knowledge_base(kb.select(domain.kb.columns, domain.result_columns))
        self._use(self.policy.over(with_kb(domain, kb)))
        self.tagger = _with_hints(self.tagger, self.domain)

    def follow_kb(self, kb: KnowledgeBase) -> bool:
        """Takes a folder's knowledge base if it has changed since training, and says if it had."""
        stored, can_swap = self.domain.kb, self.config.grounding and len(kb.columns) > 1
        optional = self.domain.result_columns
        if differs := can_swap and kb.select(stored.columns, optional).rows != stored.rows:
            self.swap_kb(kb)
        return differs

    # Training.

    @classmethod
    def untrained(
        cls, corpus: Corpus, config: RankerConfig, device: Device = "cpu", like: Self | None = None
    ) -> Self:
        """`like` is a model of much the same corpus, whose tagger and encoder serve again."""
        with without_collections():
            dialogs = corpus.dialogs("train")
            if not corpus.responses("train"):
                cause = "the dialogs have no system turn to learn from"
                raise InputError(f"{dialogs[0].place}: {cause}")
            learnt = learn_domain(corpus, grounded=config.grounding, min_dialogs=config.min_dialogs)
        if not (domain := learnt.domain).templates:
            raise InputError(
                f"{dialogs[0].place}: no response occurs in the dialogs of {config.min_dialogs} "
                "people, so each could be private; copies of a dialog count once. Add dialogs, "
                "list the replies in assistant.yaml, or keep them all with --min-dialogs 1"
            )
        if like:
            tagger, interpreter = _with_hints(like.tagger, domain), copy.copy(like.interpreter)
        else:
            most_turns = LEAST_TAGGER_TURNS if corpus.is_rehearsed else config.tagger_turns
            tagger = _trained_tagger(learnt.for_tagger, domain, config, most_turns, device)
            interpreter = interpreter_for(config, corpus, domain, chosen(device))
        with without_collections():
            read = tagged([*learnt.studied.values()], Featurizer.growing(config, domain), tagger)
            lessons = tagged(_teachable(corpus, domain), Featurizer.growing(config, domain), tagger)
            if interpreter or (config.grounding and not corpus.is_scripted):
                domain = study(interpreter, domain, read, lessons, config.min_dialogs)
            if like:  # which may have read more dialogs
                domain = replace(domain, habits=domain.habits.expecting(like.domain.habits))
            written = [  # as if enough people had said them, so that their words stay
                replace(each)
                for each in (
                    *example_dialogs(domain),
                    *(Dialog(d.turns[-2:], now=d.now) for d in lessons),
                )
                for _ in range(config.min_dialogs)
            ]
            policy = _policy_type(config).untrained(
                config, domain, learnt.items, read + written, interpreter
            )
        model = cls(config, policy, tagger).to(device)
        pairs = zip(learnt.studied, read, strict=True)
        model._tagged.update((dialog, own) for dialog, own in pairs if dialog is not own)
        model.prepare_to_learn(corpus)
        return model

    def prepare_to_learn(self, corpus: Corpus) -> None:
        self._lessons = _teachable(corpus, self.domain)
        self._variants = {} if corpus.is_rehearsed else None
        if not self.config.dialogs_per_update:
            turns = len(corpus.responses("train")) / len(corpus.dialogs("train"))
            size = max(1, round(TURNS_PER_UPDATE / turns))
            self.config = replace(self.config, dialogs_per_update=size)

    def loss(self, network: PersonalizedMemN2N, dialogs: Sequence[Dialog]) -> torch.Tensor | None:
        if self.policy.featurizer.only_answers:
            return None
        if self._lessons:
            dialogs = [*dialogs, *random.choices(self._lessons, k=LESSONS_PER_UPDATE)]
        new = [dialog for dialog in dialogs if dialog not in self._tagged]
        read = zip(new, tagged(new, self.policy.featurizer, self.tagger), strict=True)
        self._tagged.update((dialog, own) for dialog, own in read if dialog is not own)
        return self.policy.loss(network, list(map(self._examples_to_learn, dialogs)), dialogs)

    def calibrate(self, corpus: Corpus) -> None:
        self.thresholds = calibrate(self.policy, self.tagger, corpus.dialogs("valid"))

    def _examples_to_learn(self, dialog: Dialog) -> Examples:
        """Reading a varied dialog costs more than learning it, and rehearsals vary already."""
        if self._variants is None:
            return self._varied_examples(dialog)
        kept = self._variants.setdefault(dialog, [])
        if len(kept) == _VARIANTS_OF_A_REHEARSAL:
            return random.choice(kept)
        kept.append(self._varied_examples(dialog))
        return kept[-1]

    def _varied_examples(self, dialog: Dialog) -> Examples:
        featurizer, read = self.policy.featurizer, self._tagged.get(dialog, dialog)
        varied, only_context = vary(read, featurizer.reader, self.config.variation)
        if varied is not read:
            return Examples.of(featurizer, varied, only_context)
        return training_examples(featurizer, read)

    # Storage and devices.

    def describe(self) -> dict[str, Any]:
        tagger = self.tagger and {
            "config": asdict(self.tagger.config),
            "vocabulary": asdict(self.tagger.vocabulary),
        }
        return {
            "domain": self.domain.describe(),
            "tagger": tagger,
            "interpreter": self.interpreter and self.interpreter.describe(),
            **self.policy.describe(),
            "thresholds": self.thresholds._asdict(),
        }

    @classmethod
    def from_description(cls, description: dict[str, Any], config: RankerConfig) -> Self:
        domain, tagger = upgrades.domain_from(description["domain"]), description["tagger"]
        if tagger:
            vocabulary = Vocabulary(**tagger["vocabulary"])
            tagger = Tagger(TaggerConfig(**tagger["config"]), vocabulary, _hints(domain))
        if interpreter := description.get("interpreter"):
            interpreter = Interpreter.from_description(interpreter, description["frozen"])
        policy = _policy_type(config).from_description(description, config, domain, interpreter)
        model = cls(config, policy, tagger)
        model.thresholds = Thresholds(**description["thresholds"])
        return model

    def networks(self) -> dict[str, torch.nn.Module]:
        return super().networks() | ({"tagger.": self.tagger.network} if self.tagger else {})

    def frozen(self) -> dict[str, torch.Tensor]:
        return self.interpreter.tensors() if self.interpreter else {}

    def to(self, device: Device) -> Self:
        super().to(device)
        if self.interpreter:
            self.interpreter.device = self.device
        self.policy.follow_network()
        return self

    def doubled(self) -> Self:
        """A copy whose policy computes in double precision."""
        twin = copy.copy(self)
        twin.policy = self.policy.doubled()
        twin.network = twin.policy.network
        return twin

    def _use(self, policy: Policy) -> None:
        self.policy = policy
        self._tagged: WeakKeyDictionary[Dialog, Dialog] = WeakKeyDictionary()


def _policy_type(config: RankerConfig) -> type[Policy]:
    return Policy if config.grounding else LiteralPolicy


def _hints(domain: Domain) -> Hints:
    return Hints(domain.gazetteer, quantities=True)


def _with_hints(tagger: Tagger | None, domain: Domain) -> Tagger | None:
    if tagger := copy.copy(tagger):
        tagger.hints = _hints(domain)
    return tagger


def _teachable(corpus: Corpus, domain: Domain) -> list[Dialog]:
    """A lesson outlives the reply or the tool that the builder has since dropped."""
    names = {"", *domain.tools, *(each.name for each in domain.replies)}
    return [
        each
        for each in corpus.lessons
        if names.issuperset(
            t.name if isinstance(t, Call) else getattr(t, "reply", "") for t in each.turns
        )
    ]


def _trained_tagger(
    labelled: Sequence[Dialog],
    domain: Domain,
    config: RankerConfig,
    most_turns: int,
    device: Device,
) -> Tagger | None:
    if not labelled or not config.tagger_turns:
        return None
    corpus, settings = Corpus(lambda _: labelled), TaggerConfig(min_dialogs=config.min_dialogs)
    tagger = Tagger.untrained(corpus, settings, device, _hints(domain))
    turns = sum(turn.speaker == USER for dialog in labelled for turn in dialog.turns)
    enough = max(MOST_TAGGER_EPOCHS * turns, LEAST_TAGGER_TURNS)
    # No list holds their values, so users may bring others.
    unlisted = [
        name
        for name, slot in domain.slots.items()
        if slot.takes_new and slot.kind == TEXT
        if name not in (*domain.kb.columns, *domain.parameters)
    ]
    spellings = {name: sample_spellings(slot.kind) for name, slot in domain.slots.items()}
    tagger.fit(labelled, Plan(min(config.tagger_turns, most_turns, enough)), unlisted, spellings)
    return tagger
