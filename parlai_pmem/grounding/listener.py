"""Readies a live user's words for the model: mends typos, and weighs values that no list holds."""

from collections.abc import Sequence
from typing import NamedTuple

from parlai_pmem.dialogs.dialog import Span
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.edits import Edit, edited, inverse, moved
from parlai_pmem.grounding.lexicon import Lexicon
from parlai_pmem.grounding.spelling import Speller
from parlai_pmem.grounding.spotter import Spot, meet
from parlai_pmem.grounding.state import DialogState
from parlai_pmem.grounding.values import Mention
from parlai_pmem.grounding.words import phrase, split

_REACH = 100  # characters beside a value, in which its neighbours are looked for


class Heard(NamedTuple):
    text: str  # as corrected
    spots: list[Spot]  # in that text
    undo: list[Edit]  # back to what was typed
    familiarity: float  # from 0 to 1


class Listener:
    def __init__(self, domain: Domain, lexicon: Lexicon) -> None:
        self.domain, self.values, self.lexicon = domain, domain.values, lexicon
        # Slots that take any value, as a name does. There, "Marie" is no typo of "Maria".
        self.open_slots: set[int] = set()
        if spotter := domain.spotter:
            unlisted = (slot for slot in spotter.slots if slot >= len(domain.kb.columns))
            self.open_slots = set(unlisted).difference(spotter.closed)
        self.speller = Speller(domain.values, lexicon, self.open_slots)

    def hear(self, text: str, state: DialogState, tagged: Sequence[Span] = ()) -> Heard:
        spots = [
            Spot(start, end, slot, is_tagged=True)
            for name, start, end in (tagged if self.domain.grounded else ())
            if (slot := self.domain.slot_named(name)) is not None and split(text[start:end])
        ]
        edits, spots = self._respell(text, spots, self._typos(text, spots, state))
        corrected = edited(text, edits)
        spots = [_moved(spot, edits) for spot in spots]
        is_new = (not self._has_value(corrected[s.start : s.end], s.slot) for s in spots)
        if any(is_new) and not (self.domain.takes_new_values or self.domain.spotter):
            return Heard(text, [], [], 0)  # no approved response can hold that value
        spots += self._spotted(corrected, spots, state)
        familiarity = self._familiarity(corrected, spots, state)
        return Heard(corrected, spots, inverse(text, edits), familiarity)

    def _typos(self, text: str, tagged: list[Spot], state: DialogState) -> list[Edit]:
        edits = self.speller.typos(text)
        if not (edits and self.open_slots):
            return edits
        # In a name, a word is left as it is, unless it trails in lower case, as "please" may.
        starts: dict[int, int] = {}
        spared = []
        for spot in sorted(tagged + self._spotted(text, tagged, state)):
            if spot.slot in self.open_slots:
                first = starts.setdefault(spot.slot, spot.start)
                spared += [
                    edit
                    for edit in edits
                    if meet(edit, spot) and (edit.start == first or text[edit.start].isupper())
                ]
        return [edit for edit in edits if edit not in spared]

    def _respell(
        self, text: str, tagged: list[Spot], edits: list[Edit]
    ) -> tuple[list[Edit], list[Spot]]:
        """A tagged near miss of one value becomes that value. One of several is passed over."""
        kept = []
        for spot in tagged:
            said = edited(text, edits)[slice(*moved(spot.start, spot.end, edits))]
            if spot.slot not in self.open_slots and not self._has_value(said, spot.slot):
                near = self.speller.near_values(said, spot.slot)
                if len(near) == 1:
                    edits = [edit for edit in edits if not meet(edit, spot)]
                    edits.append(Edit(spot.start, spot.end, self.values.spellings[near[0]]))
                elif near or spot.slot in self.domain.anchors:
                    continue
            kept.append(spot)
        return edits, kept

    def _spotted(self, text: str, tagged: Sequence[Spot], state: DialogState) -> list[Spot]:
        """The spotter takes any odd word for a value. Live, a typo is likelier."""
        return [
            spot
            for spot in state.spot(text)
            if not any(meet(spot, other) for other in tagged) and self._belongs(text, spot, state)
        ]

    def _belongs(self, text: str, spot: Spot, state: DialogState) -> bool:
        """Whether it stands beside the words that its slot's values do, or was asked for."""
        said, is_open = phrase(text[spot.start : spot.end]), spot.slot in self.open_slots
        if not is_open and said.isalpha() and said in self.lexicon:
            return False  # as in "for to people"
        before = self._pattern(text[max(0, spot.start - _REACH) : spot.start])
        after = self._pattern(text[spot.end : spot.end + _REACH])
        pairs = self.lexicon.pairs_around(before, self.lexicon.placeholders[spot.slot], after)
        is_asked = self.domain.may_ask_for(state.asked, spot.slot) and (is_open or not pairs)
        return is_asked or not self.lexicon.pairs.isdisjoint(pairs)

    def _familiarity(self, text: str, spots: Sequence[Spot], before: DialogState) -> float:
        state = before.fork()
        pattern = split(text)
        for mention in reversed(state.hear(text, spots)):
            if self._is_from_knowledge_base(text, mention):
                return 1
            slot, copy = state.slot_of(mention.keys[0]), state.copied.get(mention.keys[0])
            spot = next((each for each in spots if meet(each, mention)), None)
            if not (copy and spot) or self._is_credible(text, spot, before):
                pattern[mention.first : mention.stop] = [self.lexicon.placeholders[slot]]
        return self.lexicon.familiarity(pattern)

    def _is_credible(self, text: str, spot: Spot, state: DialogState) -> bool:
        """Whether a value that no list holds is more than gibberish in a value's place."""
        if not self._belongs(text, spot, state):
            return False
        words = split(text[spot.start : spot.end])
        is_number = not any(map(str.isalpha, words))
        is_sound = is_number or (spot.is_tagged and self.lexicon.is_pronounceable(words))
        return spot.slot in self.open_slots or (is_sound and spot.slot not in state.wanted)

    def _is_from_knowledge_base(self, text: str, mention: Mention) -> bool:
        """Gibberish may well have a rating or a size in it, as "x7s" has."""
        around = text[mention.start - 1 : mention.start] + text[mention.end : mention.end + 1]
        return (
            any(key in self.values.holders for key in mention.keys)
            and any(map(str.isalpha, text[mention.start : mention.end]))
            and not any(map(str.isalnum, around))
        )

    def _pattern(self, text: str) -> list[str]:
        return self.lexicon.with_placeholders(*self.values.find(text), self.values)

    def _has_value(self, text: str, slot: int) -> bool:
        return any(self.values.key_among(each.keys, slot) for each in self.values.find(text)[1])


def _moved(spot: Spot, edits: Sequence[Edit]) -> Spot:
    start, end = moved(spot.start, spot.end, edits)
    return spot._replace(start=start, end=end)
