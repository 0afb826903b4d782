"""A dialog as the network reads it, built a turn at a time.

A `Query` is taken before the turn that it asks for is added, so nothing later can reach it.
"""

import copy
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, Self

from parlai_pmem.dialogs.events import USER, Profile, Turn
from parlai_pmem.grounding.spotter import Spot
from parlai_pmem.grounding.state import OFFERED, RETURNED, DialogState
from parlai_pmem.grounding.values import Mention
from parlai_pmem.ranking.features import Featurizer, Utterance
from parlai_pmem.ranking.vocabulary import pack

MAX_MENTIONS = 64  # the latest values that a free hole can take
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


class Transcript:
    def __init__(self, featurizer: Featurizer, profile: Profile, known: Sequence[str] = ()) -> None:
        self.featurizer = featurizer
        self.domain = domain = featurizer.domain
        self.state = DialogState(domain, known, profile)
        self.turns = 0
        self.memory = [featurizer.marks("start")]  # so that there is always something to read
        self.unanswered = 0  # user turns at the end of the memory
        self.mentions: Sequence[Mention] = ()  # the values in the user's last turn

        # Each piece of a query is kept until what it shows changes.
        self._mentions: dict[tuple[int, ...], bytes] = {}
        self._items: dict[int, int] | None = None
        self._packed_items = self._item_marks = b""
        self._said: dict[int, bytes] = {}  # a mark for each of the system's latest templates
        self._wanted: tuple[bytes, bytes] | None = None

        values, self.profile, keys, self.profile_keys = featurizer.person(*profile.items())
        for key in chain(keys, self.state.copied):
            self._mention(key, IN_PROFILE)
        if featurizer.config.profile_words == "utterance":
            self.memory.append(featurizer.user(" ".join(filter(None, values)), ()).words)
        if known:
            self._remember_facts()

    def add(self, turn: Turn, spots: Sequence[Spot] | None = None) -> Utterance:
        """A turn's own spans are labels, and are never read. `spots` are a live listener's."""
        self.turns += 1
        return self._hear(turn.text, spots) if turn.speaker == USER else self._say(turn)

    def fork(self) -> Self:
        """A copy that can go on without changing this one."""
        twin = copy.copy(self)
        twin.state, twin.memory = self.state.fork(), list(self.memory)
        twin._mentions, twin._said = dict(self._mentions), dict(self._said)
        return twin

    def query(self) -> Query:
        time = len(self.memory) - self.unanswered
        words = b"".join(self.memory[time:]) or self.featurizer.marks("silence")
        if self._items is not self.state.items:
            self._pack_items()
        if not self.domain.grounded:
            return Query(time, words, self._packed_items, b"", b"")
        wanted, wish_marks = self._wanted = self._wanted or self._pack_wishes()
        words += self._item_marks + wish_marks + self.featurizer.history("last", self.state.asked)
        words += b"".join(self._said.values())
        mentions = b"".join(self._mentions.values()) + self._focus_mentions()
        return Query(time, words, self._packed_items, mentions, wanted)

    def _say(self, turn: Turn) -> Utterance:
        response = self.state.parse(turn.text)
        self.state.say(turn.text, response)
        said = self.featurizer.history("earlier", self.state.asked)
        _refresh(self._said, self.state.asked, said, MAX_SAID)
        for key in response.keys:
            self._mention(key, BY_SYSTEM)
        utterance = self.featurizer.system(response.template)
        self.memory.append(utterance.words)
        self.unanswered = 0
        if turn.results or turn.is_look_up:
            self.receive(turn.results)
        return utterance

    def _hear(self, text: str, spots: Sequence[Spot] | None) -> Utterance:
        state = self.state
        self.mentions = mentions = state.hear(text, spots)
        values = tuple((each, tuple(map(state.slot_of, each.keys))) for each in mentions)
        utterance = self.featurizer.user(text, values)
        for mention, surroundings in zip(mentions, utterance.surroundings, strict=False):
            for key in mention.keys:
                self._mention(key, BY_USER, surroundings)
            self._wanted = None
        self.memory.append(utterance.words)
        self.unanswered += 1
        return utterance

    def receive(self, names: Sequence[str]) -> None:
        if not self.domain.searches_unasked:
            self.state.receive(self.state.items_named(names))
            self._wanted = None
            self._remember_facts()

    def _remember_facts(self) -> None:
        if not self.domain.grounded:
            for item in islice(self.state.items, self.state.results):
                self.memory += self.featurizer.facts(item)

    def _mention(self, key: int, source: int, surroundings: Sequence[int] = (0, 0, 0)) -> None:
        slot = self.state.slot_of(key)
        if slot not in self.domain.free_slots:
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
        keys = self.domain.values.cells[self.state.focus].tolist()
        time = len(self.memory)
        rows = (
            (keys[s], s, OF_FOCUS, time, 0, 0, 0, 0) for s in self.domain.focus_slots if keys[s]
        )
        return pack(chain.from_iterable(rows))

    def _pack_items(self) -> None:
        state = self.state
        self._items = state.items
        self._packed_items = pack(chain.from_iterable(state.items.items()))
        left = sum(flags & (RETURNED | OFFERED) == RETURNED for flags in state.items.values())
        marks = ["focus"] if state.focus else []
        if state.results is not None:
            marks += f"results {min(state.results, 2)}", f"left {min(left, 2)}"
        self._item_marks = self.featurizer.marks(*marks)

    def _pack_wishes(self) -> tuple[bytes, bytes]:
        state, slots = self.state, self.featurizer.slots
        marks = [f"wants {slots[slot]}" for slot in sorted(state.wanted)]
        marks += (f"changed {slots[slot]}" for slot in sorted(state.changed))
        if not state.can_match():
            marks.append("no match")
        columns, compared = range(len(self.domain.kb.columns)), self.domain.compared
        wanted = pack(state.wanted.get(column, 0) * (column in compared) for column in columns)
        return wanted, self.featurizer.marks(*marks)


def _refresh(latest: dict[Any, bytes], key: object, value: bytes, limit: int) -> None:
    """Make this entry the newest, and forget the oldest past the limit."""
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > limit:
        del latest[next(iter(latest))]
