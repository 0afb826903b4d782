"""Personalized bAbI's task 5, for a simulated user, who takes their words from its dialogs.

The corpus marks no intents, but its dialogs all have one shape, which tells what each turn is.
"""

import random
from collections import defaultdict
from itertools import pairwise

from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog, Profile, is_look_up
from parlai_pmem.simulation.world import (
    BOOKED,
    CONTACT,
    OFFER,
    OTHER_CHANGES,
    Item,
    Meaning,
    World,
)

_SLOTS = ("cuisine", "location", "number", "price")  # in the order of a look-up's arguments
_CONTACTS = ("phone", "social_media")
_ENTITIES = ("name", *_CONTACTS, "address", "parking", "public_transport")
# What the generator of Joshi, Mi and Faltings (2017) adds to a restaurant's rating.
_FOR_DIET, _FOR_FAVOURITE = 8, 2.5
_OTHER = "other"


class BabiWorld(World):
    filters = _SLOTS
    unseen = ("number",)

    def __init__(self, corpus: Corpus) -> None:
        self.dialogs = corpus.dialogs("test")
        self.items = [dict(zip(corpus.kb.columns, row, strict=True)) for row in corpus.kb.rows]
        self._entities = {item[key]: (item, key) for item in self.items for key in _ENTITIES}
        look_ups = [text.split()[1:] for text in corpus.responses("test") if is_look_up(text)]
        self.choices = {
            slot: sorted({each[at] for each in look_ups}) for at, slot in enumerate(_SLOTS)
        }
        self._slot_of = {value: slot for slot, values in self.choices.items() for value in values}
        self.phrases: dict[str, list[str]] = defaultdict(list)
        self._intents: dict[str, str] = {}
        self._tones: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for dialog in self.dialogs:
            self._learn(dialog)

    def profile(self, rng: random.Random) -> Profile:
        return rng.choice(self.dialogs).profile

    def request(self, rng: random.Random) -> str:
        return rng.choice(self.phrases["request"])

    def meaning(self, reply: str, profile: Profile) -> Meaning:
        if is_look_up(reply):
            return Meaning(values=dict(zip(_SLOTS, reply.split()[1:], strict=False)))
        sentence, item, column = self._take_apart(reply)
        intent = OFFER if column == "name" else CONTACT if item else self._intents.get(sentence, "")
        return Meaning(intent, item, _tone(profile) in self._tones[sentence], column)

    def appeal(self, item: Item, profile: Profile) -> float:
        return (
            int(item["rating"])
            + _FOR_DIET * (item["type"] == profile["diet"])
            + _FOR_FAVOURITE * (item["speciality"] == profile["favourite"])
        )

    def contact_column(self, profile: Profile) -> str:
        return "social_media" if profile["age"] == "young" else "phone"

    def _take_apart(self, reply: str) -> tuple[str, Item | None, str]:
        words = reply.split()
        entities = [self._entities[word] for word in words if word in self._entities]
        sentence = " ".join(word for word in words if word not in self._entities)
        item, column = entities[0] if entities else (None, "")
        return sentence, item, column

    def _learn(self, dialog: Dialog) -> None:
        turns = dialog.turns
        parts = [self._take_apart(turn.text) for turn in turns]
        for turn, (sentence, _, _) in zip(turns, parts, strict=True):
            if turn.speaker == SYSTEM:
                self._tones[sentence].add(_tone(dialog.profile))
                self._intents.setdefault(sentence, _OTHER)
        offers = [at for at, (_, _, column) in enumerate(parts) if column == "name"]
        first_look_up = next(at for at, turn in enumerate(turns) if is_look_up(turn.text))
        users = [at for at, turn in enumerate(turns) if turn.speaker == USER]
        self.phrases["hello"].append(turns[0].text)
        for earlier, at in pairwise(users):
            words = turns[at].text.split()
            slots = [self._slot_of[word] for word in words if word in self._slot_of]
            if not earlier:
                intent = "request"
            elif at < first_look_up:
                intent = self._intents[parts[at - 1][0]] = slots[0]
            elif slots:
                intent, self._intents[parts[at + 1][0]] = f"change {slots[0]}", OTHER_CHANGES
            elif at < offers[0]:
                intent = "no change"
            elif at < offers[-1]:
                intent = "refuse"
            elif at == offers[-1] + 1:
                intent, self._intents[parts[at + 1][0]] = "accept", BOOKED
            elif at == users[-2] and not parts[at + 1][1]:
                intent = "bye"  # the thanks; the last turn answers "anything else?"
            else:
                intent = "ask contact" if parts[at + 1][2] in _CONTACTS else _OTHER
            pattern = (f"{{{self._slot_of[w]}}}" if w in self._slot_of else w for w in words)
            self.phrases[intent].append(" ".join(pattern))


def _tone(profile: Profile) -> tuple[str, str]:
    return profile["gender"], profile["age"]
