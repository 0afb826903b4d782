"""How a ranker of formats 1 to 3 reads texts. Its weights were learnt on just this reading."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, ClassVar, Self

from parlai_pmem.caching import CACHED_TEXTS
from parlai_pmem.dialogs.events import SystemTurn
from parlai_pmem.migrations import words
from parlai_pmem.migrations.spotter import Spot, Spotter
from parlai_pmem.migrations.template_matching import TemplateMatcher, guess
from parlai_pmem.replies.templates import Action, Template
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.heard import Belief, Finding, Heard
from parlai_pmem.tracking.replay import Reader, reader_for
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.tracking.understanding import Tag, meet
from parlai_pmem.values.gazetteer import Gazetteer, Mention
from parlai_pmem.values.spelling import Speller

_SPOTTERS = ("spotter", "disambiguator")


class Format3Gazetteer(Gazetteer):
    split = staticmethod(words.split)
    split_with_places = staticmethod(words.split_with_places)
    stands_alone = staticmethod(lambda text, start, end: True)


@dataclass(eq=False)
class Format3Domain(Domain):
    gazetteer_type: ClassVar[type[Gazetteer]] = Format3Gazetteer
    may_guess: ClassVar[bool] = True
    lists_items: ClassVar[bool] = True

    spotter: Spotter | None = None  # of values that no list holds
    disambiguator: Spotter | None = None  # of the column that a value of several is meant for

    def describe(self) -> dict[str, Any]:
        spotters = {name: getattr(self, name) for name in _SPOTTERS}
        return super().describe() | {name: each and asdict(each) for name, each in spotters.items()}

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> Self:
        spotters = {name: description[name] and Spotter(**description[name]) for name in _SPOTTERS}
        return super().from_description({**description, **spotters})


class Format3Reader(Reader):
    domain: Format3Domain

    def __init__(self, domain: Format3Domain, speller: Speller | None = None) -> None:
        super().__init__(domain, speller)
        self._find = lru_cache(CACHED_TEXTS)(domain.gazetteer.find)
        self._matcher = TemplateMatcher(domain)
        self._parsed = lru_cache(CACHED_TEXTS)(self._parse)

    def live_turn(self, text: str, tags: Sequence[Tag], state: DialogState) -> Heard:
        """Its spotters take the place of a tagger."""
        gazetteer = self.domain.gazetteer
        spots = [
            Spot(each.start, each.end, gazetteer.slot_of[keys[0]])
            for each in gazetteer.find(text)[1]
            if each.keys[1:] and len(keys := self._meant(text, each, state)) == 1
        ]
        spots += [spot for spot in self._spot(text, state) if not any(meet(spot, s) for s in spots)]
        own = (Tag(gazetteer.slots[spot.slot], spot.start, spot.end) for spot in sorted(spots))
        own_tags = [tag for tag in own if not any(meet(tag, other) for other in tags)]
        return super().live_turn(text, [*tags, *own_tags], state)

    def user_turn(self, text: str, tags: Sequence[Tag], state: DialogState) -> Heard:
        gazetteer, (said, mentions) = self.domain.gazetteer, self._find(text)
        mentions = [each for each in mentions if not self._is_everyday(text, each)]
        for spot in self._spot(text, state):
            mentions = self._with_spot(spot, text, mentions, state)
        keys = [key for each in mentions for key in self._meant(text, each, state)]
        named = (key for key in keys if state.values.slot_of(key) in self.domain.anchors)
        return Heard(
            text,
            tuple(said),
            tuple(Finding(*each) for each in mentions),
            tuple(Belief(state.values.slot_of(key), (key,)) for key in keys),
            tuple(gazetteer.holders(key)[0] for key in named if gazetteer.is_in_kb(key)),
        )

    def system_turn(self, turn: SystemTurn, state: DialogState) -> Action:
        action = self._with_copies(turn.text, state) or self.candidate(turn.text)
        if action.item and action.item not in state.items and self.domain.grounded:
            # Two items can share a phone number. The one that the dialog knows is meant.
            gazetteer = self.domain.gazetteer
            columns = [self.domain.slot_numbers[name] for name in action.template.item_columns]
            spoken = gazetteer.cells[action.item, columns]
            for item in gazetteer.holders(int(spoken[0])):
                if item in state.items and (gazetteer.cells[item, columns] == spoken).all():
                    return action._replace(items=(item,))
        return action

    def candidate(self, text: str) -> Action:
        return self._parsed(text)

    def guess(self, text: str) -> Action:
        return guess(text, self._find(text)[1], self.domain)

    def _parse(self, text: str) -> Action:
        if not self.domain.grounded:
            return Action(Template((text,)), self.guess(text).items)
        blank = self.delexicalizer.blank
        return self._matcher.match(text, self._find(text)[1], blank) or self.guess(text)

    def _with_copies(self, text: str, state: DialogState) -> Action | None:
        """In a dialog whose user has said values that no list holds."""
        if not state.values.own or not self.domain.grounded:
            return None
        said, places = words.split_with_places(text)
        values = (words.split(spelling) for _, spelling in state.values.own)
        copies = [
            Mention(places[first][0], places[stop - 1][1], first, stop, (key,))
            for key, value in enumerate(values, state.values.first_key)
            for first in range(len(said) if value else 0)
            if said[first : (stop := first + len(value))] == value
        ]
        return self._matcher.match(text, sorted(self._find(text)[1] + copies), state)

    def _spot(self, text: str, state: DialogState) -> list[Spot]:
        spotter = self.domain.spotter
        return spotter.spot(text, state.asked, self.domain.gazetteer) if spotter else []

    def _meant(self, text: str, mention: Mention, state: DialogState) -> Sequence[int]:
        if self.domain.disambiguator and len(mention.keys) > 1:
            return self.domain.disambiguator.settle(
                text, state.asked, mention, self.domain.gazetteer
            )
        return mention.keys

    def _is_everyday(self, text: str, mention: Mention) -> bool:
        said = text[mention.start : mention.end]
        is_name = not said.islower() and (mention.start > 0 or said == text.strip(" .!?"))
        return not is_name and words.phrase(said) in self.domain.everyday

    def _with_spot(
        self, spot: Spot, text: str, mentions: list[Mention], state: DialogState
    ) -> list[Mention]:
        """A spotted value stands unless a listed one covers it, or cuts across it."""
        gazetteer, (start, end, slot) = self.domain.gazetteer, spot
        met = [each for each in mentions if meet(each, spot)]
        listed = gazetteer.keys(spelling := text[start:end])
        is_listed = gazetteer.key_among(listed, slot) or (listed and not spelling.isdigit())
        if is_listed or any(each.start < start or each.end > end for each in met):
            return mentions
        places = words.split_with_places(text)[1]
        first, stop = sum(b <= start for _, b in places), sum(a < end for a, _ in places)
        same = [key for each in met if (each.start, each.end) == (start, end) for key in each.keys]
        copy = Mention(start, end, first, stop, (state.values.key(slot, spelling), *same))
        return sorted([*(each for each in mentions if each not in met), copy])


reader_for.register(Format3Domain, Format3Reader)
