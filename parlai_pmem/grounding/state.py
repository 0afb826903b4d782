"""What one dialog has established so far: its items, and the values that the user wants."""

import copy
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from parlai_pmem.dialogs.events import NO_PROFILE, Profile, is_look_up
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.edits import meet
from parlai_pmem.grounding.spotter import Spot
from parlai_pmem.grounding.templates import Response
from parlai_pmem.grounding.values import Mention, profile_slot
from parlai_pmem.grounding.words import phrase, split_with_places

# What can be true of a known item, as bits.
RETURNED, NAMED_BY_USER, NAMED_BY_SYSTEM, OFFERED, IN_FOCUS = ITEM_FLAGS = (1, 2, 4, 8, 16)

MAX_UNASKED_RESULTS = 256  # of a search that no look-up asked for


class DialogState:
    def __init__(
        self, domain: Domain, known: Iterable[str] = (), profile: Profile = NO_PROFILE
    ) -> None:
        self.domain = domain
        self.values = domain.values
        # Replaced, never changed, so that a reader can tell by identity that nothing is new.
        self.items: dict[int, int] = {}  # their flags; the last look-up's results come first
        self.focus = 0  # the item that was named last
        self.wanted: dict[int, int] = {}  # the user's latest key for each slot
        self.changed: set[int] = set()  # the slots that changed since the last look-up
        self.results: int | None = None  # how many items the last look-up returned
        self.asked = -1  # the number of the system's last template
        self.copied: dict[int, str] = {}  # values that only this user has said, by their keys
        self.copied_slots: dict[int, int] = {}
        self.knows_all_items = True  # false when someone else answers the look-ups
        for attribute, value in profile.items():
            if profile_slot(attribute) in domain.profile_slots:
                slot = self.values.slots.index(profile_slot(attribute))
                if not self.values.key(slot, value):
                    self._copy(slot, value)
        if known:
            self.receive(self.items_named(known))
        elif domain.searches_unasked:
            self._search()

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.wanted, twin.changed = dict(self.wanted), set(self.changed)
        twin.copied, twin.copied_slots = dict(self.copied), dict(self.copied_slots)
        return twin

    def spell(self, key: int) -> str:
        return self.copied.get(key) or self.values.spellings[key]

    def slot_of(self, key: int) -> int:
        return self.copied_slots[key] if key in self.copied else self.values.slot_of[key]

    def items_named(self, names: Iterable[str]) -> list[int]:
        """Names that the knowledge base lacks are passed over: those items aren't on offer."""
        return [row + 1 for row in map(self.values.kb.find, names) if row is not None]

    def spot(self, text: str) -> list[Spot]:
        spotter = self.domain.spotter
        return spotter.spot(text, self.asked, self.values) if spotter else []

    def hear(self, text: str, spots: Sequence[Spot] | None = None) -> Sequence[Mention]:
        """Take in what the user said, and return the values in it. `spots` replace our own."""
        mentions = self.domain.find(text)[1]
        if self.domain.everyday:
            mentions = [each for each in mentions if not self._is_ordinary_word(text, each)]
        if spots := self.spot(text) if spots is None else spots:
            places = split_with_places(text)[1]
            for spot in spots:
                mentions = self._take_in(spot, text, places, mentions)
        for mention in mentions:
            for key in self._meant(text, mention):
                slot = self.slot_of(key)
                if self.wanted.get(slot) != key:
                    self.wanted[slot] = key
                    self.changed.add(slot)
                if slot in self.domain.anchors and self.values.is_in_kb(key):
                    self._name(self.values.holders(key)[0], NAMED_BY_USER)
        if self.domain.searches_unasked and not self.changed.isdisjoint(self.domain.filters):
            self._search()
        return mentions

    def contested(self, text: str, mentions: Sequence[Mention]) -> set[int]:
        """The columns of which one turn has two values, as "Leeds, not York" does."""
        worded = (m for m in mentions if any(map(str.isalpha, text[m.start : m.end])))
        meant = {keys[0] for each in worded if len(keys := self._meant(text, each)) == 1}
        counts = Counter(map(self.slot_of, meant))
        return {slot for slot in range(len(self.values.kb.columns)) if counts[slot] > 1}

    def parse(self, text: str) -> Response:
        """Read a response as this dialog would mean it."""
        domain = self.domain
        response = (
            domain.parse_with_copies(text, self.copied) if self.copied else domain.parse(text)
        )
        if response.item and response.item not in self.items:
            # Two items can share a phone number. The one that the dialog knows is meant.
            columns = response.template.item_columns
            spoken = self.values.cells[response.item, columns]
            for item in self.values.holders(int(spoken[0])):
                if item in self.items and (self.values.cells[item, columns] == spoken).all():
                    return response._replace(item=item)
        return response

    def say(self, text: str, response: Response) -> None:
        self.asked = self.domain.number(response.template)
        if item := self.domain.item_of(text, response):
            self._name(item, NAMED_BY_SYSTEM | OFFERED)

    def receive(self, results: Sequence[int]) -> None:
        """A look-up's results replace the last one's. Items that were named may stay known."""
        named = {item: flags & ~(RETURNED | OFFERED) for item, flags in self.items.items()}
        self.items = {item: named.pop(item, 0) | RETURNED for item in results}
        if self.domain.recalls_items:
            self.items |= {item: flags for item, flags in named.items() if flags}
        elif self.focus not in self.items:
            self.focus = 0
        self.results = len(results)
        self.changed = set()

    def arguments(self, look_up: str) -> list[int]:
        """The keys in a look-up's holes, and those that its template has as plain text.

        A response such as "Let me check." that returns results goes by what the user wants.
        """
        if not is_look_up(look_up):
            return list(self.wanted.values())
        response = self.parse(look_up)
        plain = [self.domain.guess(part).keys for part in response.template.parts]
        return [*response.keys, *(key for keys in plain for key in keys)]

    def look_up(self, text: str) -> Sequence[int]:
        """The items that match each of a look-up's arguments that is a column's value."""
        keys = self.arguments(text)
        return self._matching(key for key in keys if self.slot_of(key) in self.domain.filters)

    def can_match(self) -> bool:
        if self.knows_all_items:
            return bool(self.matches())
        return self.results != 0 or not self.changed.isdisjoint(self.domain.filters)

    def matches(self) -> Sequence[int]:
        """The items that have all that the user wants."""
        return self._matching(self.wanted[s] for s in self.domain.filters if s in self.wanted)

    def _meant(self, text: str, mention: Mention) -> Sequence[int]:
        if self.domain.disambiguator and len(mention.keys) > 1:
            return self.domain.disambiguator.settle(text, self.asked, mention, self.values)
        return mention.keys

    def _matching(self, keys: Iterable[int]) -> Sequence[int]:
        return self.values.matching(tuple(keys))

    def _search(self) -> None:
        self.receive(self.matches()[:MAX_UNASKED_RESULTS])

    def _name(self, item: int, flags: int) -> None:
        self.items = dict(self.items)
        if self.focus:
            self.items[self.focus] &= ~IN_FOCUS
        self.items[item] = self.items.get(item, 0) | flags | IN_FOCUS
        self.focus = item

    def _is_ordinary_word(self, text: str, mention: Mention) -> bool:
        """Is this "that one", or the hotel called One? Only its capital can say."""
        said = text[mention.start : mention.end]
        is_name = not said.islower() and (mention.start > 0 or said == text.strip(" .!?"))
        return phrase(said) in self.domain.everyday and not is_name

    def _take_in(
        self, spot: Spot, text: str, places: Sequence[tuple[int, int]], mentions: Sequence[Mention]
    ) -> list[Mention]:
        """A spotted value stands unless a listed one covers it, or cuts across it."""
        first = bisect_right(places, spot.start, key=lambda place: place[1])
        stop = bisect_left(places, spot.end, key=lambda place: place[0])
        start, end = places[first][0], places[stop - 1][1]
        met = [each for each in mentions if meet(each, spot)]
        others = [each for each in mentions if not meet(each, spot)]
        for each in met if spot.is_tagged else ():  # it tells which of a value's columns is meant
            key = next((key for key in each.keys if self.slot_of(key) == spot.slot), 0)
            if key and each.start <= start and end <= each.end:
                return sorted([*others, each._replace(keys=(key,))])
        if any(each.start < start or each.end > end for each in met):
            return list(mentions)
        # A listed value is itself, but a number can be both a rating and a head count.
        listed = self.values.keys(spelling := text[start:end])
        if self.values.key_among(listed, spot.slot) or (listed and not spelling.isdigit()):
            return list(mentions)
        same = [key for each in met if (each.start, each.end) == (start, end) for key in each.keys]
        keys = self._copy(spot.slot, spelling), *same
        return sorted([*others, Mention(start, end, first, stop, keys)])

    def _copy(self, slot: int, spelling: str) -> int:
        for key, earlier in self.copied.items():
            if self.copied_slots[key] == slot and phrase(earlier) == phrase(spelling):
                return key
        key = len(self.values) + len(self.copied)
        self.copied[key], self.copied_slots[key] = spelling, slot
        return key
