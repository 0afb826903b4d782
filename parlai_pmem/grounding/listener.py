"""Makes a live user's words fit for the model: mends typos, and takes in a tagger's spans."""

from collections.abc import Sequence
from typing import NamedTuple

from parlai_pmem.dialogs.dialog import Span
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.edits import Edit, edited, inverse, moved
from parlai_pmem.grounding.lexicon import Lexicon
from parlai_pmem.grounding.spelling import Speller
from parlai_pmem.grounding.state import DialogState, Spot
from parlai_pmem.grounding.values import Mention
from parlai_pmem.grounding.words import split


class Heard(NamedTuple):
    text: str  # as corrected
    spots: list[Spot]  # the tagged values, in that text
    undo: list[Edit]  # back to what was typed
    is_refused: bool  # it has a value that no approved response can hold


class Listener:
    def __init__(self, domain: Domain, lexicon: Lexicon) -> None:
        self.domain, self.values, self.lexicon = domain, domain.values, lexicon
        self.speller = Speller(domain.values, lexicon)
        spotted = (
            set(domain.spotter.slots).difference(domain.spotter.closed) if domain.spotter else ()
        )
        # Slots that take any value, as a name does. There, "Marie" is no typo of "Maria".
        self.open_slots = {slot for slot in spotted if slot >= len(domain.kb.columns)}

    def hear(self, text: str, asked: int, tagged: Sequence[Span] = ()) -> Heard:
        """`asked` is the number of the template that the text answers."""
        slots = map(self.domain.slot_named, (span.slot for span in tagged))
        spots = [
            Spot(span.start, span.end, slot)
            for span, slot in zip(tagged, slots, strict=True)
            if slot is not None and self.domain.grounded and split(text[span.start : span.end])
        ]
        edits = self._typos(text, asked, spots)
        kept, is_refused = [], False
        for spot in spots:
            said = edited(text, edits)[slice(*moved(spot.start, spot.end, edits))]
            if spot.slot not in self.open_slots and not self._has_value(said, spot.slot):
                near = self.speller.near_values(said, spot.slot)
                if len(near) == 1:
                    edits = [e for e in edits if e.end <= spot.start or e.start >= spot.end]
                    edits.append(Edit(spot.start, spot.end, self.values.spellings[near[0]]))
                elif near or spot.slot in self.domain.anchors:
                    continue
                elif not (self.domain.takes_new_values or self.domain.spotter):
                    is_refused = True
            kept.append(spot)
        spots = [Spot(*moved(start, end, edits), slot) for start, end, slot in kept]
        return Heard(edited(text, edits), spots, inverse(text, edits), is_refused)

    def familiarity(self, heard: Heard, mentions: Sequence[Mention], state: DialogState) -> float:
        """From 0 to 1, for a turn that the state has taken in as these mentions."""
        text, pattern = heard.text, split(heard.text)
        for mention in reversed(mentions):
            words, slot = pattern[mention.first : mention.stop], state.slot_of(mention.keys[0])
            around = text[mention.start - 1 : mention.start] + text[mention.end : mention.end + 1]
            if mention.keys[0] in state.copied:
                is_tagged = any(
                    s.start < mention.end and mention.start < s.end for s in heard.spots
                )
                is_credible = (
                    slot in self.open_slots
                    or not any(map(str.isalpha, words))
                    or (is_tagged and self.lexicon.is_pronounceable(words))
                )
            elif any(map(str.isalpha, words)) and not any(map(str.isalnum, around)):
                if any(key in self.values.holders for key in mention.keys):
                    return 1
                is_credible = True
            else:
                is_credible = True
            if is_credible:
                pattern[mention.first : mention.stop] = [self.lexicon.placeholders[slot]]
        return self.lexicon.familiarity(pattern)

    def _typos(self, text: str, asked: int, spots: Sequence[Spot]) -> list[Edit]:
        edits = self.speller.typos(text)
        if not (edits and self.open_slots and self.domain.spotter):
            return edits
        spotted = self.domain.spotter.spot(text, asked, self.values)
        spots = [*spots, *(Spot(each.start, each.end, slot) for each, slot in spotted)]
        return self.speller.typos(text, [s[:2] for s in spots if s.slot in self.open_slots])

    def _has_value(self, text: str, slot: int) -> bool:
        return any(self.values.key_among(each.keys, slot) for each in self.values.find(text)[1])
