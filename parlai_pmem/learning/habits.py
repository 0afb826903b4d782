"""Learns the logs' `Habits`, from turns whose moves are known."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from parlai_pmem.dialogs.events import Call, Say
from parlai_pmem.replies.inventory import ApprovedReply
from parlai_pmem.text import english
from parlai_pmem.text.moves import YES
from parlai_pmem.text.tokens import phrase
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.habits import Habits, tokens_of
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.replay import Moment

_MOSTLY = 0.6  # of a reply's uses follow a yes that we know; the rest must be the logs' own
_RARE = 0.02  # of the answers to a reply, which may be the moves' mistakes


def learn_habits(domain: Domain, moments: Sequence[Moment], least: int) -> Habits:
    exchanges = list(_exchanges(moments))
    asked = Counter(question for question, _, _ in exchanges)
    answers: dict[str, Counter[str]] = defaultdict(Counter)
    follows: dict[str, set[str]] = defaultdict(set)
    causes: dict[str, list[tuple[str, Heard]]] = defaultdict(list)
    for question, heard, replies in exchanges:
        answers[question].update(tokens_of(heard, domain.gazetteer.slots))
        follows[question].update(map(domain.habit_of, replies[:1]))
        for reply in filter(None, map(domain.reply_of, replies)):
            causes[reply.name].append((question, heard))
    answered = {
        question: sorted(t for t, n in own.items() if n >= max(least, _RARE * asked[question]))
        for question, own in answers.items()
    }
    needs_yes, yeses = {}, set[str]()
    for reply in domain.replies:
        if (own := causes[reply.name]) and _needs_yes(reply, own):
            needs_yes[reply.name] = sorted({question for question, _ in own})
            said = Counter(phrase(heard.text) for _, heard in own if not heard.findings)
            yeses.update(text for text, count in said.items() if count >= least)
    # A phrase that also leads elsewhere after the same question is no yes.
    for question, heard, replies in exchanges if yeses else ():
        names = {reply.name for reply in map(domain.reply_of, replies) if reply}
        led_to = {name for name, questions in needs_yes.items() if question in questions}
        if led_to and led_to.isdisjoint(names) and not _is_yes(heard):
            yeses.discard(phrase(heard.text))
    return Habits(
        answered, {q: sorted(own) for q, own in follows.items()}, needs_yes, sorted(yeses)
    )


def _exchanges(moments: Sequence[Moment]) -> Iterator[tuple[str, Heard, list[int]]]:
    """What each user's turn answered, and the templates that followed it before any call."""
    for _, own in groupby(moments, lambda moment: moment.dialog):
        turns = list(own)
        for at, moment in enumerate(turns):
            if moment.heard:
                domain, replies = moment.state.domain, []
                for later in (turns[n] for n in range(at + 1, len(turns))):
                    if not later.action:
                        break
                    replies.append(domain.number(later.action.template))
                    if isinstance(later.turn, Call) or (
                        isinstance(later.turn, Say) and later.turn.is_look_up
                    ):
                        break
                yield domain.habit_of(moment.state.asked), moment.heard, replies


def _needs_yes(reply: ApprovedReply, causes: Sequence[tuple[str, Heard]]) -> bool:
    if reply.commits is not None:
        return reply.commits
    if reply.is_free or reply.asked_as or reply.confirms or not all(each for each, _ in causes):
        return False
    with_values = sum(bool(heard.beliefs) and not _is_yes(heard) for _, heard in causes)
    yeses = sum(_is_yes(heard) for _, heard in causes)
    return yeses >= _MOSTLY * len(causes) and with_values <= _RARE * len(causes)


def _is_yes(heard: Heard) -> bool:
    return heard.move == YES or english.is_yes(heard.text)
