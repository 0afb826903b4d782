"""The demo domain: an assistant that books guided tours, generated from a seed.

A profile's `age` sets the tone and what "contact details" means, its `budget` orders the
recommendations, and its `mobility` can rule out tours with stairs. The last cities' tours occur
only in the validation and test splits.
"""

import random
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import cache
from string import Formatter
from typing import Any

from parlai_pmem.demo import tools
from parlai_pmem.demo.phrases import SYSTEM_PHRASES, USER_PHRASES
from parlai_pmem.dialogs.corpus import Corpus, Split
from parlai_pmem.dialogs.events import (
    LOOK_UP,
    Call,
    Dialog,
    Profile,
    Result,
    Say,
    Span,
    Turn,
    UserTurn,
)
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.replies.styles import styled

Tour = dict[str, str]

SIZES = {"train": 1000, "valid": 350, "test": 200}
PROFILE = {
    "age": ("young", "adult", "senior"),
    "budget": ("tight", "generous"),
    "mobility": ("walking", "wheelchair"),
}
CITIES = (
    "Lisbon", "San José", "Cape Town", "Kraków", "New Orleans", "Kyoto", "Buenos Aires", "Oslo",
    "Ho Chi Minh City", "Reykjavík",
)  # fmt: skip
HELD_OUT_CITIES: dict[Split, int] = {"train": 2, "valid": 1, "test": 0}
SLOTS = {
    "theme": ("history", "street art", "wildlife", "live music", "architecture"),
    "day": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    "people": ("two", "three", "four", "five", "six", "seven", "eight", "twelve"),
}
_COUNTS = dict(zip(SLOTS["people"], (2, 3, 4, 5, 6, 7, 8, 12), strict=True))
_FIRST_DAY = datetime(2027, 1, 1)

_NAME_PARTS = (
    ("Amber", "Copper", "Hidden", "Lazy", "Midnight", "Old", "Painted", "Secret", "Velvet", "Wild"),
    ("Alley", "Bridge", "Garden", "Harbour", "Lantern", "River", "Rooftop", "Tram"),
    ("Circuit", "Ramble", "Trail", "Wander"),
)
_MEETING_POINTS = ("Central Station", "Clock Tower", "Ferry Pier", "North Gate", "Town Hall")


@cache
def demo_corpus(seed: int = 0) -> Corpus:
    tours = _make_tours(random.Random(seed))

    def generate(split: Split) -> list[Dialog]:
        rng = random.Random(f"{seed} {split}")
        cities = CITIES[: len(CITIES) - HELD_OUT_CITIES[split]]
        return [_Visit(rng, tours, cities).play(f"{split}-{n}") for n in range(SIZES[split])]

    kb = KnowledgeBase(list(tours[0]), [list(tour.values()) for tour in tours])
    return Corpus(generate, kb, shipped_tools="demo")


def tone(profile: Profile) -> int:
    """Which of the system's two phrases suits the profile."""
    return int(profile["age"] != "young")


def appeal(tour: Mapping[str, str], profile: Profile) -> float | None:
    """Tours are offered from the highest down. None if the profile rules this one out."""
    if profile["mobility"] == "wheelchair" and tour["stairs"] != "none":
        return None
    return -float(tour["price"]) if profile["budget"] == "tight" else float(tour["rating"])


def contact_column(profile: Profile) -> str:
    return "phone" if profile["age"] == "senior" else "website"


def date_of(weekday: str, today: date) -> date:
    """The next such day."""
    return today + timedelta((SLOTS["day"].index(weekday) - today.weekday() - 1) % 7 + 1)


def as_stated(goal: Mapping[str, str], today: date) -> dict[str, str]:
    """A user's goal as the assistant words it."""
    day = styled(date_of(goal["day"], today).isoformat(), "long")
    return {**goal, "day": day, "people": str(_COUNTS[goal["people"]])}


def request_pattern(rng: random.Random, slots: Sequence[str]) -> str:
    intents = ["want", *(f"with {slot}" for slot in slots)]
    request = " ".join(rng.choice(USER_PHRASES[intent]) for intent in intents)
    return request + ("?" if request.startswith("Can") else ".")


def _make_tours(rng: random.Random) -> list[Tour]:
    first, second, third = _NAME_PARTS
    names = [f"{a} {b} {c}" for a in first for b in second for c in third]
    rng.shuffle(names)
    tours: list[Tour] = []
    for city in CITIES:
        for theme in SLOTS["theme"]:
            prices, ratings = rng.sample(range(12, 90), 6), rng.sample(range(30, 50), 6)
            for number, (price, rating) in enumerate(zip(prices, ratings, strict=True)):
                name = names.pop()
                tour = {
                    "name": name,
                    "city": city,
                    "theme": theme,
                    "price": str(price),
                    "rating": f"{rating / 10}",
                    "hours": str(rng.randint(2, 6)),
                    "stairs": "many" if number and rng.random() < 0.45 else "none",
                    "meeting_point": rng.choice(_MEETING_POINTS),
                    "phone": f"+44 20 7946 {len(tours):04}",
                    "website": name.lower().replace(" ", "-") + ".example",
                }
                tours.append(tour)
    rng.shuffle(tours)
    return tours


class _Visit:
    """One user's conversation with the assistant."""

    def __init__(self, rng: random.Random, tours: list[Tour], cities: tuple[str, ...]) -> None:
        self.rng, self.tours = rng, tours
        self.now = _FIRST_DAY + timedelta(rng.randrange(365))
        self.today = self.now.date()
        days = [day for day in SLOTS["day"] if day != f"{self.today:%A}"]  # or which is meant?
        self.choices = {"city": cities, **SLOTS, "day": days}
        self.profile = {name: rng.choice(values) for name, values in PROFILE.items()}
        self.goal = {slot: rng.choice(values) for slot, values in self.choices.items()}
        self.limit = 0  # on the price
        self.turns: list[Turn] = []

    def play(self, dialog_id: str) -> Dialog:
        self._state_goal()
        while not (tour := self._choose()):
            pass
        booking = self._book(tour)
        questions = {
            "contact": contact_column(self.profile),
            "meeting": "meeting",
            "hours": "hours",
        }
        for question in self.rng.sample(list(questions), self.rng.randint(0, 3)):
            self._user(f"ask {question}")
            self._system(questions[question], tour, inform=(questions[question],))
        if self.rng.random() < 0.3:
            self._cancel(booking)
        self._user("bye")
        self._system("bye", goodbye=())
        place = f"demo {dialog_id}"
        return Dialog(tuple(self.turns), self.profile, id=dialog_id, place=place, now=self.now)

    def _state_goal(self) -> None:
        rng = self.rng
        greeting = rng.choice(("", "", rng.choice(USER_PHRASES["hello"]) + " "))
        if not greeting and rng.random() < 0.7:
            self._user("hello")
            self._system("hello", greet=())
        stated = rng.sample(list(self.goal), rng.randint(0, len(self.goal)))
        if rng.random() < 0.1:
            self.limit, stated = rng.randrange(40, 80, 5), [*stated, "limit"]
        self._say(greeting + request_pattern(rng, stated))
        for slot in self.goal:
            if slot not in stated:
                self._system(slot, request=(slot,))
                if f"not {slot}" in USER_PHRASES and rng.random() < 0.1:
                    self._user(f"not {slot}", other=self._other(slot))
                    self._system(slot, request=(slot,))
                self._user(slot)

    def _choose(self) -> Tour | None:
        """Looks up and offers tours until the user takes one, or changes the goal."""
        city, theme = self.goal["city"], self.goal["theme"]
        found = [tour for tour in self.tours if (tour["city"], tour["theme"]) == (city, theme)]
        self._system("search", wait=())
        names = tuple(tour["name"] for tour in found)
        self.turns.append(Say(f"{LOOK_UP} {city} {theme}", result=Result(names)))
        found = [tour for tour in found if appeal(tour, self.profile) is not None]
        for tour in sorted(found, key=lambda tour: -(appeal(tour, self.profile) or 0)):
            if self.limit and int(tour["price"]) >= self.limit:
                continue
            self._system("offer", tour, offer=("name", "price"))
            if self.rng.random() < 0.25:
                question = self.rng.choice(("price", "rating", "hours"))
                self._user(f"ask {question}")
                self._system(question, tour, inform=(question,))
            reaction = self.rng.choices(("accept", "refuse", "change"), (4, 5, 1))[0]
            if reaction == "change":
                self._change(self.rng.choice(("city", "theme")))
                return None
            if reaction == "refuse" and int(tour["price"]) >= 50 and self.rng.random() < 0.2:
                reaction, self.limit = "cheaper", int(tour["price"]) // 10 * 10
            self._user(reaction)
            if reaction == "accept" and self._confirm(tour):
                return tour
        self._system("none", request=("theme",), sorry=())
        self._change("theme" if self.rng.random() < 0.8 else "city")
        return None

    def _confirm(self, tour: Tour) -> bool:
        while True:
            self._system("confirm", tour, confirm=("name", "day", "people", "price"))
            reaction = self.rng.choices(("agree", "disagree", "day", "people"), (14, 2, 1, 2))[0]
            if reaction not in self.goal:
                self._user(reaction)
                return reaction == "agree"
            self._change(reaction)

    def _book(self, tour: Tour) -> Tour:
        arguments: dict[str, Any] = {
            "tour": tour["name"],
            "day": date_of(self.goal["day"], self.today).isoformat(),
            "people": _COUNTS[self.goal["people"]],
            "price": int(tour["price"]),
        }
        booking = tools.book(**arguments)
        self.turns.append(Call("book", arguments, Result(fields=booking)))
        self._system("book", booking, booked=("reference", "total"))
        return booking

    def _cancel(self, booking: Tour) -> None:
        self._user("cancel")
        self._system("confirm cancel", booking, confirm_cancel=("reference",))
        if self.rng.random() < 0.25:
            self._user("disagree")
            self._system("kept", kept=())
            return
        self._user("agree")
        arguments = {"reference": booking["reference"]}
        self.turns.append(Call("cancel", arguments, Result(fields=tools.cancel(**arguments))))
        self._system("cancelled", cancelled=())

    def _change(self, slot: str) -> None:
        self.goal[slot] = self._other(slot)
        self._user(f"change {slot}")

    def _other(self, slot: str) -> str:
        return self.rng.choice([value for value in self.choices[slot] if value != self.goal[slot]])

    def _user(self, intent: str, other: str = "") -> None:
        self._say(self.rng.choice(USER_PHRASES[intent]), other)

    def _say(self, pattern: str, other: str = "") -> None:
        text, spans = "", []
        for literal, slot, _, _ in Formatter().parse(pattern):
            text += literal
            if slot in self.goal:
                value = self._worded(slot)
                spans.append(Span(slot, len(text), len(text) + len(value)))
                text += value
            elif slot:
                text += other or str(self.limit)
        self.turns.append(UserTurn(text, tuple(spans)))

    def _worded(self, slot: str) -> str:
        value, chance = self.goal[slot], self.rng.random()
        if slot == "people" and chance < 0.4:
            return str(_COUNTS[value])
        if slot == "day" and chance < 0.7 and (date_of(value, self.today) - self.today).days == 1:
            return "tomorrow"
        if slot == "day" and chance < 0.2:
            style = self.rng.choice(("March 4", "4 March", "March 4th"))
            return styled(date_of(value, self.today).isoformat(), style)
        return value.lower() if chance > 0.85 else value

    def _system(self, intent: str, about: Tour | None = None, **acts: tuple[str, ...]) -> None:
        pattern = SYSTEM_PHRASES[intent][tone(self.profile)]
        text = pattern.format_map(as_stated(self.goal, self.today) | (about or {}))
        self.turns.append(Say(text, acts))
