"""The demo domain: an assistant that books guided tours, generated from a seed.

A profile's `age` sets the tone and what "contact details" means, its `budget` orders the
recommendations, and its `mobility` can rule out tours with stairs. The last cities' tours occur
only in the validation and test splits.
"""

import random
from collections.abc import Mapping, Sequence
from functools import cache
from string import Formatter

from parlai_pmem.dialogs.corpus import Corpus, Split
from parlai_pmem.dialogs.events import LOOK_UP, SYSTEM, USER, Dialog, Profile, Span, Turn
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase

Tour = dict[str, str]

SIZES = {"train": 1000, "valid": 200, "test": 200}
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
    "people": ("two", "three", "four", "five", "six", "seven", "eight"),
}

_NAME_PARTS = (
    ("Amber", "Copper", "Hidden", "Lazy", "Midnight", "Old", "Painted", "Secret", "Velvet", "Wild"),
    ("Alley", "Bridge", "Garden", "Harbour", "Lantern", "River", "Rooftop", "Tram"),
    ("Circuit", "Ramble", "Trail", "Wander"),
)
_MEETING_POINTS = ("Central Station", "Clock Tower", "Ferry Pier", "North Gate", "Town Hall")

USER_PHRASES = {
    "hello": ("Hi!", "Hello.", "Good morning!", "Hey there.", "hi"),
    "want": ("I'd like a tour", "Can you find me a tour", "I'm after a tour", "Book us something"),
    "with city": ("in {city}", "around {city}"),
    "with theme": ("about {theme}", "with some {theme}"),
    "with day": ("on {day}", "this {day}"),
    "with people": ("for {people}", "for {people} people"),
    "city": ("{city}", "{city}, please.", "We're staying in {city}."),
    "theme": ("{theme}", "I love {theme}.", "Something with {theme}, I think."),
    "day": ("{day}", "On {day}.", "{day} would be best."),
    "people": ("{people}", "There are {people} of us.", "Just {people}."),
    "change city": ("Actually, make it {city}.", "Sorry, I meant {city}."),
    "change theme": ("On second thought, I'd prefer {theme}.", "Could we do {theme} instead?"),
    "refuse": (
        "No, thanks.",
        "Anything else?",
        "Not that one.",
        "No, show me another.",
        "Don't book it.",
        "Do not book that.",
        "That does not sound good.",
        "I do not want it.",
        "Not good.",
        "It's too much.",
    ),
    "accept": (
        "Yes, please!",
        "Sounds good, book it.",
        "Perfect.",
        "We'll take that one.",
        "Yes, do book that.",
        "That does sound good.",
        "I want it.",
        "OK.",
    ),
    "ask contact": ("How can I contact them?", "Do you have their contact details?"),
    "ask meeting": ("Where do we meet?", "Where does it start?"),
    "ask hours": ("How long does it take?", "How long is it?"),
    "ask price": ("How much is it?", "What does it cost?"),
    "ask rating": ("Is it good?", "How is it rated?"),
    "bye": ("Thanks, bye!", "That's all, thank you.", "Thanks a lot."),
}

# What the system says to the young, and to everyone else.
SYSTEM_PHRASES = {
    "hello": ("Hey! What are you up for?", "Good day. How may I help you?"),
    "city": ("Which city?", "In which city would you like the tour?"),
    "theme": ("What are you into?", "Which subject interests you most?"),
    "day": ("What day works?", "On which day would you like to go?"),
    "people": ("How many of you?", "How many people will be joining?"),
    "search": ("On it!", "One moment, please, while I look."),
    "offer": (
        "How about {name}? It's ${price} a head.",
        "May I suggest {name}, rated {rating}, at ${price} per person?",
    ),
    "none": (
        "That's all I've got. Try another theme?",
        "I am afraid I have nothing more. Shall we try another subject?",
    ),
    "book": (
        "Done! {name}, {day}, {people} of you.",
        "I have booked {name} on {day} for {people} people.",
    ),
    "website": ("Find them at {website}.", "Their website is {website}."),
    "phone": ("Ring them on {phone}.", "You may telephone them on {phone}."),
    "meeting": ("Meet up at the {meeting_point}.", "The guide will wait at the {meeting_point}."),
    "hours": ("{name} takes {hours} hours.", "{name} lasts about {hours} hours."),
    "price": ("{name} is ${price} each.", "{name} costs ${price} per person."),
    "rating": ("{name} gets {rating} stars.", "Visitors give {name} {rating} stars."),
    "bye": ("Have fun!", "It was my pleasure. Enjoy your tour."),
}


@cache
def demo_corpus(seed: int = 0) -> Corpus:
    tours = _make_tours(random.Random(seed))

    def generate(split: Split) -> list[Dialog]:
        rng = random.Random(f"{seed} {split}")
        cities = CITIES[: len(CITIES) - HELD_OUT_CITIES[split]]
        return [_Visit(rng, tours, cities).play(f"{split}-{n}") for n in range(SIZES[split])]

    return Corpus(generate, KnowledgeBase(list(tours[0]), [list(t.values()) for t in tours]))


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
        self.choices = {"city": cities, **SLOTS}
        self.profile = {name: rng.choice(values) for name, values in PROFILE.items()}
        self.goal = {slot: rng.choice(values) for slot, values in self.choices.items()}
        self.turns: list[Turn] = []

    def play(self, dialog_id: str) -> Dialog:
        self._state_goal()
        while not (tour := self._choose()):
            pass
        self._system("book", tour, confirm=("name", "day", "people"))
        questions = {
            "contact": contact_column(self.profile),
            "meeting": "meeting",
            "hours": "hours",
        }
        for question in self.rng.sample(list(questions), self.rng.randint(0, 3)):
            self._user(self._phrase(f"ask {question}"))
            self._system(questions[question], tour, inform=(questions[question],))
        self._user(self._phrase("bye"))
        self._system("bye")
        return Dialog(tuple(self.turns), self.profile, id=dialog_id, place=f"demo {dialog_id}")

    def _state_goal(self) -> None:
        greeting = self.rng.choice(("", "", self._phrase("hello") + " "))
        if not greeting and self.rng.random() < 0.7:
            self._user(self._phrase("hello"))
            self._system("hello")
        stated = self.rng.sample(list(self.goal), self.rng.randint(0, len(self.goal)))
        self._user(greeting + request_pattern(self.rng, stated))
        for slot in self.goal:
            if slot not in stated:
                self._system(slot, request=(slot,))
                self._user(self._phrase(slot))

    def _choose(self) -> Tour | None:
        """Look up and offer tours until the user takes one, or changes the goal."""
        city, theme = self.goal["city"], self.goal["theme"]
        found = [tour for tour in self.tours if (tour["city"], tour["theme"]) == (city, theme)]
        self._system("search")
        names = tuple(tour["name"] for tour in found)
        self.turns.append(Turn(SYSTEM, f"{LOOK_UP} {city} {theme}", results=names))
        found = [tour for tour in found if appeal(tour, self.profile) is not None]
        for tour in sorted(found, key=lambda tour: -(appeal(tour, self.profile) or 0)):
            self._system("offer", tour, offer=("name", "price"))
            if self.rng.random() < 0.25:
                question = self.rng.choice(("price", "rating", "hours"))
                self._user(self._phrase(f"ask {question}"))
                self._system(question, tour, inform=(question,))
            reaction = self.rng.choices(("accept", "refuse", "change"), (4, 5, 1))[0]
            if reaction == "change":
                self._change(self.rng.choice(("city", "theme")))
                return None
            self._user(self._phrase(reaction))
            if reaction == "accept":
                return tour
        self._system("none", request=("theme",))
        self._change("theme")
        return None

    def _change(self, slot: str) -> None:
        self.goal[slot] = self.rng.choice([v for v in self.choices[slot] if v != self.goal[slot]])
        self._user(self._phrase(f"change {slot}"))

    def _phrase(self, intent: str) -> str:
        return self.rng.choice(USER_PHRASES[intent])

    def _user(self, pattern: str) -> None:
        text, spans = "", []
        for literal, slot, _, _ in Formatter().parse(pattern):
            text += literal
            if slot:
                value = self.goal[slot].lower() if self.rng.random() < 0.15 else self.goal[slot]
                spans.append(Span(slot, len(text), len(text) + len(value)))
                text += value
        self.turns.append(Turn(USER, text, tuple(spans)))

    def _system(self, intent: str, tour: Tour | None = None, **acts: tuple[str, ...]) -> None:
        pattern = SYSTEM_PHRASES[intent][tone(self.profile)]
        self.turns.append(Turn(SYSTEM, pattern.format_map(self.goal | (tour or {})), acts=acts))
