"""Readies a live user's words for the model: mends typos, and weighs values that no list holds."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from parlai_pmem.dialogs.events import Span
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.edits import Edit, edited, inverse, meet, shifted
from parlai_pmem.grounding.lexicon import Lexicon, is_word
from parlai_pmem.grounding.spelling import Speller
from parlai_pmem.grounding.spotter import Spot
from parlai_pmem.grounding.state import DialogState
from parlai_pmem.grounding.values import Mention
from parlai_pmem.grounding.words import split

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
        spots = [_shifted(spot, edits) for spot in spots]
        if self.domain.takes_new_values or self.domain.spotter:
            spots = self._believed(corrected, spots, state)
        elif spots:  # no approved response can hold a new value
            listed = self.values.find(corrected)[1]
            if not all(any(meet(spot, mention) for mention in listed) for spot in spots):
                return Heard(text, [], [], 0)
            spots = [s for s in spots if self.values.key(s.slot, corrected[s.start : s.end])]
        familiarity = self._familiarity(corrected, spots, state)
        return Heard(corrected, spots, inverse(text, edits), familiarity)

    def _typos(self, text: str, tagged: list[Spot], state: DialogState) -> list[Edit]:
        edits = self.speller.typos(text)
        if not (edits and self.open_slots):
            return edits
        # A name keeps its capitalized words, or else its first. Others may be a stray "please".
        spared: list[Edit] = []
        seen: set[int] = set()
        for spot in self._believed(text, tagged, state):
            if spot.slot in self.open_slots:
                is_plain = text[spot.start : spot.end].islower() and spot.slot not in seen
                seen.add(spot.slot)
                for edit in filter(partial(meet, spot), edits):
                    if text[edit.start].isupper() or (is_plain and edit.start == spot.start):
                        spared.append(edit)
        return [edit for edit in edits if edit not in spared]

    def _respell(
        self, text: str, tagged: list[Spot], edits: list[Edit]
    ) -> tuple[list[Edit], list[Spot]]:
        """A tagged near miss of one value becomes that value. One of several is passed over."""
        kept = []
        for spot in tagged:
            said = edited(text, edits)[slice(*shifted(spot.start, spot.end, edits))]
            if spot.slot not in self.open_slots and not self.values.key(spot.slot, said):
                near = self.speller.near_values(said, spot.slot)
                if len(near) == 1:
                    edits = [edit for edit in edits if not meet(edit, spot)]
                    edits.append(Edit(spot.start, spot.end, self.values.spellings[near[0]]))
                elif near or spot.slot in self.domain.anchors:
                    continue
            kept.append(spot)
        return edits, kept

    def _believed(self, text: str, tagged: Sequence[Spot], state: DialogState) -> list[Spot]:
        """The tagger's spots, widened by the spotter's, and its other ones: those that belong."""
        spots = list(tagged)
        for own in state.spot(text):
            if not self._belongs(text, own, state):
                continue
            met = [spot for spot in spots if meet(spot, own)]
            if all(spot.slot == own.slot for spot in met):
                start, end = min(s.start for s in (own, *met)), max(s.end for s in (own, *met))
                spots = [spot for spot in spots if spot not in met]
                spots.append(Spot(start, end, own.slot, is_tagged=bool(met)))
        return sorted(spot for spot in spots if self._belongs(text, spot, state))

    def _belongs(self, text: str, spot: Spot, state: DialogState) -> bool:
        """Both finders take any odd word for a value. Live, a typo or an aside is likelier."""
        said, is_open = text[spot.start : spot.end], spot.slot in self.open_slots
        if self.values.key(spot.slot, said):
            return True
        if self._is_ordinary(said, is_open):
            return False
        before = self._pattern(text[max(0, spot.start - _REACH) : spot.start])
        after = self._pattern(text[spot.end : spot.end + _REACH])
        pairs = self.lexicon.pairs_around(before, self.lexicon.placeholders[spot.slot], after)
        is_in_place = not self.lexicon.pairs.isdisjoint(pairs)
        if self.domain.may_ask_for(state.asked, spot.slot):
            return is_in_place or spot.is_tagged or not pairs
        return is_in_place and (not is_open or spot.slot in state.wanted)

    def _is_ordinary(self, said: str, is_open: bool) -> bool:
        """Known words, as in "never mind" or "for to people"; but not "May 3" or "Will Green"."""
        words, lexicon = self._pattern(said), self.lexicon
        is_plain = all(word in lexicon for word in words)
        if any(map(str.isdigit, said)) or (is_open and is_plain and said.istitle()):
            return False
        is_known = all(word in lexicon or word in lexicon.placeholders for word in words)
        return is_known and words[0].isalpha() and (len(words) > 1 or not is_open)

    def _familiarity(self, text: str, spots: Sequence[Spot], before: DialogState) -> float:
        state = before.fork()
        pattern = split(text)
        mentions = state.hear(text, spots)
        if not self.domain.may_pair(state.contested(text, mentions)):
            return 0  # training never showed which of two values counts
        for mention in reversed(mentions):
            if self._is_from_knowledge_base(text, mention):
                return 1
            slot, copy = state.slot_of(mention.keys[0]), state.copied.get(mention.keys[0])
            spot = next((each for each in spots if meet(each, mention)), None)
            if not (copy and spot) or self._is_credible(text, spot, before):
                pattern[mention.first : mention.stop] = [self.lexicon.placeholders[slot]]
        return self.lexicon.familiarity(pattern) / (1 + self._may_change_a_wish(pattern, before))

    def _may_change_a_wish(self, pattern: Sequence[str], state: DialogState) -> bool:
        """To pass over the city in "make it Atlantis" would leave the earlier one standing."""
        lexicon = self.lexicon
        wishes = [lexicon.placeholders[s] for s in self.domain.filters if s in state.wanted]
        return any(
            (before, wish) in lexicon.pairs
            for before, word in pairwise(pattern)
            if word.isalpha() and word not in lexicon and is_word(before)
            for wish in wishes
        )

    def _is_credible(self, text: str, spot: Spot, state: DialogState) -> bool:
        """Whether a value that no list holds is more than gibberish in a value's place."""
        words = split(text[spot.start : spot.end])
        if spot.slot in self.domain.numbered and not any(
            word[0].isdigit() or word in self.values.words for word in words
        ):
            return False
        is_number = not any(map(str.isalpha, words))
        is_sound = is_number or (spot.is_tagged and self.lexicon.is_pronounceable(words))
        return spot.slot in self.open_slots or (is_sound and spot.slot not in state.wanted)

    def _is_from_knowledge_base(self, text: str, mention: Mention) -> bool:
        """Gibberish may well have a rating or a size in it, as "x7s" has."""
        around = text[mention.start - 1 : mention.start] + text[mention.end : mention.end + 1]
        return (
            any(map(self.values.is_in_kb, mention.keys))
            and any(map(str.isalpha, text[mention.start : mention.end]))
            and not any(map(str.isalnum, around))
        )

    def _pattern(self, text: str) -> list[str]:
        return self.lexicon.with_placeholders(*self.values.find(text), self.values)


def _shifted(spot: Spot, edits: Sequence[Edit]) -> Spot:
    start, end = shifted(spot.start, spot.end, edits)
    return spot._replace(start=start, end=end)
