"""The model-written, model-labelled phrases in phrases/, and the turns that two of them make."""

import random
import string
from functools import cache
from importlib.resources import files

from parlai_pmem.text import moves
from parlai_pmem.text.moves import ANOTHER, CORRECTION, DOUBT, NO, OTHER, QUESTION, THANKS, YES

OFF_TOPIC = "off_topic"

Example = tuple[str, str]  # a text and its move

# What two moves mean in a row. A yes counts only if nothing beside it takes it back.
_PAIRS = {
    (YES, YES): YES,
    (YES, THANKS): YES,
    (THANKS, YES): YES,
    (YES, DOUBT): DOUBT,
    (DOUBT, DOUBT): DOUBT,
    (YES, QUESTION): QUESTION,
    (DOUBT, QUESTION): QUESTION,
    (YES, CORRECTION): CORRECTION,
    (NO, NO): NO,
    (NO, THANKS): NO,
    (THANKS, NO): NO,
    (DOUBT, NO): NO,
    (NO, ANOTHER): ANOTHER,
    (THANKS, ANOTHER): ANOTHER,
}
_KEYS = string.ascii_lowercase + string.digits[::2] + "    "
_SHORT = 6  # words, of a phrase that is joined to another


@cache
def phrases(move: str) -> list[str]:
    return (files(__package__) / "phrases" / f"{move}.txt").read_text("utf-8").splitlines()


def examples(joined: int) -> list[Example]:
    """Each phrase, this many of each kind of pair, and some random keystrokes."""
    rng = random.Random(0)

    def short(move: str) -> str:
        return rng.choice([each for each in phrases(move) if each.count(" ") < _SHORT])

    single = [(text, move) for move in moves.MOVES for text in phrases(move)]
    single += ((text, OTHER) for text in phrases(OFF_TOPIC))
    noise = ("".join(rng.choices(_KEYS, k=rng.randint(4, 20))).strip() for _ in range(3 * joined))
    single += ((text, OTHER) for text in noise if text)
    pairs = [
        (short(first).rstrip(".!?") + rng.choice((", ", ". ", " ")) + short(second), move)
        for (first, second), move in _PAIRS.items()
        for _ in range(joined)
    ]
    return single + pairs
