"""A ranker's reply to each system turn, and how often it is right."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from parlai_pmem.analysis.mistakes import Mistake
from parlai_pmem.analysis.questions import ask, in_batches
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.grounding.state import DialogState
from parlai_pmem.ranking.ranker import Ranker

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
        for question, reply in zip(batch, ask(ranker, batch).replies(), strict=True):
            state, expected = question.transcript.state, question.answer.text
            template, mistake = template_of(expected, state), None
            if reply.text != expected:
                kind = template, template_of(reply.text, state)
                mistake = Mistake(kind, question.dialog, question.position, expected, reply.text)
            number = ranker.candidates.numbers.get(state.parse(expected).template)
            yield Outcome(question.dialog, template, number, mistake)


def template_of(text: str, state: DialogState) -> str:
    """A model without grounding has no templates, but its responses still fall into them."""
    response = state.parse(text) if state.domain.grounded else state.domain.guess(text)
    return response.template.show(state.values.slots)


def tally_by(key: Callable[[Outcome], Key], outcomes: Iterable[Outcome]) -> dict[Key, Tally]:
    """Those with the most mistakes come first, and then the commonest."""
    turns, wrong = Counter[Key](), Counter[Key]()
    for outcome in outcomes:
        turns[name := key(outcome)] += 1
        wrong[name] += outcome.mistake is not None
    ordered = sorted(turns, key=lambda name: (wrong[name], turns[name]), reverse=True)
    return {name: Tally(turns[name], wrong[name]) for name in ordered}
