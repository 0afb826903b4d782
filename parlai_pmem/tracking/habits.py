"""What the logs show users to do after each reply. The live loop fills in what they don't."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from parlai_pmem.text.moves import REFUSALS
from parlai_pmem.tracking.heard import Heard


@dataclass
class Habits:
    """A reply stands here as `Domain.habit_of` names it."""

    # The moves, and the `{slots}`, that users answer each reply with.
    answers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    follows: Mapping[str, Sequence[str]] = field(default_factory=dict)  # and what is said next
    # The plain replies that commit, by name, each with the questions whose yes leads to it.
    needs_yes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    yeses: Sequence[str] = ()  # the logs' own, to those questions

    @cached_property
    def taught(self) -> set[str]:
        """The moves that the policy has learnt to answer. One kind of refusal teaches both."""
        shown = {token for tokens in self.answers.values() for token in tokens}
        return shown if shown.isdisjoint(REFUSALS) else shown.union(REFUSALS)

    def expecting(self, other: "Habits") -> "Habits":
        """With the other's answers to each question, and what follows it there, beside ours."""

        def joined(*both: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
            questions = dict.fromkeys(question for each in both for question in each)
            return {q: sorted({x for each in both for x in each.get(q, ())}) for q in questions}

        answers, follows = joined(self.answers, other.answers), joined(self.follows, other.follows)
        return replace(self, answers=answers, follows=follows)


def tokens_of(heard: Heard, names: Sequence[str]) -> list[str]:
    """`names` are the slots'."""
    slots = [f"{{{names[belief.slot]}}}" for belief in heard.beliefs]
    return slots or [heard.move]
