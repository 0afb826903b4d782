"""A simulated user, who has a profile and a goal, and reacts to what the model really says."""

import random
from dataclasses import dataclass

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.simulation.typos import with_typos
from parlai_pmem.simulation.world import (
    BOOKED,
    CONFIRM,
    CONTACT,
    NO_MORE,
    OFFER,
    OTHER_CHANGES,
    Item,
    Meaning,
    World,
)

PATIENCE = 25  # turns, after which the user gives up
_REFUSAL = 0.45  # the chance of turning down a suitable item, while others are left
_MOST_REFUSALS = 4


@dataclass
class Outcome:
    turns: int = 0
    fallbacks: int = 0
    turns_to_success: int | None = None
    tone_fits: bool | None = None  # of all replies; None until one has a tone
    first_offer_fits: bool = False
    contact_fits: bool = False


class User:
    """The task is complete if the item that the user accepted is booked, as their goal has it.

    They put right an offer that is wrong, and say again what wasn't understood. They can't see a
    look-up's arguments, so a wrong one may spoil the task unnoticed.
    """

    def __init__(self, world: World, rng: random.Random, typos: float, changes: float) -> None:
        self.world, self.rng, self.typos = world, rng, typos
        self.profile = world.profile(rng)
        self.goal: dict[str, str] = {}
        while not (self.goal and world.suitable(self.goal, self.profile)):
            self.goal = {slot: rng.choice(values) for slot, values in world.choices.items()}
        self.will_change = rng.random() < changes
        self.refused: list[Item] = []
        self.accepted: Item | None = None
        self.recorded: dict[str, str] = {}  # the goal as the system has last stated it
        self.has_offer = False
        self.outcome = Outcome()

    def talk_to(self, assistant: Assistant) -> tuple[Outcome, list[tuple[str, list[str]]]]:
        conversation, outcome, exchanges = (
            assistant.start(self.profile, self.world.now),
            self.outcome,
            [],
        )
        intent = self.rng.choice(("hello", "request"))
        while intent and outcome.turns < PATIENCE:
            text = with_typos(self._phrase(intent), self.typos, self.rng)
            answer = conversation.send(text)
            exchanges.append((text, [reply.label for reply in answer.replies]))
            outcome.turns += 1
            if answer.fell_back:
                outcome.fallbacks += 1
                continue
            for reply in answer.replies:
                meaning = self.world.meaning(reply.text, self.profile)
                if meaning.intent and outcome.tone_fits is not False:
                    outcome.tone_fits = meaning.fits_tone
                self.recorded |= meaning.values
            intent = self._react(meaning, intent)
        return outcome, exchanges

    def _react(self, said: Meaning, intent: str) -> str:
        """The next thing to say to the system's last reply, or "" to leave."""
        outcome = self.outcome
        if outcome.turns_to_success:
            wanted = CONTACT, self.accepted, self.world.contact_column(self.profile)
            outcome.contact_fits = (said.intent, said.item, said.column) == wanted
            return ""
        if said.intent == BOOKED:
            is_agreed = intent in ("accept", "agree") and said.item in (None, self.accepted)
            if not is_agreed or self.recorded != self.world.as_stated(self.goal):
                return ""
            outcome.turns_to_success = outcome.turns
            return "ask contact"
        if said.intent == CONFIRM:
            goal = self.world.as_stated(self.goal)
            wrong = [slot for slot, value in said.values.items() if value != goal[slot]]
            return (
                f"change {wrong[0]}"
                if wrong
                else "agree"
                if said.item == self.accepted
                else "refuse"
            )
        if said.intent == OFFER and said.item:
            return self._weigh(said.item)
        if said.intent == NO_MORE:
            return self._change()
        if said.intent == OTHER_CHANGES:
            return "no change"
        if said.intent in self.goal:
            return said.intent
        return "request" if intent == "hello" else intent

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
        may_refuse = len(self.refused) < min(len(suitable) - 1, _MOST_REFUSALS)
        is_fussy = may_refuse and self.rng.random() < _REFUSAL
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
        if intent == "request":
            return self.world.request(self.rng).format_map(self.goal)
        return self.rng.choice(self.world.phrases[intent]).format_map(self.goal)
