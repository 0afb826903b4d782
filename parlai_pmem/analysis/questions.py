"""Puts each system turn of some dialogs to a ranker, as `eval_model` does."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from parlai_pmem.dialogs.events import SYSTEM, Dialog, Turn
from parlai_pmem.ranking.ranker import TURNS_PER_BATCH, Ranker
from parlai_pmem.ranking.replies import Ranking
from parlai_pmem.ranking.transcript import Transcript


class Question(NamedTuple):
    """A dialog just before a system turn. It holds only until the next batch is taken."""

    dialog: Dialog
    position: int
    transcript: Transcript
    remembered: dict[int, int]  # the position of each turn so far, by its place in the memory

    @property
    def answer(self) -> Turn:
        return self.dialog.turns[self.position]


def in_batches(ranker: Ranker, dialogs: Sequence[Dialog]) -> Iterator[list[Question]]:
    """Many dialogs advance together. Turns that have candidates of their own are kept apart."""
    for start in range(0, len(dialogs), TURNS_PER_BATCH):
        walks = [_walk(ranker, dialog) for dialog in dialogs[start : start + TURNS_PER_BATCH]]
        while step := [question for walk in walks if (question := next(walk, None))]:
            for has_own in (False, True):
                if batch := [each for each in step if bool(each.answer.candidates) == has_own]:
                    yield batch


def ask(ranker: Ranker, batch: Sequence[Question]) -> Ranking:
    own = [question.answer.candidates for question in batch if question.answer.candidates]
    return ranker.rank([question.transcript for question in batch], own)


def _walk(ranker: Ranker, dialog: Dialog) -> Iterator[Question]:
    transcript = Transcript(ranker.featurizer, dialog.profile, dialog.known)
    remembered: dict[int, int] = {}
    for position, turn in enumerate(dialog.turns):
        if turn.speaker == SYSTEM:
            yield Question(dialog, position, transcript, remembered)
        remembered[len(transcript.memory)] = position
        transcript.add(turn)
