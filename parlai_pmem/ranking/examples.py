"""A dialog as training examples: a query before each system turn, and that turn as its answer."""

from collections.abc import Container
from itertools import zip_longest
from typing import NamedTuple
from weakref import WeakKeyDictionary

from parlai_pmem.caching import cached_on_argument
from parlai_pmem.dialogs.events import SYSTEM, Dialog, SystemTurn, UserTurn
from parlai_pmem.ranking.inputs.featurizer import Featurizer
from parlai_pmem.ranking.inputs.transcript import Query, Transcript
from parlai_pmem.replies.templates import Action
from parlai_pmem.tracking.replay import tags_of
from parlai_pmem.tracking.state import DialogState


class Example(NamedTuple):
    query: Query
    turn: SystemTurn
    action: Action
    keeps_floor: bool
    state: DialogState | None  # as it was then, if asked for


class Examples(NamedTuple):
    transcript: Transcript
    examples: list[Example]

    @classmethod
    def of(
        cls,
        featurizer: Featurizer,
        tagged: Dialog,
        only_context: Container[int] = (),
        *,
        with_states: bool = False,
    ) -> "Examples":
        """The dialog's spans must be the tagger's, and no labels.

        `with_states` is for predicting, which needs each system turn, learnt or not.
        """
        transcript = Transcript(featurizer, tagged.profile, tagged.known, tagged.now)
        examples, state = [], transcript.state
        for turn, following in zip_longest(tagged.turns, tagged.turns[1:]):
            if isinstance(turn, UserTurn):
                transcript.add(turn, tags_of(turn) if turn.spans else ())
                continue
            query, before = transcript.query(), state.snapshot() if with_states else None
            action = featurizer.reader.system_turn(turn, state)
            if transcript.turns not in only_context and (turn.is_learnt or with_states):
                keeps_floor = following is not None and following.speaker == SYSTEM
                examples.append(Example(query, turn, action, keeps_floor, before))
            transcript.add(turn, action=action)
        return cls(transcript, examples)


def training_examples(featurizer: Featurizer, tagged: Dialog) -> Examples:
    """`Examples.of`, kept for as long as the dialog is: each epoch asks again."""
    if tagged not in (kept := _kept(featurizer)):
        kept[tagged] = Examples.of(featurizer, tagged)
    return kept[tagged]


@cached_on_argument
def _kept(_: Featurizer) -> WeakKeyDictionary[Dialog, Examples]:
    return WeakKeyDictionary()
