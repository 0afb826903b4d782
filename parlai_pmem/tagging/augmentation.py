"""Varies the training dialogs, so that a small corpus teaches where values stand, not which."""

import random
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

from parlai_pmem.dialogs.dialog import USER, Span, Turn

# Chances, chosen on the public corpora's validation splits.
INVENT_VALUE = 0.15
LENGTHEN_VALUE = 0.25
INVENT_OTHER_WORD = 0.08  # or else any unknown word would look like a value
LOWER_CASE, UPPER_CASE = 0.1, 0.02
HIDE_SYSTEM_TEXT, HIDE_ACTS = 0.3, 0.05  # a live caller may leave out either

OPEN_SLOT = 20  # a slot with this many values has more that training never shows
KIN_OVERLAP = 0.2  # slots that share this much of their values (from, to) lend each other the rest
MANY_VALUES = 1000  # from here on, one more value isn't worth listing the substitutes anew

Swaps = Mapping[tuple[str, str], str]  # by (slot, value)

_WORD = re.compile(r"[^\W\d_]{2,}")


class Augmenter:
    """Gathers values from the dialogs as they pass, so that no model file has to hold them."""

    def __init__(self) -> None:
        self._values: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._values_with_word: Counter[tuple[str, str]] = Counter()  # by (slot, word)
        self._substitutes: dict[str, list[str]] = {}
        self._letters: list[str] = []
        self._ordinary_words: deque[str] = deque(maxlen=2000)  # the latest, outside spans

    def vary(self, turns: Sequence[Turn], swap_chance: float) -> list[Turn]:
        values = {
            turn.text[span.start : span.end]: span.slot
            for turn in turns
            if turn.speaker == USER
            for span in turn.spans
        }
        self._gather(values)
        # A value changes alike throughout its dialog, so that repeating it still means something.
        swaps = {
            (slot, value): self._swap(value, slot, swap_chance) for value, slot in values.items()
        }
        return [
            self._vary_user(turn, swaps) if turn.speaker == USER else _vary_system(turn, swaps)
            for turn in turns
        ]

    def _gather(self, values: Mapping[str, str]) -> None:
        for value, slot in values.items():
            if value not in self._values[slot]:
                self._values[slot][value] = None
                words = _WORD.findall(value.lower())
                self._values_with_word.update((slot, word) for word in set(words))
                self._letters += "".join(words)
                count = len(self._values[slot])
                if count < MANY_VALUES or count % MANY_VALUES == 0:
                    self._substitutes.clear()

    def _swap(self, value: str, slot: str, chance: float) -> str:
        if random.random() < chance:
            value = random.choice(self._substitutes_for(slot))
        openness = min(1, len(self._values[slot]) / OPEN_SLOT) ** 2
        if random.random() < LENGTHEN_VALUE * openness:
            value = self._lengthen(value, slot)
        if random.random() < INVENT_VALUE * openness:
            # A word that many values share ("hotel", "pm") is their form, and mostly stays.
            counts = self._values_with_word
            value = self._invent(value, lambda word: 1 / max(1, counts[slot, word.lower()]))
        return value

    def _lengthen(self, value: str, slot: str) -> str:
        """Puts ordinary words inside a name, as titles have them: "Gone with the Wind"."""
        words = value.split(" ")
        is_rare = [self._values_with_word[slot, word.lower()] in (1, 2) for word in words]
        gaps = [at for at in range(1, len(words)) if is_rare[at - 1] or is_rare[at]]
        if gaps and self._ordinary_words:
            at = random.choice(gaps)
            words[at:at] = random.choices(self._ordinary_words, k=random.randint(1, 3))
        return " ".join(words)

    def _substitutes_for(self, slot: str) -> list[str]:
        if slot not in self._substitutes:
            own = self._values[slot]
            self._substitutes[slot] = [
                value
                for values in self._values.values()
                if len(own.keys() & values) >= KIN_OVERLAP * max(len(own), len(values))
                for value in values
            ]
        return self._substitutes[slot]

    def _invent(self, text: str, chance_of: Callable[[str], float]) -> str:
        """Replaces words by made-up ones of the same length and letter case."""

        def replace(match: re.Match[str]) -> str:
            word = match[0]
            if not self._letters or random.random() >= chance_of(word):
                return word
            new = "".join(random.choices(self._letters, k=len(word)))
            return new.upper() if word.isupper() else new.title() if word[0].isupper() else new

        return _WORD.sub(replace, text)

    def _vary_user(self, turn: Turn, swaps: Swaps) -> Turn:
        spans = sorted(turn.spans, key=lambda span: span.start)
        if _overlap(spans):
            return turn
        draw = random.random()
        recase = str.lower if draw < LOWER_CASE else str.upper if draw > 1 - UPPER_CASE else str

        def between(start: int, end: int | None) -> str:
            return recase(self._invent(turn.text[start:end], lambda _: INVENT_OTHER_WORD))

        text, done, moved = "", 0, []
        for span in spans:
            text += between(done, span.start)
            self._ordinary_words += turn.text[done : span.start].split()
            value = turn.text[span.start : span.end]
            value = recase(swaps.get((span.slot, value), value))
            moved.append(Span(span.slot, len(text), len(text) + len(value)))
            text, done = text + value, span.end
        return Turn(USER, text + between(done, None), tuple(moved))


def _vary_system(turn: Turn, swaps: Swaps) -> Turn:
    text = "" if turn.acts and random.random() < HIDE_SYSTEM_TEXT else turn.text
    acts = {} if turn.text and random.random() < HIDE_ACTS else turn.acts
    for (_, old), new in swaps.items():
        if len(old) > 2:  # a shorter one is likelier to be part of something else
            text = text.replace(old, new)
    return turn._replace(text=text, acts=acts)


def _overlap(spans: Iterable[Span]) -> bool:
    return any(left.end > right.start for left, right in pairwise(spans))
