"""What a made-up user says: the builder's examples, with values and a few English frames."""

import random
import re
import string
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from parlai_pmem.dialogs.events import Span, UserTurn
from parlai_pmem.replies.declarations import Argument
from parlai_pmem.text.tokens import in_words
from parlai_pmem.values.dates import Calendar
from parlai_pmem.values.quantities import DATE, NUMBER, TEXT, TIME, find_quantities
from parlai_pmem.values.samples import sample_spellings
from parlai_pmem.values.slots import Slot

_LABEL = re.compile(r"\{\s*([^{}]+?)\s*\}")
_ANSWERS = (
    "@|@|@|@.|@, please|@ please|It's @|Make it @|I'd like @|Let's say @|@ would be great|"
    "@, I think|@ works for me|Um, @|It will be @|We'd prefer @|How about @?|Can we do @?"
).split("|")
_ASIDES = {
    DATE: ("on @", "for @", "@", "on @"),
    TIME: ("at @", "around @", "for @"),
    NUMBER: ("for @ #", "@ #", "for @", "# @"),
    TEXT: ("# @", "the # is @", "with # @"),
}
_CORRECTIONS = (
    "No, @|No, make it @|Actually, @|Sorry, I meant @|Can you change it to @?|Wait, @ instead|"
    "No, I need it @|Yes, but @|Let's do @ instead|That's wrong, it should be @"
).split("|")
_OPENINGS = ("", "", "", "", "Hi, ", "Hello! ", "Hi there. ", "Good evening, ", "OK, ", "Please, ")
_SYLLABLES = [c + v for c in "b ch d f g h j k l m n p r s sh t v w z".split() for v in "aeiou"]
_WAKING_HOURS = (9, 21)  # so that "half past six" is in the evening
_LIKELY_NUMBERS = "1 2 3 4 5 6 7 8 one two three four five six".split()


class Value(NamedTuple):
    said: str
    meant: str


class Mouth:
    def __init__(self, rng: random.Random, today: date, examples: Iterable[str]) -> None:
        self.rng, self.today, self.examples = rng, today, list(examples)

    def value(self, argument: Argument) -> Value:
        rng = self.rng
        if argument.values:
            said = rng.choice(argument.values)
            said = self._typed_freely(said) if argument.is_open else said
        else:
            is_likely = argument.kind == NUMBER and rng.random() < 0.7
            said = rng.choice(_LIKELY_NUMBERS if is_likely else sample_spellings(argument.kind))
        read = find_quantities(said, self.today, Calendar())
        slot = Slot(argument.kind, hours=_WAKING_HOURS)
        meant = next((slot.read(each) or said for each in read if each.kind == argument.kind), said)
        return Value(said.lower() if rng.random() < 0.3 and not argument.is_open else said, meant)

    def request(self, example: str, extra: Sequence[Argument]) -> str:
        text = example.rstrip(".?!") if extra else example
        return self.rng.choice(_OPENINGS) + text + self._asides(extra)

    def answer(self, asked: Argument, extra: Sequence[Argument]) -> str:
        own = self._aside(asked) if self.rng.random() < 0.3 else f"{{{asked.name}}}"
        frame = "@" if extra else self.rng.choice(_ANSWERS)
        return frame.replace("@", own) + self._asides(extra)

    def correction(self, changed: Argument) -> str:
        is_bare = changed.kind != NUMBER and self.rng.random() < 0.6
        own = f"{{{changed.name}}}" if is_bare else self._aside(changed)
        return self.rng.choice(_CORRECTIONS).replace("@", own)

    def _asides(self, arguments: Sequence[Argument]) -> str:
        return "".join(self.rng.choice((" ", ", ", " and ")) + self._aside(a) for a in arguments)

    def _aside(self, argument: Argument) -> str:
        """As one of the builder's examples gives it, or in a frame for its kind."""
        label = f"{{{argument.name}}}"
        around = re.compile(rf"(?:\w+ )?{re.escape(label)}(?: (?!and\b)\w{{4,}})?")
        own = [match[0] for each in self.examples for match in around.finditer(each)]
        if own and self.rng.random() < 0.7:
            return self.rng.choice(own)
        frame = self.rng.choice(_ASIDES[argument.kind])
        return frame.replace("#", in_words(argument.name)).replace("@", label)

    def _typed_freely(self, example: str) -> str:
        """People also give a first name alone, a code's digits alone, or no capitals."""
        text, chance = (
            self.varied(example) if self.rng.random() < 0.9 else example,
            self.rng.random(),
        )
        parts = re.findall(r"\d{3,}", text) or text.split()
        text = parts[0] if chance < 0.2 else text
        return text.lower() if self.rng.random() < 0.3 else text

    def varied(self, example: str) -> str:
        """Another text of its shape, so that it is learnt from its place and not by heart."""
        rng = self.rng

        def like(match: re.Match[str]) -> str:
            if (word := match[0]).isdigit():
                return str(rng.randrange(10 ** (len(word) - 1), 10 ** len(word)))
            if word.isupper():
                return "".join(rng.choices(string.ascii_uppercase, k=len(word)))
            made = "".join(rng.choices(_SYLLABLES, k=rng.randint(1, 3))) + rng.choice(" nrls")
            return made.strip().capitalize() if word[0].isupper() else made.strip()

        return re.sub(r"\d+|[^\W\d_]+", like, example)


def filled(wording: str, values: Mapping[str, Value]) -> UserTurn:
    text, spans = "", []
    for at, piece in enumerate(_LABEL.split(wording)):
        if at % 2:
            spans.append(Span(piece, len(text), len(text) + len(values[piece].said)))
        text += values[piece].said if at % 2 else piece
    return UserTurn(text, tuple(spans))
