"""Turns texts and profiles into ids. Each distinct text is worked on once."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

from parlai_pmem.caching import CACHED_LIVE_TEXTS, CACHED_TEXTS
from parlai_pmem.dialogs.events import Profile
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.lexicon import Lexicon
from parlai_pmem.grounding.templates import Template
from parlai_pmem.grounding.values import Mention
from parlai_pmem.grounding.words import phrase, split
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.ranking.vocabulary import Vocabulary, pack

# A feature's first character tells its kind.
WORD, STEM, PAIR, VALUE_WORD, SYSTEM_WORD, MARK, HISTORY = "wtpvsmh"
_STEM_LENGTH = 4  # "thanks" and "thank you" have this much in common
_UNGROUNDED_WORD = re.compile(r"\w+|\S")  # a name with underscores is one word, as in the paper
_PAIRED = re.compile(r"\{[^}]+\}|\S+")  # a slot's name may have spaces


class Vocabularies(NamedTuple):
    utterance: Vocabulary  # the columns of the paper's A
    response: Vocabulary  # of W
    grounding: Vocabulary  # items' categories, holes, and the words around values
    profile: Vocabulary  # of P and E


class Utterance(NamedTuple):
    words: bytes
    gist: bytes  # the words without what tells one value from another
    surroundings: tuple[tuple[int, int, int], ...] = ()  # the ids around each value


class Person(NamedTuple):
    """A profile, for each attribute that we know."""

    values: list[str]
    ids: tuple[int, ...]
    keys: list[int]  # of the values that a response may speak
    keys_by_column: bytes  # [attributes, columns]: the key that each value is there


class Featurizer:
    def __init__(
        self,
        config: RankerConfig,
        domain: Domain,
        vocabularies: Vocabularies,
        attributes: Sequence[str],
    ) -> None:
        self.config = config
        self.domain = domain
        self.vocabularies = vocabularies
        self.attributes = attributes
        self.slots = [name_key(slot) for slot in domain.values.slots]
        self.user = lru_cache(CACHED_TEXTS)(self._user)
        self.system = lru_cache(CACHED_TEXTS)(self._system)
        self.marks = lru_cache(CACHED_TEXTS)(self._marks)
        self.person = lru_cache(CACHED_LIVE_TEXTS)(self._person)
        self.history = lru_cache(CACHED_TEXTS)(self._history)

    def cache_texts(self, size: int) -> None:
        if self.user.cache_info().maxsize != size:
            self.user = lru_cache(size)(self._user)
            self.domain.cache_texts(size)

    def over(self, domain: Domain) -> "Featurizer":
        return Featurizer(self.config, domain, self.vocabularies, self.attributes)

    def profile(self, profile: Profile) -> list[str]:
        """The value of each attribute that we know, or ""."""
        given = {name_key(attribute): value for attribute, value in profile.items()}
        return [name_key(given.get(attribute, "")) for attribute in self.attributes]

    def profile_ids(self, values: Sequence[str]) -> list[int]:
        return [
            self.vocabularies.profile.id(f"{attribute}={value}") if value else 0
            for attribute, value in zip(self.attributes, values, strict=True)
        ]

    def profile_words(self) -> list[bytes]:
        """The words of each of the profile's features, from id 0."""
        values = (feature.partition("=")[2] for feature in self.vocabularies.profile.ids)
        return [b"", *(self.user(value, ()).words for value in values)]

    @cached_property
    def entity_words(self) -> dict[str, int]:
        """Without grounding, the words that stand for one item's own value, with their columns."""
        rows, anchors = self.domain.kb.rows, self.domain.anchors
        return {WORD + row[column].casefold(): column for row in rows for column in anchors}

    def lexicon(self) -> Lexicon:
        def of_kind(kind: str) -> list[str]:
            return [
                feature[1:] for feature in self.vocabularies.utterance.ids if feature[0] == kind
            ]

        placeholders = [f"{{{slot}}}" for slot in self.slots]
        words = set(of_kind(WORD)).difference(placeholders)
        return Lexicon(
            frozenset(words if self.domain.grounded else split(" ".join(words))),
            frozenset(tuple(_PAIRED.findall(pair)) for pair in of_kind(PAIR)),
            frozenset(of_kind(SYSTEM_WORD)),
            placeholders,
        )

    def facts(self, item: int) -> list[bytes]:
        """An item as the paper's model reads it: an utterance for each of its values."""
        kb = self.domain.kb
        name, *cells = kb.rows[item - 1]
        lines = (
            f"{name} {c} {cell}" for c, cell in zip(kb.columns[1:], cells, strict=True) if cell
        )
        return [self.user(line, ()).words for line in lines]

    def response(self, template: Template) -> bytes:
        features = [WORD + word for word in self._pattern(template)]
        if self.domain.grounded:  # tells apart the templates that have the same words
            features.append(f"{MARK}{self.domain.number(template)}")
        elif self.config.column_words:
            columns = [self.entity_words[word] for word in features if word in self.entity_words]
            features += (MARK + self.slots[column] for column in columns)
        return self.vocabularies.response.bag(features)

    def holes(self, template: Template) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Each free hole's slot, and what may tell it from other holes of that slot."""
        earlier: list[int] = []
        for part, hole in zip(template.parts, template.holes, strict=False):
            if not hole.of_item:
                slot, nth = self.slots[hole.slot], earlier.count(hole.slot)
                before = "".join(split(part)[-1:])
                yield hole.slot, (f"hole {slot}", f"hole {slot} {nth}", f"hole after {before}")
                earlier.append(hole.slot)

    def category(self, column: int, key: int) -> int:
        value = phrase(self.domain.values.spellings[key])
        return self.vocabularies.grounding.id(f"{self.slots[column]}={value}")

    def categories_seen(self, column: int) -> list[int]:
        ids = self.vocabularies.grounding.ids
        return [id for feature, id in ids.items() if feature.startswith(f"{self.slots[column]}=")]

    def _person(self, *profile: tuple[str, str]) -> Person:
        values, columns = self.domain.values, range(len(self.domain.kb.columns))
        given = self.profile(dict(profile))
        keys = list(map(values.keys, given))
        by_column = pack(values.key_among(own, column) for own in keys for column in columns)
        return Person(given, tuple(self.profile_ids(given)), list(chain(*keys)), by_column)

    def _user(self, text: str, values: Sequence[tuple[Mention, tuple[int, ...]]]) -> Utterance:
        """`values` has each mention in the text, with its slots."""
        bag, near = self.vocabularies.utterance.bag, self.vocabularies.grounding.id
        if not self.domain.grounded:
            words = bag([f"{MARK}user", *(WORD + word for word in self._split(text))])
            return Utterance(words, words)

        said = self._split(text)
        pattern: list[str] = []
        details: list[str] = []
        marks, places = [f"{MARK}user"], []
        done = 0
        for mention, slots in values:
            pattern += said[done : mention.first]
            places.append(len(pattern))
            pattern.append(f"{{{self.slots[slots[0]]}}}")
            marks += (f"{MARK}says {self.slots[slot]}" for slot in slots)
            if slots[0] not in self.domain.anchors:
                details += (VALUE_WORD + word for word in said[mention.first : mention.stop])
            done = mention.stop
        pattern += said[done:]
        gist = bag([*marks, *(WORD + word for word in pattern)])
        details += (f"{PAIR}{first} {second}" for first, second in pairwise(pattern))
        details += (
            STEM + w[:_STEM_LENGTH] for w in pattern if len(w) > _STEM_LENGTH and w.isalpha()
        )
        edged = ["", "", *pattern, ""]
        surroundings = tuple(
            (near(f"-2 {edged[at]}"), near(f"-1 {edged[at + 1]}"), near(f"+1 {edged[at + 3]}"))
            for at in places
        )
        return Utterance(gist + bag(details), gist, surroundings)

    def _system(self, template: Template) -> Utterance:
        # A word that only the system has said would be noise in a user's utterance.
        kind = SYSTEM_WORD if self.domain.grounded else WORD
        features = [f"{MARK}system", *(kind + word for word in self._pattern(template))]
        words = self.vocabularies.utterance.bag(features)
        return Utterance(words, words)

    def _marks(self, *marks: str) -> bytes:
        return self.vocabularies.utterance.bag(MARK + mark for mark in marks)

    def _history(self, when: str, template: int) -> bytes:
        return self.vocabularies.utterance.bag([f"{HISTORY}{when} {template}"])

    def _pattern(self, template: Template) -> list[str]:
        words = self._split(template.parts[0])
        for hole, part in zip(template.holes, template.parts[1:], strict=True):
            words.append(f"{{{'item.' * hole.of_item}{self.slots[hole.slot]}}}")
            words += self._split(part)
        return words

    def _split(self, text: str) -> list[str]:
        return split(text) if self.domain.grounded else _UNGROUNDED_WORD.findall(text.casefold())
