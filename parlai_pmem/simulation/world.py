"""What a simulated user knows of a domain: how to say things, and what the system's words mean."""

import random
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from parlai_pmem.dialogs.events import Call, Profile

Goal = dict[str, str]
Item = Mapping[str, str]

# What a reply can mean, beside a question for the slot of that name.
OFFER, CONFIRM, BOOKED = "offer", "confirm", "book"
CONTACT, NO_MORE, OTHER_CHANGES = "contact", "none", "changes"
DECLINED = "declined"


class Meaning(NamedTuple):
    intent: str = ""
    item: Item | None = None
    fits_tone: bool = False
    column: str = ""  # that a contact is from
    values: Mapping[str, str] = {}  # of the goal's slots, as a look-up or a booking has them


class World(ABC):
    now: datetime | None = None
    items: Sequence[Item]
    choices: Mapping[str, Sequence[str]]  # the values of each of a goal's slots
    filters: Sequence[str]  # the slots in which an item must match the goal
    unseen: Sequence[str] = ()  # those of them that an offer doesn't show
    # The user's patterns for "hello", "refuse", "accept", "agree", "disagree", "ask contact",
    # "no change", "bye", and each slot's "SLOT" and "change SLOT".
    phrases: Mapping[str, Sequence[str]]
    booking_tool = ""  # without one, nothing is confirmed, and a reply that says so is the booking

    @abstractmethod
    def profile(self, rng: random.Random) -> Profile: ...

    @abstractmethod
    def request(self, rng: random.Random) -> str:
        """A pattern for the first request, with some of the goal's slots."""

    @abstractmethod
    def meaning(self, reply: str, profile: Profile) -> Meaning: ...

    @abstractmethod
    def appeal(self, item: Item, profile: Profile) -> float | None:
        """The best is to be offered first. None if the profile rules the item out."""

    @abstractmethod
    def contact_column(self, profile: Profile) -> str: ...

    def booking(self, call: Call) -> Meaning:
        """The item and the values in a call of `booking_tool`."""
        raise NotImplementedError

    def as_stated(self, goal: Goal) -> Goal:
        """In the system's words."""
        return goal

    def suitable(self, goal: Goal, profile: Profile) -> list[Item]:
        return [
            item
            for item in self.items
            if all(item[slot] == goal[slot] for slot in self.filters)
            and self.appeal(item, profile) is not None
        ]
