"""From freely worded turns to a few replies, and to the classifiers that tie turns to them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from parlai_pmem.dialogs.events import Call, Dialog
from parlai_pmem.dialogs.people import people_in, support
from parlai_pmem.learning.conditions import ConditionLearner
from parlai_pmem.learning.drafting import Draft, name_by_words
from parlai_pmem.learning.induction import Use, collect
from parlai_pmem.learning.wording import weights
from parlai_pmem.learning.wording.choosing import Chooser, Usage
from parlai_pmem.learning.wording.claims import Claims
from parlai_pmem.learning.wording.cues import cues
from parlai_pmem.learning.wording.filling import fill
from parlai_pmem.learning.wording.grouping import groups, is_usual
from parlai_pmem.learning.wording.roles import (
    ANOTHER,
    CONFIRM,
    FAILURE,
    NO_MATCH,
    REPORT,
    Role,
    Turn,
    column_stems,
)
from parlai_pmem.learning.wording.sentences import fixed_text, joined
from parlai_pmem.learning.wording.stand_ins import with_stand_ins
from parlai_pmem.replies.inventory import (
    AFTER,
    COUNTED,
    FOCUSED,
    INFORM,
    LEFT,
    NONE,
    OFFER,
    ONE,
    OUTCOME,
    REQUEST,
    SEVERAL,
    UNSAID,
    WHICH_ITEM,
    ApprovedReply,
    Condition,
    Wording,
)
from parlai_pmem.replies.templates import UNSOURCED, Template
from parlai_pmem.text import english
from parlai_pmem.text.tokens import phrase
from parlai_pmem.text.word_weights import with_pairs
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.free_wording import features
from parlai_pmem.tracking.replay import Moment

MOST_TURNS = 5000  # more would change no reply
_ASKS = 0.6  # how often a word gets a detail, if it asks for that
_OFTEN, _MOSTLY = 0.3, 0.75
_RARE = 0.002  # of all turns, which isn't worth a reply to read and approve


def draft_from_free_wording(
    dialogs: Sequence[Dialog], domain: Domain, least: int
) -> tuple[Domain, list[Use], Draft]:
    turns = list(_turns(dialogs, domain))
    fill(uses := [turn.use for turn in turns])
    learner = ConditionLearner(domain, uses, least)
    grouped = groups(turns, learner, least)  # which gives each turn its role
    drafter = _Drafter(turns, learner, least)
    for role, own in grouped:
        drafter.add(role, own)
    return drafter.domain_with_classifiers(), uses, drafter.draft.with_unique_names()


def _turns(dialogs: Sequence[Dialog], domain: Domain) -> Iterator[Turn]:
    count = 0
    for _, own in groupby(collect(dialogs, domain), lambda each: _moment(each).dialog):
        events, question, turn = list(own), None, None
        for at, event in enumerate(events):
            if isinstance(event, Moment):
                question = event.heard or question
            elif not event.turn.is_look_up:
                later = [_moment(each) for each in events[at + 1 : at + 3]]
                answer = later[0].heard if later else None
                calls = [m.turn.name for m in later[: 1 + bool(answer)] if isinstance(m.turn, Call)]
                yield (turn := Turn(event, turn, question, answer, "".join(calls)))
                count, question = count + 1, None
        if count >= MOST_TURNS:
            return


def _moment(event: Use | Moment) -> Moment:
    return event if isinstance(event, Moment) else event.moment


class _Drafter:
    def __init__(self, turns: Sequence[Turn], learner: ConditionLearner, least: int) -> None:
        self.turns, self.learner, self.least, self.domain = turns, learner, least, learner.domain
        self.usage, self.claims, self.draft = Usage(turns, least), Claims(turns), Draft()
        self.labels: dict[Turn, str] = {}  # the `logged_as` of each one's reply
        self.wordings: Counter[object] = Counter()

    def add(self, role: Role, turns: Sequence[Turn]) -> None:
        own = [
            turn for turn in turns if turn not in self.labels and turn.role.act in (role.act, "")
        ]
        uses = [turn.use for turn in own]
        is_needed = role.act and not role.detail.isdigit()
        enough = max(self.least, 0 if is_needed else max(2, _RARE * len(self.turns)))
        if people_in(turn.use.moment.dialog for turn in turns) < enough:
            self.draft.withheld += uses
            return
        lacking = [use for use in uses if any(p.source == UNSOURCED for p in use.filled.values())]
        is_lacking = 2 * len(lacking) > len(uses)
        condition = self._condition(role, turns)
        wordings = self._wordings(role, turns, condition)
        if is_lacking and not _has_as_text(wordings, lacking):
            self.draft.unsourced += lacking
            if not role.act:  # what is left of "Sure. That is $12." answers nothing
                wordings = [
                    w for w in wordings if w.template.placeholders or w.template.is_question
                ]
        if not wordings:
            self.draft.withheld += uses
            self.labels |= dict.fromkeys(own, UNSAID)
            return
        self.draft.replies.append(
            reply := self._reply(role, wordings, condition, len(own or turns))
        )
        self.labels |= dict.fromkeys(own, reply.logged_as[0])
        self.draft.aliases |= {str(use.template): reply.logged_as[0] for use in uses}

    def domain_with_classifiers(self) -> Domain:
        domain, turns = self.domain, self.turns
        logged = [
            (turn.use.moment.dialog, [*features(turn.use.turn.text, turn.use.gapped, turn.state)])
            for turn in turns
        ]
        logged = [
            (d, [f for f in own if self.usage.personal.isdisjoint(f.split())]) for d, own in logged
        ]
        reading = weights.one_of(logged, [self.labels.get(t, "") for t in turns], self.least)
        columns = [reply.acts[INFORM][0] for reply in self.draft.replies if INFORM in reply.acts]
        return replace(domain, reading=reading, requests=dict(self._requests(columns)))

    def _requests(self, columns: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        """The words by which users ask for each."""
        said: dict[Dialog, list[str]] = defaultdict(list)
        for turn in self.turns:
            said[turn.use.moment.dialog] += with_pairs(turn.question_words)
        shared = {word for word, n in support(said, said.__getitem__).items() if n >= self.least}
        shared -= {word for turn in self.turns for word in turn.value_words}
        # Where no item has come up, "Which area?" and "a cheap one" ask for no detail.
        cases = {
            turn: shared.intersection(with_pairs(turn.question_words))
            for turn in self.turns
            if turn.answered or (turn.question and turn.state.focus and not turn.is_offer)
        }
        for column in columns:
            asking = {turn for turn in cases if column in turn.answered}
            yield (
                column,
                list(cues(cases, asking, self.domain.derived(column_stems)[column], _ASKS)),
            )

    def _wordings(self, role: Role, turns: Sequence[Turn], condition: Condition) -> list[Wording]:
        """A plain yes or no needs a condition that explains it, unless everyone gets it."""
        chooser = Chooser(role, turns, self.usage, self.learner)
        is_explained = role.act == FAILURE or [NONE] in condition.values()
        is_answer = is_usual(turn.is_answer for turn in turns)
        is_claim = not (role.act or is_explained) and (chooser.denies or is_answer)
        if is_claim and not self.claims.is_standing(turns):
            self.draft.unchecked += (turn.use for turn in turns)
            return []
        logged = chooser.wordings(may_deny=is_explained or (is_claim and chooser.denies))
        wordings = with_stand_ins(role, logged, turns, self.learner)
        if role.act == INFORM or not (question := chooser.closing_question()):
            return wordings
        return [
            each
            if "?" in fixed_text(each.template)
            else each._replace(template=joined([each.template, question]))
            for each in wordings
        ]

    def _condition(self, role: Role, turns: Sequence[Turn]) -> Condition:
        if role.act in (REPORT, FAILURE):
            tool, _, outcome = role.detail.rpartition(" ")
            return {AFTER: [tool], OUTCOME: [outcome]}
        if role == Role(OFFER, (), ANOTHER) and is_usual(turn.state.left > 0 for turn in turns):
            return {LEFT: [ONE, SEVERAL]}
        if role.act in (NO_MATCH, OFFER, INFORM, CONFIRM):
            return {COUNTED: [NONE]} if role.act == NO_MATCH else {}
        if is_usual(english.denies(turn.use.turn.text) for turn in turns):
            for fact in (COUNTED, LEFT):
                if sum(turn.fact(fact) == NONE for turn in turns) >= _MOSTLY * (len(turns) + 1):
                    return {fact: [NONE]}
        if is_usual(turn.state.has_just_searched for turn in turns):
            return {COUNTED: [ONE, SEVERAL]}
        return dict(self.learner.about_calls(Template(("",)), [turn.use for turn in turns]))

    def _reply(
        self, role: Role, wordings: Sequence[Wording], condition: Condition, uses: int
    ) -> ApprovedReply:
        first = wordings[0].template
        if role.act != OFFER and all(each.template.items == 1 for each in wordings):
            condition = {**condition, WHICH_ITEM: [FOCUSED]}
        name = "_".join(" ".join([role.act, *role.slots, role.detail]).split())
        name = name or name_by_words(first)
        shown = tuple(each.name for each in first.placeholders if role.act == CONFIRM)
        distinct = []
        for template, own in wordings:
            distinct.append(Wording(template._replace(variant=self.wordings[template]), own))
            self.wordings[template] += 1
        return ApprovedReply(
            name,
            distinct,
            condition,
            acts={role.act if role.act in (OFFER, INFORM, REQUEST) else name: role.slots or shown},
            logged_as=[str(role) or str(first)],
            is_free=True,
            uses=uses,
        )


def _has_as_text(wordings: Sequence[Wording], lacking: Sequence[Use]) -> bool:
    """Whether the part without a source is the reply's own, as opening hours are."""
    parts = Counter(
        phrase(use.spoken(at))
        for use in lacking
        for at, each in use.filled.items()
        if each.source == UNSOURCED
    )
    usual = [text for text, count in parts.items() if count >= _OFTEN * len(lacking)]
    texts = (f" {phrase(fixed_text(each.template))} " for each in wordings)
    return any(f" {part} " in text for text in texts for part in usual)
