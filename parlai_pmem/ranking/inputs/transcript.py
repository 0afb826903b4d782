"""A dialog as the network reads it, built a turn at a time.

A `Query` is taken before the turn that it asks for is added, so nothing later can reach it.
"""

import copy
from collections.abc import Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Any, NamedTuple, Self

import numpy as np

from parlai_pmem.dialogs.events import Call, Profile, Result, Turn, UserTurn
from parlai_pmem.ranking.inputs import marks
from parlai_pmem.ranking.inputs.catalog import Catalog, Schema
from parlai_pmem.ranking.inputs.featurizer import Featurizer, Utterance, Value
from parlai_pmem.ranking.inputs.vocabulary import pack
from parlai_pmem.replies.templates import Action, Template
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.replay import result_of
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.tracking.understanding import Tag

MAX_MENTIONS = 64  # the latest values that a stated placeholder can take
MAX_SAID = 32  # the latest templates that a query is marked with
SOURCES = BY_USER, BY_SYSTEM, IN_PROFILE, OF_FOCUS = range(4)
ITEM_FIELDS = ("key", "flags")
MENTION_FIELDS = ("key", "slot", "source", "time", "asked", "two before", "before", "after")


class Query(NamedTuple):
    """The dialog at a moment when the system is to speak."""

    time: int  # how many utterances the memory has
    words: bytes  # what the user has said since the system spoke, and marks of the state
    items: bytes  # a row of ITEM_FIELDS for each known item
    mentions: bytes  # a row of MENTION_FIELDS for each value, oldest first
    wanted: bytes  # the user's latest key for each column that is compared
    meaning: np.ndarray | None = None  # the encoder's vector of what the user has just said
    answers: np.ndarray | None = None  # as `Exemplars.answers` scores that


class Transcript:
    def __init__(
        self,
        featurizer: Featurizer,
        profile: Profile,
        known: Sequence[str] = (),
        now: datetime | None = None,
    ) -> None:
        self.featurizer = featurizer
        self.domain = domain = featurizer.domain
        self.state = state = DialogState(domain, profile, known, now)
        self.turns = 0
        self.heard: Heard | None = None  # the user's latest turn
        self.memory = [featurizer.marks("start")]  # so that there is always something to read
        self.meanings: dict[int, np.ndarray] = {}  # of the users' turns, by their place there
        self.gists: list[bytes] = []  # of each turn, for the global memory
        self.unanswered = 0  # user turns at the end of the memory

        self._carried = b""  # their words, once only calls have followed them

        # Each piece of a query is kept until what it shows changes.
        self._mentions: dict[tuple[int, ...], bytes] = {}
        self._items: object = None
        self._packed_items = self._item_marks = b""
        self._said: dict[int, bytes] = {}  # a mark for each of the system's latest templates
        self._wanted: tuple[bytes, bytes] | None = None
        self._own_catalog: Catalog | None = None

        values, self.profile, keys, self.profile_keys = featurizer.person(*profile.items())
        own = range(state.values.first_key, state.values.first_key + len(state.values.own))
        for key in chain(keys, own):
            self._mention(key, IN_PROFILE)
        if featurizer.config.profile_words == "utterance":
            self.memory.append(featurizer.plain(" ".join(filter(None, values))))
        if known:
            self._remember_facts()

    def add(self, turn: Turn, tags: Sequence[Tag] = (), action: Action | None = None) -> Utterance:
        """A logged turn. Its own spans are labels, and are never read. `tags` are a tagger's."""
        self.turns += 1
        reader = self.featurizer.reader
        if isinstance(turn, UserTurn):
            return self.hear(reader.user_turn(turn.text, tags, self.state), is_cached=True)
        if isinstance(turn, Call) and self.domain.grounded:
            return self.call(turn)
        utterance = self.say(action or reader.system_turn(turn, self.state))
        if result := result_of(turn):
            self.look_up(result)
        return utterance

    def hear(self, heard: Heard, *, is_cached: bool = False) -> Utterance:
        """Live users' texts stay out of the cache: they seldom recur, and may be long."""
        slot_of = self.state.values.slot_of
        self.state.hear(heard)
        self.heard = heard
        values = tuple(
            Value(f.first, f.stop, tuple(map(slot_of, f.keys)), f.is_ruled_out)
            for f in heard.findings
        )
        featurize = self.featurizer.user if is_cached else self.featurizer.utterance
        utterance = featurize(heard.text, heard.words, values)
        for finding, surroundings in zip(heard.findings, utterance.surroundings, strict=False):
            for key in finding.keys:
                if finding.is_ruled_out:
                    self._mentions = {k: row for k, row in self._mentions.items() if k[0] != key}
                else:
                    self._mention(key, BY_USER, surroundings)
        if heard.findings or heard.beliefs:
            self._wanted = None
        words = utterance.words
        if heard.meaning:
            words += self.featurizer.marks(*marks.of_move(heard.move))
            self.meanings[len(self.memory)] = heard.meaning.vector
        self.memory.append(words)
        self.gists.append(utterance.gist)
        self.unanswered, self._carried = self.unanswered + 1, b""
        return utterance

    def say(self, action: Action) -> Utterance:
        self.state.say(action)
        for key in action.keys:
            self._mention(key, BY_SYSTEM)
        if action.shown:
            self._wanted = None
        return self._remember(action.template, self.state.asked)

    def call(self, call: Call) -> Utterance:
        """What the user has just said is still to be answered after it."""
        carried = self._carried + b"".join(self.memory[len(self.memory) - self.unanswered :])
        self.state.call(call)
        self._wanted = None
        template = Template.of_call(call.name)
        utterance = self._remember(template, self.domain.number(template))
        self._carried = carried
        return utterance

    def look_up(self, result: Result) -> None:
        self.state.look_up(result)
        if not self.domain.searching.is_implied:
            self._wanted = None
            self._remember_facts()

    def own_catalog(self, schema: Schema) -> Catalog:
        own = self.state.values.own_items
        if self._own_catalog is None or len(self._own_catalog.cells) != len(own):
            self._own_catalog = schema.of_own(self.featurizer, own)
        return self._own_catalog

    def fork(self) -> Self:
        """A copy that can go on without changing this one."""
        twin = copy.copy(self)
        twin.state, twin.memory = self.state.fork(), list(self.memory)
        twin.gists, twin.meanings = list(self.gists), dict(self.meanings)
        twin._mentions, twin._said = dict(self._mentions), dict(self._said)
        return twin

    def query(self) -> Query:
        time = len(self.memory) - self.unanswered
        words = b"".join(self.memory[time:]) or self.featurizer.marks("silence") + self._carried
        if self._items is not self.state.items:
            self._pack_items()
        if not self.featurizer.reads_state:
            return Query(time, words, self._packed_items, b"", b"")
        wanted, belief_marks = self._wanted = self._wanted or self._pack_beliefs()
        words += self._item_marks + belief_marks + self.featurizer.history("last", self.state.asked)
        words += b"".join(self._said.values())
        if self.state.requested:
            words += self.featurizer.marks("asks", *(f"asks {c}" for c in self.state.requested))
        if self.domain.tools or self.domain.worded_freely:
            words += self.featurizer.marks(*marks.of_tools(self.state))
            if reply := self.domain.reply_of(self.state.asked):
                words += self.featurizer.marks(*(f"after {act}" for act in reply.acts))
        mentions = b"".join(self._mentions.values()) + self._focus_mentions()
        query = Query(time, words, self._packed_items, mentions, wanted)
        if not (self.unanswered and (interpreter := self.featurizer.interpreter)):
            return query
        meaning = self.meanings[len(self.memory) - 1]
        return query._replace(meaning=meaning, answers=interpreter.exemplars.answers(meaning))

    def _remember(self, template: Template, number: int) -> Utterance:
        _refresh(self._said, number, self.featurizer.history("earlier", number), MAX_SAID)
        utterance = self.featurizer.system(template)
        self.memory.append(utterance.words)
        self.gists.append(utterance.gist)
        self.unanswered, self._carried = 0, b""
        return utterance

    def _remember_facts(self) -> None:
        if not self.featurizer.reads_state:
            for item in islice(self.state.items, self.state.results):
                self.memory += self.featurizer.facts(self.state.values.row(item))

    def _mention(self, key: int, source: int, surroundings: Sequence[int] = (0, 0, 0)) -> None:
        slot = self.state.values.slot_of(key)
        if not key or slot not in self.domain.stated_slots:
            return
        asked = 0
        if source == BY_USER:
            asked = self.featurizer.vocabularies.grounding.id(f"asked {self.state.asked}")
        # A value said again in the same way is the same mention, made recent.
        same = (key, source, asked, *surroundings)
        row = pack((key, slot, source, len(self.memory), asked, *surroundings))
        _refresh(self._mentions, same, row, MAX_MENTIONS)

    def _focus_mentions(self) -> bytes:
        if not self.domain.focus_slots:
            return b""
        keys = self.state.values.cells(self.state.focus)
        time = len(self.memory)
        rows = (
            (keys[s], s, OF_FOCUS, time, 0, 0, 0, 0) for s in self.domain.focus_slots if keys[s]
        )
        return pack(chain.from_iterable(rows))

    def _pack_items(self) -> None:
        self._items = items = self.state.items
        self._packed_items = pack(chain.from_iterable(items.items()))
        self._item_marks = self.featurizer.marks(*marks.of_items(self.state))

    def _pack_beliefs(self) -> tuple[bytes, bytes]:
        beliefs, wanted = self.state.beliefs, [0] * len(self.domain.kb.columns)
        for column in self.domain.searching.compared:
            wanted[column] = (
                beliefs[column].keys[-1] if column in beliefs and beliefs[column].keys else 0
            )
        return pack(wanted), self.featurizer.marks(
            *marks.of_beliefs(self.state, self.featurizer.slots)
        )


def _refresh(latest: dict[Any, bytes], key: object, value: bytes, limit: int) -> None:
    """Make this entry the newest, and forget the oldest past the limit."""
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > limit:
        del latest[next(iter(latest))]
