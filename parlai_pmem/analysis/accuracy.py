"""A ranker's reply to each system turn, and how often it is right."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from parlai_pmem.analysis.causes import causes_of
from parlai_pmem.analysis.mistakes import Mistake
from parlai_pmem.analysis.questions import Question, ask, in_batches, with_placeholders
from parlai_pmem.analysis.unknowns import Unknown, unknown_to_ranker
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.dialogs.events import Dialog, UserTurn
from parlai_pmem.ranking.ranking import reply_from
from parlai_pmem.replies.templates import WITHHELD, Action

Key = TypeVar("Key", bound=Hashable)


class Outcome(NamedTuple):
    dialog: Dialog
    template: str  # of the expected response
    number: int | None  # of its template among the candidates', if it is there
    mistake: Mistake | None


class Tally(NamedTuple):
    turns: int
    wrong: int

    @property
    def accuracy(self) -> float:
        return 1 - self.wrong / self.turns


def outcomes_of(ranker: Ranker, dialogs: Sequence[Dialog]) -> Iterator[Outcome]:
    for batch in in_batches(ranker, dialogs):
        ranking = ask(ranker, batch)
        chosen = ranking.choices()
        causes = causes_of(ranker, batch, ranking, chosen)
        for question, choices, cause in zip(batch, chosen, causes, strict=True):
            template, mistake = template_of(question.action, ranker), None
            if cause:
                kind = template, template_of(choices[0].action, ranker) if choices else ""
                texts = question.answer.text, reply_from(choices, question.transcript.state).label
                unknowns = _latest_unknowns(question)
                mistake = Mistake(kind, question.dialog, question.position, *texts, cause, unknowns)
            number = ranker.policy.candidates.numbers.get(question.action.template)
            yield Outcome(question.dialog, template, number, mistake)


def template_of(action: Action, ranker: Ranker) -> str:
    action = with_placeholders(action, ranker)
    return "(a reply that may not be said)" if action.template == WITHHELD else str(action.template)


def tally_by(key: Callable[[Outcome], Key], outcomes: Iterable[Outcome]) -> dict[Key, Tally]:
    """Those with the most mistakes come first, and then the commonest."""
    turns, wrong = Counter[Key](), Counter[Key]()
    for outcome in outcomes:
        turns[name := key(outcome)] += 1
        wrong[name] += outcome.mistake is not None
    ordered = sorted(turns, key=lambda name: (wrong[name], turns[name]), reverse=True)
    return {name: Tally(turns[name], wrong[name]) for name in ordered}


def _latest_unknowns(question: Question) -> list[Unknown]:
    transcript, earlier = question.transcript, question.dialog.turns[: question.position]
    turn = next((each for each in reversed(earlier) if isinstance(each, UserTurn)), None)
    if not (turn and transcript.heard):
        return []
    return unknown_to_ranker(transcript.featurizer, turn, transcript.heard, transcript.state)
