"""Turns texts and profiles into ids. Each distinct text is worked on once."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import NamedTuple, Self

from parlai_pmem.caching import CACHED_LIVE_TEXTS, CACHED_TEXTS
from parlai_pmem.dialogs.events import Profile
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.ranking.inputs.vocabulary import Vocabulary, pack
from parlai_pmem.ranking.meaning.interpreter import Interpreter, InterpretingReader
from parlai_pmem.replies.templates import ITEM, STATED, Template
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.replay import reader_for
from parlai_pmem.values.lexicon import Lexicon
from parlai_pmem.values.spelling import Speller

# A feature's first character tells its kind.
WORD, STEM, PAIR, VALUE_WORD, SYSTEM_WORD, MARK, HISTORY = "wtpvsmh"
_STEM_LENGTH = 4  # "thanks" and "thank you" have this much in common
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


class Value(NamedTuple):
    """Where one stands among an utterance's words."""

    first: int
    stop: int
    slots: tuple[int, ...]
    is_ruled_out: bool = False


class Featurizer:
    reads_state = True  # its queries have marks of the state, and the values that were stated

    def __init__(
        self,
        config: RankerConfig,
        domain: Domain,
        vocabularies: Vocabularies,
        attributes: Sequence[str],
        interpreter: Interpreter | None = None,
    ) -> None:
        self.config, self.interpreter = config, interpreter
        self.domain = domain
        self.vocabularies = vocabularies
        self.attributes = attributes
        self.slots = [name_key(slot) for slot in domain.gazetteer.slots]
        self.split = domain.gazetteer.split
        # The vocabulary tells a typo from a word, so there is no speller until it is complete.
        open_slots = [number for number, slot in domain.user_slots.items() if slot.is_open]
        self.lexicon = self._lexicon()
        is_complete = not vocabularies.utterance.growing
        is_real = [interpreter.encoder.knows] if interpreter else []
        speller = (
            Speller(domain.gazetteer, self.lexicon, open_slots, *is_real) if is_complete else None
        )
        self.reader = reader_for(domain, speller)
        if interpreter:
            self.reader = InterpretingReader(domain, speller, interpreter)
        self.user = lru_cache(CACHED_TEXTS)(self.utterance)
        self.system = lru_cache(CACHED_TEXTS)(self._system)
        self.marks = lru_cache(CACHED_TEXTS)(self._marks)
        self.person = lru_cache(CACHED_LIVE_TEXTS)(self._person)
        self.history = lru_cache(CACHED_TEXTS)(self._history)

    @classmethod
    def growing(
        cls,
        config: RankerConfig,
        domain: Domain,
        attributes: Sequence[str] = (),
        interpreter: Interpreter | None = None,
    ) -> Self:
        """With vocabularies that take any feature."""
        vocabularies = Vocabularies(*(Vocabulary(growing=True) for _ in Vocabularies._fields))
        return cls(config, domain, vocabularies, attributes, interpreter)

    def over(self, domain: Domain) -> Self:
        return type(self)(self.config, domain, self.vocabularies, self.attributes, self.interpreter)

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
        return [b"", *(self.plain(value) for value in values)]

    def plain(self, text: str) -> bytes:
        """A text without values, as if the user had said it."""
        return self.user(text, tuple(self.split(text)), ()).words

    def facts(self, row: Sequence[str]) -> list[bytes]:
        """What a returned item adds to the memory. Ours are scored by their cells instead."""
        return []

    def response(self, template: Template) -> bytes:
        number = self.domain.number(template)
        if self.is_sole_answer(number):  # from a few examples, the network would choose worse
            return self.vocabularies.response.bag([f"{MARK}answer"])
        features = [WORD + word for word in self._pattern(template)]
        # The number tells apart the templates that have the same words.
        return self.vocabularies.response.bag([*features, f"{MARK}{number}", *self._acts(number)])

    def is_sole_answer(self, number: int) -> bool:
        """The exemplars choose among such templates. The network tells only when one is due."""
        reply = self.interpreter and self.domain.reply_of(number)
        return bool(self.interpreter and reply and reply.name in self.interpreter.exemplars.sole)

    @cached_property
    def only_answers(self) -> bool:
        """The exemplars make every choice, so the network has nothing to learn or to recall."""
        return all(map(self.is_sole_answer, range(len(self.domain.templates))))

    def placeholders(self, template: Template) -> Iterator[tuple[int, tuple[str, ...]]]:
        """The slot of each stated value, and what may tell it from the others of that slot."""
        earlier: list[str] = []
        for part, (source, name, _, _) in zip(template.parts, template.placeholders, strict=False):
            if source == STATED:
                slot, nth, before = (
                    name_key(name),
                    earlier.count(name),
                    "".join(self.split(part)[-1:]),
                )
                features = f"hole {slot}", f"hole {slot} {nth}", f"hole after {before}"
                yield self.domain.slot_numbers[name], features
                earlier.append(name)

    def category(self, column: int, cell: str) -> int:
        return self.vocabularies.grounding.id(
            f"{self.slots[column]}={self.domain.gazetteer.phrase(cell)}"
        )

    def categories_seen(self, column: int) -> dict[str, int]:
        ids, prefix = self.vocabularies.grounding.ids, f"{self.slots[column]}="
        return {f.removeprefix(prefix): id for f, id in ids.items() if f.startswith(prefix)}

    def _person(self, *profile: tuple[str, str]) -> Person:
        values, columns = self.domain.gazetteer, range(len(self.domain.kb.columns))
        given = self.profile(dict(profile))
        keys = list(map(values.keys, given))
        by_column = pack(values.key_among(own, column) for own in keys for column in columns)
        return Person(given, tuple(self.profile_ids(given)), list(chain(*keys)), by_column)

    def utterance(self, text: str, said: Sequence[str], values: Sequence[Value]) -> Utterance:
        """A user's turn, with each value as its slot. `user` is the same, with a cache."""
        bag, near = self.vocabularies.utterance.bag, self.vocabularies.grounding.id
        pattern: list[str] = []
        details: list[str] = []
        marks, places = [f"{MARK}user"], []
        done = 0
        for first, stop, slots, is_ruled_out in values:
            pattern += said[done:first]
            places.append(len(pattern))
            pattern.append(f"{{{self.slots[slots[0]]}}}")
            marks += (
                f"{MARK}{'refuses' if is_ruled_out else 'says'} {self.slots[s]}" for s in slots
            )
            if slots[0] not in self.domain.anchors:
                details += (VALUE_WORD + word for word in said[first:stop])
            done = stop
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
        features = [f"{MARK}system", *(SYSTEM_WORD + word for word in self._pattern(template))]
        words = self.vocabularies.utterance.bag(
            [*features, *self._acts(self.domain.number(template))]
        )
        return Utterance(words, words)

    def _marks(self, *marks: str) -> bytes:
        return self.vocabularies.utterance.bag(MARK + mark for mark in marks)

    def _history(self, when: str, template: int) -> bytes:
        return self.vocabularies.utterance.bag([f"{HISTORY}{when} {template}"])

    def _pattern(self, template: Template) -> list[str]:
        words = [f"{template.tool}()"] if template.tool else self.split(template.parts[0])
        for (source, name, _, _), part in zip(
            template.placeholders, template.parts[1:], strict=True
        ):
            words.append(f"{{{'item.' * (source == ITEM)}{name_key(name) or source}}}")
            words += self.split(part)
        return words

    def _acts(self, number: int) -> list[str]:
        """So that replies of one act learn from each other."""
        reply = self.domain.reply_of(number)
        acts = reply.acts.items() if reply else ()
        return [f"{MARK}{act}({slot})" for act, slots in acts for slot in ("", *slots)]

    def _lexicon(self) -> Lexicon:
        def of_kind(kind: str) -> list[str]:
            features = self.vocabularies.utterance.ids
            return [feature[1:] for feature in features if feature[0] == kind]

        placeholders = [f"{{{slot}}}" for slot in self.slots]
        words = set(of_kind(WORD)).difference(placeholders)
        return Lexicon(
            frozenset(word for each in words for word in self.domain.gazetteer.split(each)),
            frozenset(tuple(_PAIRED.findall(pair)) for pair in of_kind(PAIR)),
            frozenset(of_kind(SYSTEM_WORD)),
            placeholders,
        )
