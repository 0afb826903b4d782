"""The demo's tours, for a simulated user. Its words are those that generate the demo's dialogs."""

import random
import re
from datetime import datetime

from parlai_pmem.demo import dialogs as demo
from parlai_pmem.demo.phrases import SYSTEM_PHRASES, USER_PHRASES
from parlai_pmem.dialogs.events import Call, Profile
from parlai_pmem.replies.styles import styled
from parlai_pmem.simulation.world import BOOKED, CONTACT, Goal, Item, Meaning, World

_CONTACTS = ("phone", "website")


class DemoWorld(World):
    filters = ("city", "theme")
    now = datetime(2027, 3, 1)
    booking_tool = "book"

    def __init__(self) -> None:
        kb = demo.demo_corpus().kb
        self.items = [dict(zip(kb.columns, row, strict=True)) for row in kb.rows]
        self.choices = {
            "city": demo.CITIES,
            **demo.SLOTS,
            "day": demo.SLOTS["day"][1:],
        }  # not today
        self.phrases = USER_PHRASES
        self._by_entity = {item[key]: item for item in self.items for key in ("name", *_CONTACTS)}
        self._patterns = [
            (re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+)", re.escape(pattern))), intent, tone)
            for intent, patterns in SYSTEM_PHRASES.items()
            for tone, pattern in enumerate(patterns)
        ]

    def profile(self, rng: random.Random) -> Profile:
        return {name: rng.choice(values) for name, values in demo.PROFILE.items()}

    def request(self, rng: random.Random) -> str:
        slots = rng.sample(list(self.choices), rng.randint(0, len(self.choices)))
        return demo.request_pattern(rng, slots)

    def meaning(self, reply: str, profile: Profile) -> Meaning:
        for pattern, intent, tone in self._patterns:
            if match := pattern.fullmatch(reply):
                said = match.groupdict()
                item = next(filter(None, map(self._by_entity.get, said.values())), None)
                fits = tone == demo.tone(profile)
                if intent in _CONTACTS:
                    return Meaning(CONTACT, item, fits, intent)
                stated = {**(item or {}), **said}
                values = {slot: stated[slot] for slot in self.choices if slot in stated}
                return Meaning(intent, item, fits, values=values)
        return Meaning()

    def booking(self, call: Call) -> Meaning:
        tour, day, people = (str(call.arguments.get(key)) for key in ("tour", "day", "people"))
        values = {"day": styled(day, "long"), "people": people}
        return Meaning(BOOKED, self._by_entity.get(tour), values=values)

    def as_stated(self, goal: Goal) -> Goal:
        return demo.as_stated(goal, self.now.date())

    def appeal(self, item: Item, profile: Profile) -> float | None:
        return demo.appeal(item, profile)

    def contact_column(self, profile: Profile) -> str:
        return demo.contact_column(profile)
