"""Puts each system turn of some dialogs to a ranker, as `eval_model` does."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.assistant.reading import tagged
from parlai_pmem.dialogs.events import Dialog, SystemTurn, UserTurn, candidates_of
from parlai_pmem.ranking.inputs.transcript import Transcript
from parlai_pmem.ranking.policy import TURNS_PER_BATCH
from parlai_pmem.ranking.ranking import Ranking
from parlai_pmem.replies.templates import Action
from parlai_pmem.tracking.replay import tags_of


class Question(NamedTuple):
    """A dialog just before a system turn. It holds only until the next batch is taken."""

    dialog: Dialog
    position: int
    transcript: Transcript
    remembered: dict[int, int]  # the position of each turn so far, by its place in the memory
    answer: SystemTurn
    action: Action  # that the answer is read as


def in_batches(ranker: Ranker, dialogs: Sequence[Dialog]) -> Iterator[list[Question]]:
    """Many dialogs advance together. Turns that have candidates of their own are kept apart."""
    for start in range(0, len(dialogs), TURNS_PER_BATCH):
        some = dialogs[start : start + TURNS_PER_BATCH]
        read = tagged(some, ranker.policy.featurizer, ranker.tagger)
        walks = [_walk(ranker, *pair) for pair in zip(some, read, strict=True)]
        while step := [question for walk in walks if (question := next(walk, None))]:
            for has_own in (False, True):
                if batch := [each for each in step if bool(candidates_of(each.answer)) == has_own]:
                    yield batch


def ask(ranker: Ranker, batch: Sequence[Question]) -> Ranking:
    own = [candidates for question in batch if (candidates := candidates_of(question.answer))]
    return ranker.policy.rank([question.transcript for question in batch], own)


def with_placeholders(action: Action, ranker: Ranker) -> Action:
    """A model without grounding has no templates, but its responses still fall into them."""
    if ranker.domain.grounded:
        return action
    return ranker.policy.featurizer.reader.guess(action.template.parts[0])


def _walk(ranker: Ranker, dialog: Dialog, with_tags: Dialog) -> Iterator[Question]:
    transcript = ranker.reading(dialog).transcript
    remembered: dict[int, int] = {}
    for position, turn in enumerate(with_tags.turns):
        if not isinstance(turn, UserTurn):
            action = transcript.featurizer.reader.system_turn(turn, transcript.state)
            yield Question(dialog, position, transcript, remembered, turn, action)
        remembered[len(transcript.memory)] = position
        transcript.add(turn, tags_of(turn) if isinstance(turn, UserTurn) else ())
