"""The slot tagger as users call it: `Tagger.load`, `predict` and `start`."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from parlai_pmem.bulk import without_collections
from parlai_pmem.devices import Device, one_thread, send
from parlai_pmem.dialogs import bio
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog, Say, Span, Turn, UserTurn
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.dialogs.readers.jsonl import parse_dialogs
from parlai_pmem.dialogs.readers.records import parse_acts, parse_text
from parlai_pmem.migrations import upgrades
from parlai_pmem.model import SMALL_WIDTH, Model
from parlai_pmem.tagging import cca
from parlai_pmem.tagging.augmentation import Augmenter
from parlai_pmem.tagging.batch import Batch
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.tagging.features import Exchange, featurize, gold_tags, pair_turns
from parlai_pmem.tagging.layers.decoder import Decoded
from parlai_pmem.tagging.layers.transformer import Transformer
from parlai_pmem.tagging.network import SSDMN, Past
from parlai_pmem.tagging.plan import Plan
from parlai_pmem.tagging.vocabulary import Vocabulary, signal
from parlai_pmem.tagging.word_vectors import read_word_vectors
from parlai_pmem.trainer import Trainer
from parlai_pmem.values.gazetteer import Gazetteer
from parlai_pmem.values.hints import Hints

# Much of an update's cost is fixed, so a corpus with turns to spare takes larger ones.
UPDATES_PER_EPOCH = 75
LEAST_TURNS_PER_UPDATE, MOST_TURNS_PER_UPDATE = 48, 96
# Attention is quadratic, so a longer dialog is read a piece at a time. Tagging loses nothing by it.
TOKENS_PER_TRAINED_PIECE, TOKENS_PER_TAGGED_PIECE = 512, 128
TOKENS_PER_BATCH = 4096  # padding included


class TaggedSpan(NamedTuple):
    slot: str
    start: int
    end: int
    text: str
    probability: float

    @property
    def span(self) -> Span:
        return Span(self.slot, self.start, self.end)


class Conversation:
    """One dialog as far as it has been tagged. Its size is bounded by `memory_turns`."""

    def __init__(self, tagger: "Tagger") -> None:
        self.tagger = tagger
        self.past: Past = tagger.network.empty_past()
        self.unanswered: Sequence[Turn] = ()  # the system's turns since the user's last

    def tag(
        self, text: str, acts: Mapping[str, Sequence[str]] | None = None, system: str = ""
    ) -> list[TaggedSpan]:
        """The spans of the user's `text`, which answers the system's `acts` and words."""
        said = Say(parse_text(system), acts=parse_acts(acts or {}))
        return self.tagger.advance([self], [[said, UserTurn(parse_text(text))]])[0][0]

    def take(self, turns: Sequence[Turn]) -> Sequence[Turn]:
        """The turns to tag now. The system's last ones wait for the user's answer."""
        turns = [*self.unanswered, *turns]
        end = len(turns)
        while end and turns[end - 1].speaker == SYSTEM:
            end -= 1
        self.unanswered = turns[end:]
        return turns[:end]


class Tagger(Model):
    kind = "ssdmn"
    config_type = TaggerConfig
    config: TaggerConfig
    network: SSDMN

    def __init__(
        self,
        config: TaggerConfig,
        vocabulary: Vocabulary,
        hints: Hints,
        transformer: Transformer | None = None,
    ) -> None:
        self.config = config
        self.vocabulary, self.hints = vocabulary, hints
        self.network = SSDMN(config, vocabulary, transformer).eval()
        self._augmenter = Augmenter(())

    @without_collections()
    def predict(self, dialogs: Iterable[Any]) -> list[list[list[TaggedSpan]]]:
        """For each dialog, for each of its user turns, the spans."""
        turns = [dialog.turns for dialog in parse_dialogs(dialogs)]
        return self.advance([self.start() for _ in turns], turns)

    def start(self) -> Conversation:
        return Conversation(self)

    @torch.inference_mode()
    def advance(
        self, conversations: Sequence[Conversation], new_turns: Sequence[Sequence[Turn]]
    ) -> list[list[list[TaggedSpan]]]:
        """Add turns to each conversation, and return the spans of the user's among them."""
        pieces = [
            _pieces(self._featurize(conversation.take(turns)), TOKENS_PER_TAGGED_PIECE)
            for conversation, turns in zip(conversations, new_turns, strict=True)
        ]
        spans: list[list[list[TaggedSpan]]] = [[] for _ in conversations]
        for step in range(max(map(len, pieces), default=0)):
            current = {at: each[step] for at, each in enumerate(pieces) if step < len(each)}
            for members in _batches(current):
                batch = Batch([current[at] for at in members], self.vocabulary, self.device)
                with one_thread(self.is_small):
                    scores, pasts = self.network(batch, [conversations[at].past for at in members])
                    decoded = iter(self.network.decoder.decode(scores, batch.tokens_by_turn))
                for at, past in zip(members, pasts, strict=True):
                    conversations[at].past = past
                    spans[at] += [self._spans(exchange, next(decoded)) for exchange in current[at]]
        return spans

    def loss(self, network: SSDMN, dialogs: Sequence[Dialog]) -> torch.Tensor | None:
        pieces, tags = [], []
        for dialog in dialogs:
            turns: Sequence[Turn] = dialog.turns
            if self.config.augmentation:
                turns = self._augmenter.vary(turns, self.config.augmentation)
            exchanges = self._featurize(turns)
            pieces += _pieces(exchanges, TOKENS_PER_TRAINED_PIECE)
            for exchange, (_, turn) in zip(exchanges, pair_turns(turns), strict=True):
                tags += gold_tags(exchange.tokens, turn.spans, self.vocabulary)
        if not pieces:
            return None
        batch = Batch(pieces, self.vocabulary, self.device)
        scores, _ = network(batch)
        gold = send(tags, batch.device)
        return network.decoder.loss(scores, gold, batch.tokens_by_turn) / len(batch.exchanges)

    @classmethod
    def untrained(
        cls,
        corpus: Corpus,
        config: TaggerConfig,
        device: Device = "cpu",
        hints: Hints | None = None,
    ) -> Self:
        items = corpus.kb if config.word_features else KnowledgeBase()
        hints = hints or Hints(Gazetteer.of(items), quantities=bool(config.encoder))
        vectors = {}
        if config.word_vectors:
            vectors = read_word_vectors(Path(config.word_vectors), config.embedding_size)
        vocabulary = Vocabulary.build(corpus, config, hints.kinds, list(vectors))
        tagger = cls(config, vocabulary, hints, _transformer(config))
        if vectors:
            table = torch.from_numpy(np.stack(list(vectors.values())))
            tagger.network.word_encoder.embedding.pretrained[1:] = table
        if tagger.uses_cca:
            tagger.pretrain_projection([corpus])
        tagger.prepare_to_learn(corpus)
        return tagger.to(device)

    def fit(
        self,
        dialogs: Sequence[Dialog],
        plan: Plan,
        open_slots: Sequence[str],
        spellings: Mapping[str, Sequence[str]],
    ) -> None:
        """As a part of an assistant, it follows its plan to the end and is not validated."""
        self._augmenter = Augmenter(dialogs, open_slots, spellings)
        trainer, size = Trainer(self), self.config.dialogs_per_update
        while not plan.is_done:
            shuffled = random.sample(dialogs, len(dialogs))
            for batch in (
                shuffled[start : start + size] for start in range(0, len(shuffled), size)
            ):
                trainer.learn(batch)
                plan.turns_done += sum(
                    turn.speaker == USER for each in batch for turn in each.turns
                )
                trainer.scale_step_size(plan.step_size)
                if plan.is_done:
                    break

    def describe(self) -> dict[str, Any]:
        transformer = self.network.word_encoder.transformer
        return {
            "vocabulary": asdict(self.vocabulary),
            "hints": self.hints.describe(),
            "transformer": transformer.describe() if transformer else None,
        }

    @classmethod
    def from_description(cls, description: dict[str, Any], config: TaggerConfig) -> Self:
        transformer = _transformer(config, description["transformer"])
        hints = upgrades.hints_from(description["hints"])
        return cls(config, Vocabulary(**description["vocabulary"]), hints, transformer)

    def parameter_groups(self, network: SSDMN) -> list[dict[str, Any]]:
        """A pretrained encoder takes smaller steps than the rest."""
        transformer = network.word_encoder.transformer
        if transformer is None:
            return super().parameter_groups(network)
        pretrained = set(transformer.parameters())
        return [
            {"params": [weight for weight in network.parameters() if weight not in pretrained]},
            {"params": list(transformer.parameters()), "lr": self.config.encoder_learningrate},
        ]

    def prepare_to_learn(self, corpus: Corpus) -> None:
        dialogs = corpus.dialogs("train")
        if self.config.augmentation:
            self._augmenter = Augmenter(dialogs)
        if not self.config.dialogs_per_update:  # a corpus's dialogs may have 1 turn or 50
            turns = max(user_turns(corpus), 1)
            size = max(1, round(self._turns_per_update(turns) * len(dialogs) / turns))
            self.config = replace(self.config, dialogs_per_update=size)

    @property
    def is_small(self) -> bool:
        return not self.config.encoder and self.config.hidden_size <= SMALL_WIDTH

    @property
    def uses_cca(self) -> bool:
        return self.config.cca and "system" in self.network.memories

    @torch.no_grad()
    def pretrain_projection(self, corpora: Iterable[Corpus]) -> None:
        """Dimensions beyond CCA's rank, and slots without spans, keep their random start."""
        dialogs = (dialog for corpus in corpora for dialog in corpus.dialogs("train"))
        for slot, vector in cca.slot_vectors(dialogs, self.config.hidden_size).items():
            if (column := self.vocabulary.signal_ids.get(signal(slot=slot))) is not None:
                self.network.projection.weight[: len(vector), column] = vector

    def _turns_per_update(self, turns: int) -> int:
        if self.config.encoder:  # its cost is all by the token
            return LEAST_TURNS_PER_UPDATE
        return min(max(turns // UPDATES_PER_EPOCH, LEAST_TURNS_PER_UPDATE), MOST_TURNS_PER_UPDATE)

    def _featurize(self, turns: Iterable[Turn]) -> list[Exchange]:
        return [
            featurize(said, turn.text, self.vocabulary, self.hints)
            for said, turn in pair_turns(turns)
        ]

    def _spans(self, exchange: Exchange, decoded: Decoded) -> list[TaggedSpan]:
        spans = []
        for label, first, after in bio.chunks_from_tags(decoded.tags):
            start, end = exchange.tokens.starts[first], exchange.tokens.ends[after - 1]
            if value := exchange.text[start:end]:
                probability = decoded.probability(first, after)
                for slot in self.vocabulary.labels[label]:
                    spans.append(TaggedSpan(slot, start, end, value, probability))
        return spans


def user_turns(corpus: Corpus) -> int:
    """How many the training split has."""
    return sum(turn.speaker == USER for dialog in corpus.dialogs("train") for turn in dialog.turns)


def _transformer(config: TaggerConfig, description: Any = None) -> Transformer | None:
    if not config.encoder:
        return None
    if description:
        return Transformer.from_description(description, config)
    return Transformer.pretrained(config)


def _pieces(exchanges: Iterable[Exchange], tokens: int) -> list[list[Exchange]]:
    pieces: list[list[Exchange]] = []
    room = 0
    for exchange in exchanges:
        if len(exchange.ids) > room:
            pieces.append([])
            room = tokens
        pieces[-1].append(exchange)
        room -= len(exchange.ids)
    return pieces


def _batches(pieces: Mapping[int, Sequence[Exchange]]) -> list[list[int]]:
    """The pieces' keys, in groups of like length, each with its longest first."""
    lengths = {at: sum(len(exchange.ids) for exchange in piece) for at, piece in pieces.items()}
    batches: list[list[int]] = []
    for at in sorted(lengths, key=lengths.__getitem__):
        if not batches or (len(batches[-1]) + 1) * lengths[at] > TOKENS_PER_BATCH:
            batches.append([])
        batches[-1].append(at)
    return [batch[::-1] for batch in batches]
