"""A simulated user, who has a profile and a goal, and reacts to what the model really says."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.ranking.ranking import Reply
from parlai_pmem.simulation.people import Sentences
from parlai_pmem.simulation.repairs import repair_meaning
from parlai_pmem.simulation.typos import with_typos
from parlai_pmem.simulation.world import (
    BOOKED,
    CONFIRM,
    CONTACT,
    DECLINED,
    NO_MORE,
    OFFER,
    OTHER_CHANGES,
    Item,
    Meaning,
    World,
)

PATIENCE = 25  # turns, after which the user gives up
_REFUSAL = 0.45  # the chance of turning down a suitable item, while others are left
_SECOND_THOUGHTS = 0.1  # the chance of declining a right confirmation, likewise
_MOST_REFUSALS = 4


@dataclass
class Outcome:
    turns: int = 0
    fallbacks: int = 0
    turns_to_success: int | None = None
    tone_fits: bool | None = None  # of all replies; None until one has a tone
    first_offer_fits: bool = False
    contact_fits: bool = False
    has_wrong_booking: bool = False  # of something that the user hadn't accepted and agreed to


class User:
    """The task is complete if the item that the user accepted is booked, as their goal has it.

    They put right an offer that is wrong, and say again what wasn't understood. They can't see a
    look-up's arguments, so a wrong one may spoil the task unnoticed. `sentences` take the place
    of the world's phrases, for the intents that they have.
    """

    def __init__(
        self,
        world: World,
        rng: random.Random,
        typos: float,
        changes: float,
        sentences: Sentences | None = None,
    ) -> None:
        self.world, self.rng, self.typos = world, rng, typos
        self.sentences = sentences or {}
        self.profile = world.profile(rng)
        self.goal: dict[str, str] = {}
        while not (self.goal and world.suitable(self.goal, self.profile)):
            self.goal = {slot: rng.choice(values) for slot, values in world.choices.items()}
        self.will_change = rng.random() < changes
        self.refused: list[Item] = []
        self.accepted: Item | None = None
        self.recorded: dict[str, str] = {}  # the goal as the system has last stated it
        self.has_offer = False
        self.has_agreed = False  # to one booking of the accepted item, and hasn't taken it back
        self.is_booked = False  # as they agreed
        self.outcome = Outcome()

    def talk_to(self, assistant: Assistant) -> tuple[Outcome, list[tuple[str, list[str]]]]:
        conversation, outcome, exchanges = (
            assistant.start(self.profile, self.world.now),
            self.outcome,
            [],
        )
        intent = self.rng.choice(("hello", "request"))
        while intent and outcome.turns < PATIENCE:
            self._note_consent(intent)
            text = with_typos(self._phrase(intent), self.typos, self.rng)
            answer = conversation.send(text)
            exchanges.append((text, [reply.label for reply in answer.replies]))
            outcome.turns += 1
            outcome.fallbacks += answer.fell_back
            said = None if answer.fell_back else self._hear(answer.replies)
            if intent == "bye" or outcome.has_wrong_booking:
                break
            if said:
                intent = self._react(said, intent)
        return outcome, exchanges

    def _note_consent(self, intent: str) -> None:
        if intent == ("agree" if self.world.booking_tool else "accept"):
            self.has_agreed = True
        elif intent in ("refuse", "disagree", "accept") or intent.startswith("change "):
            self.has_agreed = False

    def _hear(self, replies: Sequence[Reply]) -> Meaning:
        """The last reply that means something to the user."""
        world, outcome, last = self.world, self.outcome, Meaning()
        for reply in replies:
            if call := reply.call:
                if call.name == world.booking_tool and call.result and not call.result.error:
                    self._judge(world.booking(call))
                continue
            said = world.meaning(reply.text, self.profile)
            if not said.intent and reply.name and not said.values:
                said = repair_meaning(reply, world, self.goal)
            elif said.intent and outcome.tone_fits is not False:
                outcome.tone_fits = said.fits_tone
            self.recorded |= said.values
            if said.intent == BOOKED and not world.booking_tool:
                self._judge(said._replace(item=said.item or self.accepted))
            if said.intent and last.intent != BOOKED:
                last = said
        return last

    def _judge(self, booking: Meaning) -> None:
        self.recorded |= booking.values
        if self.has_agreed and booking.item == self.accepted and not self._wrong_slots(booking):
            self.is_booked = True
        else:
            self.outcome.has_wrong_booking = True
        self.has_agreed = False

    def _wrong_slots(self, said: Meaning) -> list[str]:
        goal = self.world.as_stated(self.goal)
        return [slot for slot, value in said.values.items() if value != goal[slot]]

    def _react(self, said: Meaning, intent: str) -> str:
        """The next thing to say to the system's last reply, or "" to leave."""
        outcome = self.outcome
        if outcome.turns_to_success:
            wanted = CONTACT, self.accepted, self.world.contact_column(self.profile)
            outcome.contact_fits = (said.intent, said.item, said.column) == wanted
            return "bye" if "bye" in self.world.phrases else ""
        if said.intent == BOOKED:
            if not self.is_booked or self.recorded != self.world.as_stated(self.goal):
                return ""
            outcome.turns_to_success = outcome.turns
            return "ask contact"
        if said.intent == CONFIRM:
            return self._check(said)
        if said.intent == DECLINED:
            return "accept" if self.accepted else "refuse"
        if said.intent == OFFER and said.item:
            return self._weigh(said.item)
        if said.intent == NO_MORE:
            return self._change()
        if said.intent == OTHER_CHANGES:
            return "no change"
        if said.intent in self.goal:
            return said.intent
        return {"hello": "request", "disagree": "refuse"}.get(intent, intent)

    def _check(self, confirmation: Meaning) -> str:
        if wrong := self._wrong_slots(confirmation):
            return f"change {wrong[0]}"
        if not self.accepted or confirmation.item != self.accepted:
            return "disagree"
        if not self.has_agreed and self._may_refuse() and self.rng.random() < _SECOND_THOUGHTS:
            self.refused.append(self.accepted)
            self.accepted = None
            return "disagree"
        return "agree"

    def _may_refuse(self) -> bool:
        suitable = self.world.suitable(self.goal, self.profile)
        return len(self.refused) < min(len(suitable) - 1, _MOST_REFUSALS)

    def _weigh(self, item: Item) -> str:
        world = self.world
        suitable = world.suitable(self.goal, self.profile)
        if not self.has_offer:
            best = max(world.appeal(each, self.profile) or 0 for each in suitable)
            self.outcome.first_offer_fits = (
                item in suitable and world.appeal(item, self.profile) == best
            )
            self.has_offer = True
        shown = (slot for slot in world.filters if slot not in world.unseen)
        if wrong := [slot for slot in shown if item[slot] != self.goal[slot]]:
            return f"change {wrong[0]}"
        if self.will_change:
            return self._change()
        is_fussy = self._may_refuse() and self.rng.random() < _REFUSAL
        if is_fussy or item in self.refused or item not in suitable:
            self.refused.append(item)
            return "refuse"
        self.accepted = item
        return "accept"

    def _change(self) -> str:
        world = self.world
        options = [
            (slot, value)
            for slot, values in world.choices.items()
            for value in values
            if f"change {slot}" in world.phrases and value != self.goal[slot]
        ]
        self.rng.shuffle(options)
        for slot, value in options:
            if world.suitable(goal := self.goal | {slot: value}, self.profile):
                self.goal, self.will_change, self.refused = goal, False, []
                return f"change {slot}"
        return ""

    def _phrase(self, intent: str) -> str:
        if intent in self.sentences:
            return self.rng.choice(self.sentences[intent])
        if intent == "request":
            return self.world.request(self.rng).format_map(self.goal)
        return self.rng.choice(self.world.phrases[intent]).format_map(self.goal)
