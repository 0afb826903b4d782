"""Varies the training dialogs, so that a small corpus teaches where values stand, not which."""

import random
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import pairwise

from parlai_pmem.dialogs.events import NOTHING, Dialog, Say, Span, Turn, UserTurn
from parlai_pmem.tagging.features import pair_turns
from parlai_pmem.tagging.made_up_words import WordStock
from parlai_pmem.values.samples import sample_spellings

# Chances, chosen on validation dialogs with names that training never shows.
NEW_NAME, RESPELL_VALUE = 0.25, 0.15
# Or else any unknown word would look like a value. Most stand where rare words do.
RESPELL_ANY_WORD, RESPELL_RARE_WORD = 0.05, 0.5
OTHER_SPELLING = 0.15
BARE_ANSWER = 0.1
ADD_EMOJI = 0.03  # or one that follows a name would join it
SKIP_EXCHANGE = 0.5  # of those without a value: they are most of the work, and teach the least
LOWER_CASE, UPPER_CASE = 0.1, 0.02
HIDE_SYSTEM_TEXT, HIDE_ACTS = 0.3, 0.05  # a live caller may leave out either

EMOJI = range(0x1F300, 0x1F650)

Swaps = Mapping[tuple[str, str], str]  # by (slot, value)


class Augmenter:
    """Made anew for each training, so that no model file has to hold the dialogs' values."""

    def __init__(
        self,
        dialogs: Iterable[Dialog],
        open_slots: Container[str] = (),
        spellings: Mapping[str, Sequence[str]] = NOTHING,
    ) -> None:
        """The `open_slots` get made-up values, however few their own are.

        `spellings` has more values for some slots, such as numbers in words.
        """
        self._spellings = spellings
        self._stock = WordStock(dialogs, open_slots)

    def vary(self, turns: Sequence[Turn], swap_chance: float) -> list[Turn]:
        slots = self._stock.slots
        values = {
            turn.text[span.start : span.end]: span.slot
            for turn in turns
            if isinstance(turn, UserTurn)
            for span in turn.spans
            if span.slot in slots
        }
        # A value changes alike throughout its dialog, so that repeating it still means something.
        swaps = {
            (slot, value): self._swap(value, slot, swap_chance) for value, slot in values.items()
        }
        varied: list[Turn] = []
        for said, turn in pair_turns(turns):
            if turn.spans or random.random() >= SKIP_EXCHANGE:
                varied += (_vary_system(each, swaps) for each in said)
                varied.append(self._vary_user(turn, said, swaps))
        return varied

    def _swap(self, value: str, name: str, chance: float) -> str:
        slot = self._stock.slots[name]
        given = self._spellings.get(name)
        spellings = given or sample_spellings(slot.kind)
        if spellings and random.random() < OTHER_SPELLING * (1 if given else slot.unseen):
            return random.choice(spellings)
        if random.random() < chance:
            value = random.choice(slot.substitutes)
        if random.random() < NEW_NAME * slot.holds_names:
            return self._stock.name_like(value, slot)
        if random.random() < RESPELL_VALUE * slot.openness:
            # A word that many values share ("hotel", "pm") is their form, and mostly stays.
            counts = slot.values_with
            return self._stock.respell(value, lambda word: 1 / max(1, counts[word]), slot.words)
        return value

    def _vary_user(self, turn: UserTurn, said: Sequence[Say], swaps: Swaps) -> UserTurn:
        if _overlap(_in_order(turn)):
            return turn
        if random.random() < BARE_ANSWER:
            turn = _cut_to_answer(turn, said)
        draw = random.random()
        recase = str.lower if draw < LOWER_CASE else str.upper if draw > 1 - UPPER_CASE else str

        def between(start: int, end: int | None) -> str:
            return recase(self._stock.respell(turn.text[start:end], self._chance_to_respell))

        text, done, moved = "", 0, []
        for span in _in_order(turn):
            text += between(done, span.start)
            value = turn.text[span.start : span.end]
            value = recase(swaps.get((span.slot, value), value))
            moved.append(Span(span.slot, len(text), len(text) + len(value)))
            text, done = text + value, span.end
        text += between(done, None)
        if random.random() < ADD_EMOJI:
            text += random.choice(("", " ")) + chr(random.choice(EMOJI))
        return UserTurn(text, tuple(moved))

    def _chance_to_respell(self, word: str) -> float:
        count = self._stock.counts[word]
        return RESPELL_ANY_WORD + RESPELL_RARE_WORD / (1 + count) if count else 0


def _cut_to_answer(turn: UserTurn, said: Sequence[Say]) -> UserTurn:
    """Leaves only the value that the system asked for: live users are that brief."""
    targeted = {slot for each in said for slots in each.acts.values() for slot in slots}
    for slot, start, end in turn.spans:
        if targeted == {slot}:
            return UserTurn(turn.text[start:end], (Span(slot, 0, end - start),))
    return turn


def _vary_system(turn: Say, swaps: Swaps) -> Say:
    text = "" if turn.acts and random.random() < HIDE_SYSTEM_TEXT else turn.text
    acts = {} if turn.text and random.random() < HIDE_ACTS else turn.acts
    for (_, old), new in swaps.items():
        if len(old) > 2:  # a shorter one is likelier to be part of something else
            text = text.replace(old, new)
    return turn._replace(text=text, acts=acts)


def _in_order(turn: UserTurn) -> list[Span]:
    return sorted(turn.spans, key=lambda span: span.start)


def _overlap(spans: Iterable[Span]) -> bool:
    return any(left.end > right.start for left, right in pairwise(spans))
