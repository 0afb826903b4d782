"""The words and values of the training dialogs, and new ones made from them."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from itertools import islice
from statistics import mean

import regex

from parlai_pmem.dialogs.events import Dialog, UserTurn
from parlai_pmem.text.tokens import SPACED_LETTER
from parlai_pmem.values.dates import Calendar
from parlai_pmem.values.quantities import ANY_DAY, KINDS, TEXT, Kind, find_quantities

OPEN_SLOT = 20  # a slot with this many values has more that training never shows
KIN_OVERLAP = 0.2  # slots that share this much of their values (from, to) lend each other the rest
OWN_SPELLING = 0.6  # the chance that half of a made-up word comes from its own slot's words
SHORT_WORD = 3  # letters; a made-up word in its place is no longer, as with "NY" or "SFO"
SAMPLED_VALUES = 200  # of a slot, to tell its kind

_WORD = regex.compile(rf"(?V1)(?:{SPACED_LETTER}){{2,}}|(?!{SPACED_LETTER})\p{{L}}")


class SlotValues:
    def __init__(self, values: Counter[str], substitutes: Sequence[str], is_open: bool) -> None:
        self.substitutes, self.kind = substitutes, _kind(values)
        distinct = dict.fromkeys(map(str.lower, values))
        self.parts = [part for value in distinct for part in value.split()]
        words_by_value = [dict.fromkeys(_WORD.findall(value)) for value in distinct]
        self.values_with = Counter(word for words in words_by_value for word in words)
        self.words = list(self.values_with)
        # Good and Turing: the next value is new as often as a value was seen just once.
        self.unseen = sum(count == 1 for count in values.values()) / (values.total() + 1)
        self.openness = 1 if is_open else max(min(1, len(values) / OPEN_SLOT) ** 2, self.unseen)
        # Names have words of their own. Dates and times recombine the same few.
        names = mean(any(map(self._is_peculiar, words)) for words in words_by_value)
        self.holds_names = self.openness * names**2 * (is_open or self.kind == TEXT)
        self.is_one_word = not is_open and len(self.parts) == len(distinct)

    def _is_peculiar(self, word: str) -> bool:
        return len(word) > 1 and self.values_with[word] <= 2


class WordStock:
    def __init__(self, dialogs: Iterable[Dialog], open_slots: Container[str] = ()) -> None:
        values: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._running_text: list[str] = []  # the words outside spans
        for turn in (
            turn for dialog in dialogs for turn in dialog.turns if isinstance(turn, UserTurn)
        ):
            self._running_text += _WORD.findall(_outside_spans(turn).lower())
            for slot, start, end in turn.spans:
                values[slot][turn.text[start:end]] += 1
        self.counts = Counter(self._running_text)
        self.slots = {
            slot: SlotValues(own, _with_kin(own, values.values()), slot in open_slots)
            for slot, own in values.items()
        }
        self._ordinary = list(self.counts)
        in_values = [word for slot in self.slots.values() for word in slot.words]
        self._all_words = self._ordinary + in_values

    def respell(
        self, text: str, chance_of: Callable[[str], float], like: Sequence[str] = ()
    ) -> str:
        """Replaces words by made-up ones in the same letter case."""

        def replace(match: regex.Match[str]) -> str:
            word = match[0]
            if random.random() >= chance_of(word.lower()):
                return word
            new = self._make_up(like)[: len(word) if len(word) <= SHORT_WORD else None]
            return new.upper() if word.isupper() else new.title() if word[0].isupper() else new

        return _WORD.sub(replace, text)

    def name_like(self, value: str, slot: SlotValues) -> str:
        """A new name. As titles do, it mixes strange words with ordinary ones."""
        length = len(value.split())
        length += random.choice((0, 0, 1, 2) if length > 1 else (0, 0, 0, 1))
        if length == 1 or slot.is_one_word:
            name = self._make_up()
        else:
            # Running text gives "of" and "the", which a name seldom ends in.
            inner = (slot.parts, self._ordinary, self._running_text, ())
            last = (slot.parts, self._ordinary, self._ordinary, ())
            pools = [*random.choices(inner, k=length - 1), random.choice(last)]
            name = " ".join(random.choice(pool) if pool else self._make_up() for pool in pools)
        return name if value.islower() else name.title()

    def _make_up(self, like: Sequence[str] = ()) -> str:
        """One word's start and another's end, so that its affixes are those of real words."""
        head, tail = (
            random.choice(like if like and random.random() < OWN_SPELLING else self._all_words)
            for _ in range(2)
        )
        return head[: random.randint(1, len(head))] + tail[-random.randint(1, len(tail)) :]


def _outside_spans(turn: UserTurn) -> str:
    text = turn.text
    for _, start, end in turn.spans:
        text = text[:start] + " " * (end - start) + text[end:]
    return text


def _kind(values: Collection[str]) -> Kind:
    """The kind of quantity that most of them hold, such as "4 people" or "in two days"."""
    sample = list(islice(values, SAMPLED_VALUES))
    found = ({each.kind for each in find_quantities(v, ANY_DAY, Calendar())} for v in sample)
    counts = Counter(kind for kinds in found for kind in kinds)
    return next((kind for kind in KINDS[::-1] if counts[kind] > len(sample) / 2), TEXT)


def _with_kin(own: Counter[str], slots: Iterable[Counter[str]]) -> list[str]:
    return [
        value
        for values in slots
        if len(own.keys() & values) >= KIN_OVERLAP * max(len(own), len(values))
        for value in values
    ]
