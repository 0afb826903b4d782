"""A ranker's reply to each system turn, and how often it is right."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from parlai_pmem.analysis.mistakes import Mistake
from parlai_pmem.analysis.questions import ask, in_batches
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.dialogs.events import Dialog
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
        for question, choices in zip(batch, ranking.choices(), strict=True):
            state, expected = question.transcript.state, question.answer.text
            template, mistake = template_of(question.action, ranker), None
            if not ranking.is_right((expected, question.action), choices, state):
                kind = template, template_of(choices[0].action, ranker) if choices else ""
                given = reply_from(choices, state).label
                mistake = Mistake(kind, question.dialog, question.position, expected, given)
            number = ranker.policy.candidates.numbers.get(question.action.template)
            yield Outcome(question.dialog, template, number, mistake)


def template_of(action: Action, ranker: Ranker) -> str:
    """A model without grounding has no templates, but its responses still fall into them."""
    if not ranker.domain.grounded:
        action = ranker.policy.featurizer.reader.guess(action.template.parts[0])
    return "(a reply that may not be said)" if action.template == WITHHELD else str(action.template)


def tally_by(key: Callable[[Outcome], Key], outcomes: Iterable[Outcome]) -> dict[Key, Tally]:
    """Those with the most mistakes come first, and then the commonest."""
    turns, wrong = Counter[Key](), Counter[Key]()
    for outcome in outcomes:
        turns[name := key(outcome)] += 1
        wrong[name] += outcome.mistake is not None
    ordered = sorted(turns, key=lambda name: (wrong[name], turns[name]), reverse=True)
    return {name: Tally(turns[name], wrong[name]) for name in ordered}
