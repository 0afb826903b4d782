"""The moves that users make in every domain, and a turn's `Meaning`."""

from typing import NamedTuple

import numpy as np

YES, NO, ANOTHER, DOUBT = "yes", "no", "another", "doubt"
QUESTION, CORRECTION, OTHER = "question", "correction", "other"
NEVER_MIND, START_OVER, REPEAT = "never_mind", "start_over", "repeat"
HELP, PERSON = "help", "person"
HELLO, THANKS, GOODBYE = "hello", "thanks", "goodbye"

REFUSALS = (NO, ANOTHER)
HESITANT = (QUESTION, DOUBT, ANOTHER)  # no yes, though it may have the word
COURTESIES = (HELLO, THANKS, GOODBYE)
ABOUT_THE_DIALOG = (DOUBT, NEVER_MIND, START_OVER, REPEAT, HELP, PERSON)
# These say all that they mean without a value.
BARE = (YES, *REFUSALS, *COURTESIES, *ABOUT_THE_DIALOG)
MOVES = (*BARE, QUESTION, CORRECTION, OTHER)

SURE = 0.8


class Meaning(NamedTuple):
    """A text as a pretrained encoder reads it."""

    text: str
    vector: np.ndarray
    probabilities: np.ndarray  # of each of the moves

    @property
    def move(self) -> str:
        return MOVES[self.probabilities.argmax()]

    def probability(self, *moves: str) -> float:
        return float(sum(self.probabilities[MOVES.index(move)] for move in moves))

    def taking(self, move: str, meant: str) -> "Meaning":
        """With one move's probability added to another's."""
        probabilities = self.probabilities.copy()
        probabilities[MOVES.index(meant)] += self.probability(move)
        probabilities[MOVES.index(move)] = 0
        return self._replace(probabilities=probabilities)

    def is_sure(self, *moves: str) -> bool:
        return self.probability(*moves) >= SURE
