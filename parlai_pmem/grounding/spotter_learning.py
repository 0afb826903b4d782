"""Labels users' words with slots by what the system did next, and fits spotters to that."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from parlai_pmem.dialogs.events import SYSTEM, Dialog
from parlai_pmem.grounding import privacy
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.induction import Induced, next_items
from parlai_pmem.grounding.spotter import OUTSIDE, Example, Spotter, label
from parlai_pmem.grounding.values import Mention, Values
from parlai_pmem.grounding.words import split

OPEN_ENDED_SHARE = 0.01  # of a slot's mentions; if more are one-offs, new values are to be expected
MAX_DIALOGS = 5000  # that a spotter learns from
_MADE_UP_WORDS = ("Xqz", "Xqz", "Xqz", "Xqz", "xqz", "Xqz'Xqz", "Xqz-Xqz", "97", "97:83")


def learn_spotter(
    domain: Domain,
    dialogs: Sequence[Dialog],
    induced: Induced,
    values: Values,
    rare: set[int],
    min_dialogs: int,
) -> Spotter | None:
    """`values` still has the `rare` keys: they show what an unlisted value looks like."""
    repeated = [
        {key for t in d.turns if t.speaker == SYSTEM for key in induced.responses[t.text].keys}
        for d in dialogs
    ]
    by_slot: dict[int, list[bool]] = defaultdict(list)
    for keys in repeated:
        for key in keys:
            by_slot[values.slot_of[key]].append(key in rare)
    open_ended = {s for s, seen in by_slot.items() if sum(seen) > OPEN_ENDED_SHARE * len(seen)}
    unlisted = {values.slot_of[k] for keys in repeated for k in keys if not values.is_in_kb(k)}
    slots = open_ended | unlisted
    if not slots:
        return None
    common = privacy.common_words(dialogs, min_dialogs)
    spellings = (values.spellings[key] for slot in slots for key in values.keys_in[slot])
    value_words = {word for spelling in spellings for word in split(spelling)}

    def examples() -> Iterator[Example]:
        for dialog, keys in zip(dialogs[:MAX_DIALOGS], repeated, strict=False):
            # A value that the system never came to repeat is still a value.
            is_unsure = not slots <= {values.slot_of[key] for key in keys}
            asked = -1
            for turn in dialog.turns:
                if turn.speaker == SYSTEM:
                    asked = domain.number(induced.responses[turn.text].template)
                    continue
                words, mentions = values.find(turn.text)
                marked = [
                    (mention, values.slot_of[key])
                    for mention in mentions
                    for key in mention.keys
                    if values.slot_of[key] in slots and (key in keys or len(mention.keys) == 1)
                ]
                labels: list[int | None] = list(label(len(words), marked))
                for at, word in enumerate(words) if is_unsure else ():
                    if labels[at] == OUTSIDE and (word in value_words or word not in common):
                        labels[at] = None
                yield Example(turn.text, asked, labels)
                if marked:
                    old, slot = rng.choice(marked)
                    yield _with_new_value(Example(turn.text, asked, labels), old, slot, rng)

    rng = random.Random(0)
    spotter = Spotter.fit(examples(), domain.values, common)
    return replace(spotter, closed=sorted(slots - open_ended))


def _with_new_value(example: Example, old: Mention, slot: int, rng: random.Random) -> Example:
    """The same turn with a made-up value, since new ones come in other lengths and shapes."""
    words = rng.choices(_MADE_UP_WORDS, k=rng.choice((1, 1, 2, 2, 3)))
    value = rng.choice((str, str, str.lower))(" ".join(words))
    text = example.text[: old.start] + value + example.text[old.end :]
    before, after = example.slots[: old.first], example.slots[old.stop :]
    length = len(split(text)) - len(before) - len(after)
    return Example(text, example.asked, [*before, *[slot] * length, *after])


def learn_disambiguator(
    domain: Domain, dialogs: Sequence[Dialog], min_dialogs: int
) -> Spotter | None:
    values = domain.values
    examples = []
    for dialog in dialogs[:MAX_DIALOGS]:
        asked = -1
        coming = next_items(dialog, values, lambda text: domain.parse(text).item)
        for turn, item in zip(dialog.turns, coming, strict=True):
            if turn.speaker == SYSTEM:
                asked = domain.number(domain.parse(turn.text).template)
                continue
            words, mentions = domain.find(turn.text)
            slots: list[int | None] = [None] * len(words)
            for mention in (each for each in mentions if len(each.keys) > 1):
                meant = [key for key in mention.keys if values.has(item, key)]
                if len(meant) == 1:
                    slots[mention.first] = values.slot_of[meant[0]]
            if slots.count(None) < len(slots):
                examples.append(Example(turn.text, asked, slots))
    if len({slot for example in examples for slot in example.slots} - {None}) < 2:
        return None
    return Spotter.fit(examples, values, privacy.common_words(dialogs, min_dialogs))
