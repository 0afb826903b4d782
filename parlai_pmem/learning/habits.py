"""Learns the logs' `Habits`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

from parlai_pmem.dialogs.events import Dialog, Say
from parlai_pmem.dialogs.people import people_in
from parlai_pmem.replies.inventory import ApprovedReply
from parlai_pmem.text import english
from parlai_pmem.text.moves import YES
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.habits import Habits, tokens_of
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.replay import Moment

_MOSTLY = 0.6  # of a reply's uses follow a yes that we know; the rest must be the logs' own
_RARE = 0.02  # of the answers to a reply, which may be the moves' mistakes


class _Exchange(NamedTuple):
    dialog: Dialog
    question: str  # as `Domain.habit_of` names it
    heard: Heard
    first: int  # the number of the system's next template, or -1
    replies: set[str]  # the names of all that follow, up to any call

    @property
    def is_yes(self) -> bool:
        """To pick an item of a list is more than that."""
        is_pick = self.heard.items or english.ordinals(self.heard.text)
        return not is_pick and (self.heard.move == YES or english.is_yes(self.heard.text))


def learn_habits(domain: Domain, moments: Sequence[Moment], least: int) -> Habits:
    exchanges = list(_exchanges(domain, moments))
    asked = Counter(each.question for each in exchanges)
    answers: dict[str, Counter[str]] = defaultdict(Counter)
    follows: dict[str, set[str]] = defaultdict(set)
    causes: dict[str, list[_Exchange]] = defaultdict(list)
    for each in exchanges:
        answers[each.question].update(tokens_of(each.heard, domain.gazetteer.slots))
        follows[each.question].add(domain.habit_of(each.first))
        for name in each.replies:
            causes[name].append(each)
    has_commits = any(tool.commits for tool in domain.tools.values())
    needs_yes = {
        reply.name: sorted({each.question for each in causes[reply.name]})
        for reply in domain.replies
        if _needs_yes(reply, causes[reply.name], has_commits)
    }
    return Habits(
        {
            question: sorted(t for t, n in own.items() if n >= max(least, _RARE * asked[question]))
            for question, own in answers.items()
        },
        {question: sorted(own) for question, own in follows.items()},
        needs_yes,
        _yeses(exchanges, needs_yes, least),
    )


def _exchanges(domain: Domain, moments: Sequence[Moment]) -> Iterator[_Exchange]:
    for dialog, own in groupby(moments, lambda moment: moment.dialog):
        turns = list(own)
        for at, moment in enumerate(turns, 1):
            if moment.heard:
                later = (turns[number] for number in range(at, len(turns)))
                said = (each.action for each in takewhile(lambda m: isinstance(m.turn, Say), later))
                replies = (domain.reply_of(domain.number(each.template)) for each in said if each)
                following = turns[at].action if at < len(turns) else None
                yield _Exchange(
                    dialog,
                    domain.habit_of(moment.state.asked),
                    moment.heard,
                    domain.number(following.template) if following else -1,
                    {reply.name for reply in replies if reply},
                )


def _needs_yes(reply: ApprovedReply, causes: Sequence[_Exchange], has_commits: bool) -> bool:
    if not causes or reply.commits is not None:
        return bool(causes and reply.commits)
    is_guarded = reply.confirms or (reply.is_free and has_commits)
    if is_guarded or reply.asked_as or not all(c.question for c in causes):
        return False
    if has_commits and any(each.template.is_question for each in reply.wordings):
        return False  # the call that it leads to has its own guard
    with_values = sum(bool(each.heard.findings) and not each.is_yes for each in causes)
    yeses = sum(each.is_yes for each in causes)
    return yeses >= _MOSTLY * len(causes) and with_values <= _RARE * len(causes)


def _yeses(
    exchanges: Sequence[_Exchange], needs_yes: Mapping[str, Sequence[str]], least: int
) -> list[str]:
    """Enough users said each, and after such a question it never led elsewhere."""
    questions = {question for own in needs_yes.values() for question in own}
    users: dict[str, set[Dialog]] = defaultdict(set)
    others = set()
    for each in exchanges:
        if each.question in questions and not each.heard.findings:
            if not each.replies.isdisjoint(needs_yes):
                users[" ".join(each.heard.words)].add(each.dialog)
            elif not each.is_yes:
                others.add(" ".join(each.heard.words))
    return sorted(
        text for text, own in users.items() if people_in(own) >= least and text not in others
    )
