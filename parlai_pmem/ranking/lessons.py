"""A dialog as training material: a query before each system turn, and that turn as its answer."""

from collections.abc import Container
from itertools import zip_longest
from typing import NamedTuple

from parlai_pmem.dialogs.events import SYSTEM, Dialog, Turn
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
    def of(
        cls, featurizer: Featurizer, dialog: Dialog, only_context: Container[int] = ()
    ) -> "Lesson":
        transcript = Transcript(featurizer, dialog.profile, dialog.known)
        steps = []
        for turn, following in zip_longest(dialog.turns, dialog.turns[1:]):
            if turn.speaker == SYSTEM and transcript.turns not in only_context:
                keeps_floor = following is not None and following.speaker == SYSTEM
                response = transcript.state.parse(turn.text)
                steps.append(Step(transcript.query(), turn, response, keeps_floor))
            transcript.add(turn)
        return cls(transcript, steps)
