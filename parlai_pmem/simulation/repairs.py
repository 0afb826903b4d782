"""What the live loop's own replies mean to a simulated user, in any domain."""

import re

from parlai_pmem.ranking.ranking import Reply
from parlai_pmem.simulation.world import BOOKED, CONFIRM, DECLINED, NO_MORE, Goal, Meaning, World

_INTENTS = {"done": BOOKED, "already_done": BOOKED, "declined": DECLINED, "no_match": NO_MORE}


def repair_meaning(reply: Reply, world: World, goal: Goal) -> Meaning:
    """By its name, as a builder may reword it. A name that isn't known here means nothing."""
    text = reply.text
    if reply.name in ("confirm", "confirm_plain"):
        named = (item for item in world.items if _mentions(text, item["name"]))
        # Arguments are listed as "day: March 4, people: 2". All that matters is which are wrong.
        values = {
            slot: value if _mentions(text, f"{slot}: {value}") else ""
            for slot, value in world.as_stated(goal).items()
            if _mentions(text, f"{slot}:")
        }
        item = max(named, key=lambda item: len(item["name"]), default=None)
        return Meaning(CONFIRM, item, values=values)
    if reply.name in ("ask", "one_value"):
        return Meaning(next((slot for slot in goal if _mentions(text, slot)), ""))
    return Meaning(_INTENTS.get(reply.name, ""))


def _mentions(text: str, words: str) -> bool:
    return words in text and bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text))
