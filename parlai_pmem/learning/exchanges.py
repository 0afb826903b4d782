"""Learns from users' answers which slots a reply asks for, and which calls it confirms."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from parlai_pmem.dialogs.events import SYSTEM, Call, Dialog
from parlai_pmem.dialogs.people import people_in
from parlai_pmem.learning.tools import NEARLY_ALWAYS
from parlai_pmem.replies.inventory import DECLINED, ApprovedReply, Condition
from parlai_pmem.text import english
from parlai_pmem.text.tokens import phrase
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.replay import Moment

_OFTEN = 0.25  # of the answers to a reply
_FEW_TURNS = 3


class Exchanges:
    def __init__(self, domain: Domain, moments: Sequence[Moment]) -> None:
        self.domain = domain
        self.answers: dict[str, list[Moment]] = defaultdict(list)  # by the reply's name
        for before, moment in pairwise(moments):
            if moment.heard and before.action and (reply := domain.reply_of(moment.state.asked)):
                self.answers[reply.name].append(moment)
        self.follows: dict[str, list[Moment]] = defaultdict(
            list
        )  # the turn before each of its uses
        for before, moment in pairwise(moments):
            if moment.action and (reply := domain.reply_of(domain.number(moment.action.template))):
                self.follows[reply.name].append(before)
        self.by_move: dict[str, list[Moment]] = defaultdict(list)
        for reply in domain.replies:
            self.by_move[reply.move] += self.answers[reply.name]

    def settled(self, reply: ApprovedReply) -> ApprovedReply:
        answers, names = self.answers[reply.name], self.domain.gazetteer.slots
        given = Counter(
            names[belief.slot] for each in answers if each.heard for belief in each.heard.beliefs
        )
        shown = {each.name for wording in reply.wordings for each in wording.template.placeholders}
        asks = {slot for slot, count in given.items() if count >= _OFTEN * len(answers)}
        if reply.is_free:  # a rare one's few answers may hold anything
            asks = {
                slot
                for slots in reply.acts.values()
                for slot in slots
                if (not shown and not reply.condition) or given[slot] * 2 > len(answers)
            }
        confirms = [
            tool.name
            for tool in self.domain.tools.values()
            if tool.commits and self._confirms(reply, tool)
        ]
        asked = sorted((asks - shown) & self.domain.slots.keys())
        is_bare = not (shown or asked or confirms or reply.condition)
        condition = self._as_denial(reply) if is_bare else reply.condition
        return replace(reply, asks=asked, confirms=confirms, condition=condition)

    def with_yeses(self, tool: Tool, least: int) -> Tool:
        """Its logs' own ways to say yes, such as those of another language."""
        questions = {reply.move for reply in self.domain.replies if self._confirms(reply, tool)}
        answers = [
            each
            for move in questions
            for each in self.by_move[move]
            if each.heard and not each.heard.findings
        ]
        said = Counter(phrase(each.turn.text) for each in answers)
        agreed: dict[str, list[Dialog]] = defaultdict(list)
        for each in answers:
            if tool.name in _calls_after(each) and not english.is_yes(each.turn.text):
                agreed[phrase(each.turn.text)].append(each.dialog)
        yeses = [
            text
            for text, own in agreed.items()
            if people_in(own) >= least and len(own) >= 0.9 * said[text] and not text.endswith("?")
        ]
        return replace(tool, yeses=sorted(yeses) if tool.commits else [])

    def _as_denial(self, reply: ApprovedReply) -> Condition:
        """ "I haven't booked anything" is true only where the user has just declined to."""
        turns = self.follows[reply.name]
        for tool in self.domain.tools.values() if len(turns) >= _FEW_TURNS else ():
            answers = [each for each in turns if each.heard and not english.is_yes(each.turn.text)]
            asked = Counter(map(self._question_before, answers))
            questions = [
                r for r in self.domain.replies if asked[r.name] and self._confirms(r, tool)
            ]
            if tool.commits and sum(asked[r.name] for r in questions) >= NEARLY_ALWAYS * len(turns):
                return {DECLINED: [tool.name]}
        return {}

    def _question_before(self, answer: Moment) -> str:
        reply = self.domain.reply_of(answer.state.asked)
        return reply.name if reply else ""

    def _confirms(self, reply: ApprovedReply, tool: Tool) -> bool:
        """A yes to it mostly leads to that call. Without English yeses, any answer often does."""
        answers = self.by_move[reply.move]
        yeses = [each for each in answers if english.is_yes(each.turn.text)]
        if len(yeses) >= max(1, 0.1 * len(answers)):
            return sum(tool.name in _calls_after(each) for each in yeses) * 3 > len(yeses)
        bare = [each for each in answers if each.heard and not each.heard.findings]
        is_question = any(each.template.is_question for each in reply.wordings)
        shows = any(each.template.placeholders for each in reply.wordings)
        return (
            is_question
            and shows
            and sum(tool.name in _calls_after(each) for each in bare)
            >= max(_FEW_TURNS, _OFTEN * len(answers))
        )


def paired_slots(moments: Sequence[Moment]) -> list[int]:
    """Those for which training shows what counts when a turn has two values."""
    turns = Counter(slot for each in moments if each.heard for slot in each.heard.contested)
    return sorted(slot for slot, count in turns.items() if count >= _FEW_TURNS)


def _calls_after(answer: Moment) -> Iterator[str]:
    turns = takewhile(lambda turn: turn.speaker == SYSTEM, answer.dialog.turns[answer.at + 1 :])
    return (turn.name for turn in turns if isinstance(turn, Call))
