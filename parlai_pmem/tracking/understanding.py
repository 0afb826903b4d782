"""Finds the values in a user's turn.

The tagger says which stretches are values, and of which slot. The gazetteer and the readers of
numbers, dates and times say what they are, and find those that the tagger missed.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

from rapidfuzz import fuzz, process

from parlai_pmem.text import english
from parlai_pmem.text.tokens import has_digits, has_letters, is_unspaced, name_words, stands_alone
from parlai_pmem.tools.search import Criterion
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.heard import Belief, Finding, Heard
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.values.gazetteer import NAME, Mention
from parlai_pmem.values.quantities import NUMBER, TEXT, TIME, Quantity, find_quantities
from parlai_pmem.values.slots import Slot
from parlai_pmem.values.spelling import Speller

_ANSWERS = english.TRUE | english.FALSE  # cells that are no value when a user says them
_ANY_SLOT = Slot()
_REST_OF_NAME = re.compile(r"['\u2019-][A-Z]\w+")  # of O'Neill, and not of Neill's
_LIKENESS = 70  # of a span to the known way of saying a value, out of 100


class Tag(NamedTuple):
    """A tagger's span."""

    slot: str
    start: int
    end: int
    probability: float = 1.0


class Stretch(Protocol):
    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


def meet(one: Stretch, other: Stretch) -> bool:
    return one.start < other.end and other.start < one.end


def understand(
    text: str, tags: Sequence[Tag], state: DialogState, speller: Speller | None = None
) -> Heard:
    """Without a `speller`, which needs the policy's vocabulary, each word is taken as typed."""
    return _Turn(text, tags, state, speller).heard()


def understand_alone(text: str, blank: DialogState, speller: Speller | None) -> Heard | None:
    """What an untagged text means in any dialog, or None if that depends on the dialog."""
    turn = _Turn(text, (), blank.fork(), speller)
    heard = turn.heard()
    return None if turn.needs_context or turn.values.own else heard


class _Turn:
    def __init__(
        self, text: str, tags: Sequence[Tag], state: DialogState, speller: Speller | None
    ) -> None:
        self.text, self.state, self.speller = text, state, speller
        self.domain, self.values = domain, values = state.domain, state.values
        self.tags = self._whole_tags(tags)
        self.words, self.places = domain.gazetteer.words_in(text)
        if speller:
            spared = [(tag.start, tag.end) for tag, n in self.tags if self._slot(n).is_open]
            self.words, self.places = speller.mend(self.words, self.places, spared)
        mentions = domain.gazetteer.find_among(text, self.words, self.places)
        if values.own_items:
            own = domain.gazetteer.find_among(text, self.words, self.places, values.phrases)
            own = [each for each in own if any(map(self._items_with, each.keys))]
            mentions = sorted([*own, *(m for m in mentions if not any(meet(m, o) for o in own))])
        self.mentions = [each for each in mentions if self._phrase(each) not in _ANSWERS]
        self.quantities: list[Quantity] = []
        if domain.slots_of_kind or domain.units:
            self.quantities = find_quantities(text, state.today, domain.calendar)
        self.found: list[Finding] = []
        self._is_taken = bytearray(len(text))
        self.pointed: list[int] = []  # items that it picks from a list
        self.limits: list[Criterion] = []
        self.unclear: list[int] = []  # slots that got a number and then another
        self.has_stray_value = False
        self.needs_context = bool(domain.slots_of_kind)

    def heard(self) -> Heard:
        if self.state.listed:
            self._take_ordinals()
        for quantity in self.quantities:
            self._take_limit(quantity)
        for tag, slot in self.tags:
            self._take_tag(tag, slot)
        tagged = {self.values.slot_of(each.keys[0]) for each in self.found}
        for mention in self.mentions:
            self._take_mention(mention, tagged)
        for quantity in self.quantities if self.domain.slots_of_kind else ():
            self._take_quantity(quantity)
        findings = tuple(self._with_negations(sorted(self.found)))
        asked = {each for each in findings if self._is_asked_about(each)}
        beliefs, contested = self._beliefs(each for each in findings if each not in asked)
        return Heard(
            self.text,
            tuple(self.words),
            findings,
            (*self._indifference(findings), *beliefs),
            tuple(self._items(findings)),
            tuple(self.limits),
            tuple(contested),
            self.has_stray_value,
            tuple(sorted({self.values.slot_of(each.keys[0]) for each in asked})),
        )

    # From stretches to values.

    def _whole_tags(self, tags: Iterable[Tag]) -> list[tuple[Tag, int]]:
        """With their slots. Where any text is a value, one name may have been cut in two."""
        by_slot: dict[int | None, list[Tag]] = defaultdict(list)
        for tag in sorted(tags, key=lambda each: each.start):
            own = by_slot[number := self.domain.slot_named(tag.slot)]
            slot = _ANY_SLOT if number is None else self._slot(number)
            if slot.is_open and (rest := _REST_OF_NAME.match(self.text, tag.end)):
                tag = tag._replace(end=rest.end())
            if not (own and slot.is_open) or slot.takes_several:
                own.append(tag)
            elif self.text[own[-1].end : tag.start].strip() in ("", "'", "\u2019", "-", "."):
                own[-1] = own[-1]._replace(end=tag.end)
            elif self._said(tag).islower() == self._said(own[-1]).islower():
                own.append(tag)  # or else it is a stray word beside a name with capitals
            elif self._said(own[-1]).islower():
                own[-1] = tag
        whole = ((tag, n) for n, own in by_slot.items() for tag in own if n is not None)
        return sorted(whole, key=lambda each: each[0].start)

    def _take_ordinals(self) -> None:
        listed = self.state.listed
        for start, end, index in english.ordinals(self.text):
            is_in_date = any(q.start <= start < q.end and q.end > end for q in self.quantities)
            if index >= len(listed):
                self.has_stray_value |= not is_in_date and not self.tags
            elif not is_in_date and not self._is_answer_with_date(start, end):
                self.pointed.append(listed[index])
                self._add(Tag("", start, end), self.values.cells(listed[index])[NAME])

    def _is_answer_with_date(self, start: int, end: int) -> bool:
        """To "Which day?", "the second" is one."""
        kinds = {self._slot(slot).kind for slot in self._asked} - {NUMBER}
        is_after_on = (
            self.text[:start].lower().endswith(" on ") and "date" in self.domain.slots_of_kind
        )
        return any(
            q.start < end and start < q.end and (q.kind in kinds or is_after_on)
            for q in self.quantities
        )

    def _take_limit(self, quantity: Quantity) -> None:
        """ "Under 30 pounds" goes to the slot for that limit, or else narrows the results."""
        if quantity.kind != NUMBER or not self.domain.units or self._has(quantity):
            return
        if not (comparison := english.limit_around(self.text, quantity.start, quantity.end)):
            return
        first, stop = self._word_range(quantity)
        beside = [*self.words[max(first - 1, 0) : first], *self.words[stop : stop + 1]]
        beside += ["$"] * (not english.CURRENCIES.isdisjoint(beside))
        if (column := next(filter(None, map(self.domain.units.get, beside)), 0)) == 0:
            return
        for slot, filtered, how in self.domain.searching.filters:
            if (filtered, how[0]) == (column, comparison[0]):
                value = quantity.value if self._slot(slot).kind == NUMBER else self._said(quantity)
                self._add(quantity, self.values.key(slot, value))
                return
        if not any(meet(tag, quantity) and n != column for tag, n in self.tags):
            self.limits.append(Criterion(column, comparison, (quantity.value,)))
            self._is_taken[quantity.start : quantity.end] = b"\1" * (quantity.end - quantity.start)

    def _take_tag(self, tag: Tag, number: int) -> None:
        slot = self._slot(number)
        if self._has(tag) and not any(each[:2] == tag[1:3] for each in self.found):
            return
        if not (words := self.words[slice(*self._word_range(tag))]):
            return
        inside = [each for each in self.mentions if meet(each, tag)]
        if slot.kind == TEXT and not inside and self._is_date_or_time(tag):
            return
        if slot.kind == NUMBER and self._is_of_another_slot(tag, number):
            return
        if slot.kind != TEXT:
            read = [(q, slot.read(q)) for q in self.quantities if meet(q, tag)]
            read = [(q, None if english.points(self.text, *q[:2]) else value) for q, value in read]
            linked: list[tuple[Stretch, int]] = [
                (q, self.values.key(number, x)) for q, x in read if x
            ]
            longer = [m for m in inside if all(m.end - m.start > q.end - q.start for q, _ in read)]
            linked = self._of_slot(longer, number) or linked or self._of_slot(inside, number)
            if any(self._is_in_another_unit(stretch, number) for stretch, _ in linked):
                linked, self.has_stray_value = [], True
            is_stray = not linked and not read and not inside and not self._is_ordinary(words)
        else:
            linked = self._of_slot(inside, number)
            if not self._accounts_for(tag, inside, slot):
                tag = self._trimmed(tag)
                linked = [(tag, key)] if (key := self._link(tag, number)) else linked
            is_stray = not linked and not inside and not self._is_ordinary(words)
        self.has_stray_value |= is_stray
        for stretch, key in linked:
            if not any(each.keys == (key,) and meet(each, stretch) for each in self.found):
                self._add(stretch, key, probability=tag.probability)

    def _is_of_another_slot(self, tag: Tag, number: int) -> bool:
        """A bare number, or "at 9", answers the question, whatever the tagger took it for."""
        is_time_asked = any(self._slot(slot).kind == TIME for slot in self._asked)
        is_hour = is_time_asked and self.words[: self._word_range(tag)[0]][-1:] == ["at"]
        return number not in self._asked and (is_hour or not has_letters(self.text))

    def _is_in_another_unit(self, stretch: Stretch, slot: int) -> bool:
        """For a number of days, "two weeks" isn't 2."""
        said = english.duration_in(self.words[self._word_range(stretch)[1] :][:1])
        meant = english.duration_in(name_words(self.domain.gazetteer.slots[slot]))
        return bool(said and meant) and said != meant

    def _of_slot(self, mentions: Iterable[Mention], slot: int) -> list[tuple[Stretch, int]]:
        """Each as a value of this slot, if it is one, or one of a slot like it: from and to."""
        linked: list[tuple[Stretch, int]] = []
        for mention in mentions:
            kin = self.domain.derived(_kin)[slot]
            keys = sorted(mention.keys, key=lambda key: self.values.slot_of(key) != slot)
            if self.values.slot_of(keys[0]) == slot:
                linked.append((mention, keys[0]))
            elif key := next((key for key in keys if self.values.slot_of(key) in kin), 0):
                linked.append((mention, self.values.key(slot, self.values.spell(key))))
        return linked

    def _accounts_for(self, tag: Tag, mentions: Sequence[Mention], slot: Slot) -> bool:
        """Whether known values are all that a span holds: "Oslo please", but not "New Oslo"."""
        if not mentions:
            return False
        known: list[Stretch] = [*mentions, *(() if slot.is_open else self.quantities)]
        affixes = (*self.domain.prefixes, *self.domain.suffixes)
        rest = [
            at
            for at in range(*self._word_range(tag))
            if self.words[at].isalnum()
            and not (self.words[at] in affixes and self._touches(at, mentions))
            and not any(each.start <= self.places[at][0] < each.end for each in known)
        ]
        is_plain = all(self.text[self.places[at][0]].islower() for at in rest)
        is_aside = not self._said(mentions[0]).islower() or self._is_ordinary(
            self.words[at] for at in rest
        )
        return not rest or (is_plain and not slot.is_open and is_aside)

    def _touches(self, word: int, mentions: Iterable[Mention]) -> bool:
        start, end = self.places[word]
        return any(each.end == start or each.start == end for each in mentions)

    def _trimmed(self, tag: Tag) -> Tag:
        """Beside a name with capitals, an ordinary word at the edge is the tagger's slip."""
        first, stop = self._word_range(tag)
        kept = [
            self.places[at]
            for at in range(first, stop)
            if not (self.text[self.places[at][0]].islower() and self._is_ordinary([self.words[at]]))
            or not stands_alone(self.text, *self.places[at])  # the end of "Nora's"
        ]
        is_name = kept and self.text[kept[0][0]].isupper()
        if not is_name:
            return tag
        return tag._replace(start=max(tag.start, kept[0][0]), end=min(tag.end, kept[-1][1]))

    def _link(self, tag: Tag, number: int) -> int:
        """The key of a span that is no known value as it stands: a near one, a new one, or 0."""
        slot, said = self._slot(number), self._said(tag)
        if number in self.domain.anchors and (key := self._part_of_known_name(said, number)):
            return key
        if self.speller and not slot.is_open and (near := self.speller.near_values(said, number)):
            return near[0] if len(near) == 1 else 0
        if not slot.takes_new:
            return self._likest(said, number)
        is_listed = self.domain.has_candidates or (
            number in self.domain.anchors and self.domain.kb.rows
        )
        if is_listed or number not in self.domain.user_slots or not self._may_be_new(tag, number):
            return 0
        return self.values.key(number, slot.respell(said))

    def _part_of_known_name(self, said: str, column: int) -> int:
        words = f" {self.domain.gazetteer.phrase(said)} "
        names = {self.values.cells(item)[column] for item in self.state.items} - {0}
        having = [
            k for k in names if words in f" {self.domain.gazetteer.phrase(self.values.spell(k))} "
        ]
        if not having and self.domain.kb.columns[column] in self.domain.result_columns:
            ways = self.domain.derived(_names_in_results)[column]
            having = [key for name, key in ways.items() if name.startswith(words)]
        return having[0] if len(having) == 1 and not self._is_ordinary(words.split()) else 0

    def _likest(self, said: str, slot: int) -> int:
        """Of a slot's few values, the one with a synonym like this. A lone value needs none."""
        ways = self.domain.derived(_ways_to_say)[slot]
        if len(set(ways.values())) == 1:
            return next(iter(ways.values()))
        if is_unspaced(said):  # one character is all that tells Monday from Friday
            return 0
        words = self.domain.gazetteer.phrase(said)
        best = process.extractOne(words, list(ways), scorer=fuzz.ratio, score_cutoff=_LIKENESS)
        return ways[best[0]] if best else 0

    def _may_be_new(self, tag: Tag, number: int) -> bool:
        """A tagger takes any odd word for a value, though it may be an aside or gibberish."""
        slot, said = self._slot(number), self._said(tag)
        first, stop = self._word_range(tag)
        if not any(map(str.isalnum, said)) or (slot.has_digits and not has_digits(said)):
            return False
        if not self.speller or has_digits(said):
            return True
        lexicon = self.speller.lexicon
        if self._is_ordinary(self.words[first:stop]) and not (
            slot.is_open and said != said.lower() and (first or said.istitle())
        ):
            return False
        is_framed = any(
            word in lexicon for word in self.words[:first] + self.words[stop:] if word.isalnum()
        )
        is_sound = slot.is_open or lexicon.is_pronounceable(self.words[first:stop])
        has_list = self.domain.lists_items and number < len(self.domain.kb.columns)
        is_unlisted = not has_list and said.istitle()
        return (is_sound or is_unlisted) if is_framed else is_sound and number in self._asked

    def _take_mention(self, mention: Mention, tagged: set[int]) -> None:
        if self._has(mention) or self._is_everyday(mention):
            return
        slot_of, keys = self.values.slot_of, mention.keys
        if self._is_ordinary_name(mention):
            return
        if not has_letters(self._said(mention)):  # a figure is a value only where one is expected
            keys = tuple(k for k in keys if slot_of(k) in (*self._asked, *self.domain.anchors))
        keys = tuple(
            key
            for key in keys
            if self._slot(slot_of(key)).kind == TEXT or not self._is_quantity(mention)
        )
        if not english.negation_before(self.text, mention.start):
            keys = tuple(
                k for k in keys if not (slot_of(k) in tagged and slot_of(k) in self.domain.paired)
            )
        for preferred in (self.domain.user_slots, set(self._asked) - tagged) if keys[1:] else ():
            keys = tuple(key for key in keys if slot_of(key) in preferred) or keys
        if keys:
            self._add(mention, *keys)

    def _take_quantity(self, quantity: Quantity) -> None:
        if self._has(quantity):
            return
        filled = {self.values.slot_of(each.keys[0]) for each in self.found}
        slots = self._counted_by(quantity) or self._asked
        slots = [slot for slot in slots if self._slot(slot).read(quantity)]
        if any(self._is_in_another_unit(quantity, slot) for slot in slots):
            self.has_stray_value = True
            return
        slots = [slot for slot in slots if self._slot(slot).kind == quantity.kind] or slots
        if quantity.kind != NUMBER:
            slots = slots or self.domain.slots_of_kind.get(quantity.kind, [])
        elif english.points(self.text, quantity.start, quantity.end):
            return
        elif len(slots) == 1 and slots[0] in filled and self._slot(slots[0]).kind == NUMBER:
            self.unclear += slots * (not {"and", "or", "plus"}.isdisjoint(self.words))
        if len(free := [slot for slot in slots if slot not in filled]) == 1:
            self._add(quantity, self.values.key(free[0], self._slot(free[0]).read(quantity) or ""))
        elif len(slots) == 1 and quantity.kind != NUMBER:
            self._add(
                quantity, self.values.key(slots[0], self._slot(slots[0]).read(quantity) or "")
            )

    def _counted_by(self, quantity: Quantity) -> list[int]:
        """The slot that "4 people" names."""
        unit = self.words[self._word_range(quantity)[1] :][:1]
        names, counts = self.domain.gazetteer.slots, self.domain.slots_of_kind.get(NUMBER, ())
        return [slot for slot in counts if name_words(names[slot])[-1:] == unit]

    # From values to what the user wants.

    def _with_negations(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        """One cue also rules out the rest of a list: "not Monday or Friday"."""
        last = None
        for finding in findings:
            cue = english.negation_before(self.text, finding.start)
            is_negated = bool(cue) and cue not in self.domain.not_negations
            if last and last.is_ruled_out:
                is_negated |= " ".join(self.words[last.stop : finding.first]) in (
                    "or",
                    "nor",
                    "and",
                )
            slot = self._slot(self.values.slot_of(finding.keys[0]))
            yield (last := finding._replace(is_ruled_out=is_negated and not slot.ignores_negation))

    def _is_asked_about(self, finding: Finding) -> bool:
        """Of an item that has come up, "Is it cheap?" is no wish for a cheap one."""
        slot, domain = self.values.slot_of(finding.keys[0]), self.domain
        is_detail = slot < len(domain.kb.columns) and slot not in domain.anchors
        if not (is_detail and english.asks_whether(self.text, finding.start)):
            return False
        self.needs_context = True
        return bool(self.state.focus) and self._slot(slot).kind == TEXT

    def _beliefs(self, findings: Iterable[Finding]) -> tuple[list[Belief], list[int]]:
        given: dict[int, list[tuple[int, Finding]]] = defaultdict(list)
        for finding in findings:
            for key in () if finding.is_ruled_out else finding.keys:
                given[self.values.slot_of(key)].append((key, finding))
        beliefs, contested = [], list(self.unclear)
        for number, found in given.items():
            keys, slot = tuple(dict.fromkeys(key for key, _ in found)), self._slot(number)
            if not slot.takes_several:
                sure = [key for key, finding in found if len(finding.keys) == 1]
                is_sum = (
                    slot.kind == NUMBER
                    and len(sure) > 1
                    and "and" in self.words[found[0][1].stop : found[-1][1].first]
                )
                if (len(set(sure)) > 1 or is_sum) and number not in self.domain.paired:
                    contested.append(number)
                keys = (found[-1][0],)
            beliefs.append(Belief(number, keys, self._said(found[-1][1])))
        return beliefs, contested

    def _indifference(self, findings: Iterable[Finding]) -> Iterator[Belief]:
        """ "Any day" frees that slot, "I don't mind" the one asked for, "anything but" its own."""
        optional = self.domain.derived(_optional_slots)
        for word in english.indifference(self.text) if optional else ():
            slots = [n for n in optional if word in optional[n]]
            if not word:
                slots = [self.values.slot_of(f.keys[0]) for f in findings if f.is_ruled_out]
                slots = slots or [n for n in optional if not optional[n].isdisjoint(self.words)]
                slots = slots or self._asked
            yield from (Belief(slot, ()) for slot in slots if slot in optional)

    def _items(self, findings: Iterable[Finding]) -> Iterator[int]:
        for finding in findings:
            for key in () if finding.is_ruled_out else finding.keys:
                if items := self._items_with(key):
                    yield next((each for each in items if each in self.pointed), items[0])

    def _items_with(self, key: int) -> list[int]:
        """Those that a value singles out: the one in focus first, then known ones."""
        if (column := self.values.slot_of(key)) not in self.domain.anchors:
            return []
        state = self.state
        holders = self.domain.gazetteer.holders(key)
        if len(holders) == 1 and not self.values.own_items:
            return [holders[0]]
        self.needs_context = True
        known = (item for item in (state.focus, *state.listed, *state.items) if item)
        return [item for item in known if self.values.cells(item)[column] == key] or list(
            holders[:1]
        )

    # Helpers.

    @cached_property
    def _asked(self) -> list[int]:
        self.needs_context = True
        return [self.domain.slot_numbers[name] for name in self.state.asked_slots]

    def _slot(self, number: int) -> Slot:
        return self.domain.user_slots.get(number, _ANY_SLOT)

    def _said(self, stretch: Stretch) -> str:
        return self.text[stretch.start : stretch.end]

    def _phrase(self, mention: Mention) -> str:
        return " ".join(self.words[mention.first : mention.stop])

    def _word_range(self, stretch: Stretch) -> tuple[int, int]:
        return (
            bisect_right(self.places, stretch.start, key=lambda place: place[1]),
            bisect_left(self.places, stretch.end, key=lambda place: place[0]),
        )

    def _has(self, stretch: Stretch) -> bool:
        return any(self._is_taken[stretch.start : stretch.end])

    def _add(self, stretch: Stretch, *keys: int, probability: float = 1.0) -> None:
        start, end = stretch.start, stretch.end
        self.found.append(Finding(start, end, *self._word_range(stretch), keys, probability))
        self._is_taken[start:end] = b"\1" * (end - start)

    def _is_date_or_time(self, stretch: Stretch) -> bool:
        kinds = self.domain.slots_of_kind.keys() - {NUMBER}
        covering = (q for q in self.quantities if q.start <= stretch.start and stretch.end <= q.end)
        return any(each.kind in kinds for each in covering)

    def _is_quantity(self, mention: Mention) -> bool:
        return any(meet(mention, each) for each in self.quantities)

    def _is_ordinary(self, words: Iterable[str]) -> bool:
        """Whether training has each of these words outside values."""
        if not self.speller:
            return False
        lexicon = self.speller.lexicon
        return all(word in lexicon or not word.isalnum() for word in words)

    def _is_ordinary_name(self, mention: Mention) -> bool:
        """Where any text may be a value, only the tagger can say that "low" is the band Low."""
        is_open = all(self._slot(self.values.slot_of(key)).is_open for key in mention.keys)
        is_word = mention.stop - mention.first == 1 and self._is_ordinary(
            [self.words[mention.first]]
        )
        return is_open and is_word and (self._said(mention).islower() or not mention.first)

    def _is_everyday(self, mention: Mention) -> bool:
        """Is this "that one", or the hotel called One? Only its capital can say."""
        if self._phrase(mention) not in self.domain.everyday:
            return False
        said = self._said(mention)
        is_name = not said.islower() and (mention.start > 0 or said == self.text.strip(" .!?"))
        return not (is_name and NAME in map(self.values.slot_of, mention.keys))


def _kin(domain: Domain) -> dict[int, set[int]]:
    """For each slot, those that share a good part of its values."""
    gazetteer = domain.gazetteer
    few = {n: keys for n, keys in enumerate(gazetteer.keys_in) if 0 < len(keys) <= 10_000}
    values = {
        n: {gazetteer.phrase(gazetteer.spellings[k]) for k in keys} for n, keys in few.items()
    }
    kin: dict[int, set[int]] = defaultdict(set)
    for one, own in values.items():
        for other, theirs in values.items():
            if len(own & theirs) * 2 >= min(len(own), len(theirs)):
                kin[one].add(other)
    return kin


def _ways_to_say(domain: Domain) -> dict[int, dict[str, int]]:
    gazetteer = domain.gazetteer
    ways: dict[int, dict[str, int]] = defaultdict(dict)
    for number, slot in domain.user_slots.items():
        for key in () if slot.takes_new else gazetteer.keys_in[number]:
            ways[number][gazetteer.phrase(gazetteer.spellings[key])] = key
    for synonym, name, value in domain.synonyms:
        number = domain.slot_numbers[name]
        ways[number][gazetteer.phrase(synonym)] = gazetteer.key(number, value)
    return ways


def _names_in_results(domain: Domain) -> dict[int, dict[str, int]]:
    gazetteer, columns = domain.gazetteer, map(domain.slot_numbers.get, domain.result_columns)
    return {
        column: {
            f" {gazetteer.phrase(gazetteer.spellings[k])} ": k for k in gazetteer.keys_in[column]
        }
        for column in columns
        if column is not None
    }


def _optional_slots(domain: Domain) -> dict[int, set[str]]:
    """Those that a search may go without, each with the words of its name and its kind."""
    names = {p.slot for tool in domain.tools.values() for p in tool.parameters if not p.is_required}
    numbers = {domain.slot_numbers[name] for name in names}
    if domain.searching.is_implied:
        numbers.update(slot for slot, _, _ in domain.searching.filters)
    return {
        number: {
            *domain.gazetteer.split(domain.gazetteer.slots[number]),
            *["day"] * (slot.kind == "date"),
        }
        for number, slot in domain.user_slots.items()
        if number in numbers
    }
