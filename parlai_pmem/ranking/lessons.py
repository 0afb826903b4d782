"""A dialog as training material: a query before each system turn, and that turn as its answer."""

from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from parlai_pmem.dialogs.dialog import SYSTEM, USER, Dialog, Turn
from parlai_pmem.grounding.templates import Response
from parlai_pmem.ranking.features import Featurizer
from parlai_pmem.ranking.transcript import Query, Transcript


class Step(NamedTuple):
    query: Query
    turn: Turn
    response: Response
    keeps_floor: bool


class Lesson(NamedTuple):
    transcript: Transcript
    steps: list[Step]

    @classmethod
    def of(cls, featurizer: Featurizer, dialog: Dialog) -> "Lesson":
        transcript = Transcript(featurizer, dialog.profile, dialog.known)
        steps = []
        for turn, following in zip_longest(dialog.turns, dialog.turns[1:]):
            if turn.speaker == SYSTEM:
                keeps_floor = following is not None and following.speaker == SYSTEM
                response = transcript.state.parse(turn.text)
                steps.append(Step(transcript.query(), turn, response, keeps_floor))
            transcript.add(turn)
        return cls(transcript, steps)


def with_merged_opening(dialog: Dialog) -> Dialog:
    """Without a first reply that only bridges two user turns: people often say both at once."""
    if [turn.speaker for turn in dialog.turns[:3]] != [USER, SYSTEM, USER]:
        return dialog
    if dialog.turns[1].results or dialog.turns[1].is_look_up:
        return dialog
    return replace(dialog, turns=(dialog.turns[0], *dialog.turns[2:]))
