"""What a logged turn does, as far as its values and the turns around it tell."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from parlai_pmem.learning.induction import Use
from parlai_pmem.learning.wording.cues import cues
from parlai_pmem.replies.inventory import COUNTED, INFORM, NONE, OFFER, REQUEST
from parlai_pmem.replies.templates import ARGUMENT, ITEM
from parlai_pmem.text import english
from parlai_pmem.text.tokens import name_words, split
from parlai_pmem.text.word_weights import stems, with_pairs
from parlai_pmem.tools.outcomes import SUCCEEDED
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.free_wording import offers_item, words_around
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.values.gazetteer import NAME

REPORT, FAILURE, NO_MATCH, CONFIRM = "report", "failure", "no_match", "confirm"
ANOTHER = "another"  # an offer that follows no search

_ASKS = 0.72  # how often a word gets a slot's value, if it asks for that
_SIGNS, _SHORT_REMARK = 3, 4
_GOES_WITH, _LEAST_CUES, _SELDOM = 0.5, 3, 6  # a share, a count and a ratio of a word's turns


class Role(NamedTuple):
    act: str = ""  # none for a turn that only its words tell from others
    slots: tuple[str, ...] = ()
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.act}({', '.join(self.slots) or self.detail})" if self.act else ""


@dataclass(eq=False)
class Turn:
    """A logged reply among its neighbours."""

    use: Use
    earlier: "Turn | None"  # the reply before it
    question: Heard | None  # the user's turn that it is the first reply to
    answer: Heard | None  # and the one that directly follows it
    next_call: str  # that directly follows it or that answer
    role: Role = field(default_factory=Role)
    told: list[str] = field(default_factory=list)  # columns of an item that was known already
    answered: list[str] = field(default_factory=list)  # those of them that the user asked for
    asked: list[str] = field(default_factory=list)  # slots

    @property
    def state(self) -> DialogState:
        return self.use.moment.state

    def fact(self, name: str) -> str:
        return self.state.fact(name, self.use.gapped.item)

    @cached_property
    def words(self) -> list[str]:
        return words_around(self.use.turn.text, self.use.gapped)

    @cached_property
    def question_words(self) -> list[str]:
        return stems(self.question.words) if self.question else []

    @property
    def value_words(self) -> list[str]:
        """Those of the question that name a value, and so ask for no detail."""
        heard, slot_of = self.question, self.state.values.slot_of
        named = (
            each
            for each in (heard.findings if heard else ())
            if self.state.has_just_searched or slot_of(each.keys[0]) == NAME
        )
        return stems(w for each in named if heard for w in heard.words[each.first : each.stop])

    @property
    def follows_question(self) -> bool:
        return bool(self.question and english.asks(self.question.text))

    @cached_property
    def is_answer(self) -> bool:
        """It follows a question with a statement, and not just with a word and another question."""
        sentences = english.sentences(self.use.turn.text)
        stated = [each for each in sentences if not each.endswith("?")]
        is_long = any(len(each.split()) > _SHORT_REMARK for each in stated)
        return self.follows_question and (is_long or stated == sentences)

    @cached_property
    def is_offer(self) -> bool:
        return offers_item(self.use.gapped, self.state)

    @cached_property
    def shown(self) -> set[str]:
        return {each.name for each in self.use.template.placeholders if each.source == ARGUMENT}


def assign_roles(turns: Sequence[Turn], domain: Domain, few_valued: Sequence[str]) -> None:
    """`few_valued` are the columns that people may tell in other words than their cells."""
    for slot in domain.slots:
        _mark_asked(turns, slot, domain.slot_numbers[slot])
    _mark_told(turns, domain, few_valued)
    for turn in turns:
        turn.role = _role(turn, domain)


def column_stems(domain: Domain) -> dict[str, set[str]]:
    """Of the words in each detail's name that no other's has. An item's name is no detail."""
    first, *details = domain.kb.columns
    details += [first] * (
        len(domain.kb.columns) > 1 and english.NAMING.isdisjoint(name_words(first))
    )
    own = {column: {*stems(w for w in name_words(column) if len(w) > 3)} for column in details}
    counts = Counter(stem for each in own.values() for stem in each)
    return {column: {stem for stem in own[column] if counts[stem] == 1} for column in own}


def _role(turn: Turn, domain: Domain) -> Role:
    state, items = turn.state, turn.use.template.items
    tool = domain.tools.get(state.just_called)
    if tool and not tool.is_search:
        outcome = state.calls[tool.name].outcome
        return Role(REPORT if outcome == SUCCEEDED else FAILURE, (), f"{tool.name} {outcome}")
    is_named = domain.kb.columns[0] in turn.use.template.item_columns
    if turn.is_offer and items and (is_named or state.has_just_searched):
        which = f"{items}" if items > 1 else "" if state.has_just_searched else ANOTHER
        return Role(OFFER, (), which)
    is_denial = english.denies(turn.use.turn.text) and not turn.told
    if (
        state.fact(COUNTED) == NONE
        and not items
        and (state.has_just_searched or (is_denial and turn.question and turn.question.beliefs))
    ):
        return Role(NO_MATCH)
    if name := _confirmed(turn, domain):
        return Role(CONFIRM, (), name)
    if turn.told and not turn.shown - {domain.kb.columns[0], *turn.told}:
        return Role(INFORM, (turn.told[0],))
    return Role(REQUEST, tuple(turn.asked)) if turn.asked else Role()


def _confirmed(turn: Turn, domain: Domain) -> str:
    """The committing tool whose arguments it reads back. The fewer, the more else must agree."""
    shown = {
        tool.name: len(turn.shown.intersection(each.slot for each in tool.parameters))
        for tool in domain.tools.values()
        if tool.commits
    }
    if not shown or turn.state.has_just_searched or turn.next_call not in ("", *shown):
        return ""
    name = turn.next_call or max(shown, key=shown.__getitem__)
    signs = shown[name] + 2 * bool(turn.next_call) + (not turn.asked and not turn.told)
    return name if shown[name] and signs - bool(turn.asked and shown[name] < 2) >= _SIGNS else ""


def _mark_asked(turns: Sequence[Turn], slot: str, number: int) -> None:
    """Users volunteer values too. So a turn asks only by words that nearly always get one."""
    cases = {
        turn: set(with_pairs(turn.words))
        for turn in turns
        if turn.answer and number not in turn.state.beliefs and slot not in turn.shown
        if len(turn.shown) < _SIGNS
    }
    name = stems(word for word in name_words(slot) if len(word) > 2)
    answered = {t for t in cases if t.answer and number in (b.slot for b in t.answer.beliefs)}
    asking = set(cues(cases, answered, name, _ASKS))
    for turn, words in cases.items():
        turn.asked += [slot] * bool(words & asking)


def _mark_told(turns: Sequence[Turn], domain: Domain, few_valued: Sequence[str]) -> None:
    names: dict[str, set[str]] = defaultdict(set, column_stems(domain))
    about_item = [turn for turn in turns if turn.use.gapped.item or turn.state.focus]
    for turn in about_item:
        # A name or an argument is read back in any turn, so it is told only to who asks for it.
        asked = set(turn.question_words if turn.follows_question and not turn.is_offer else ())
        cells = (p.name for gap in turn.use.gapped.gaps for p in gap.options if p.source == ITEM)
        details = (c for c in turn.use.template.item_columns if c != domain.kb.columns[0])
        turn.told = [*dict.fromkeys([*details, *(c for c in cells if names[c] & asked)])]
    answers = {
        turn: set(_telling_words(turn))
        for turn in about_item
        if turn.follows_question and not turn.is_offer
    }
    for column in few_valued:
        slot = domain.slot_numbers[column]
        cases = {
            turn: words
            for turn, words in answers.items()
            if turn.question and slot not in (each.slot for each in turn.question.beliefs)
        }
        telling = names[column] | _other_names(column, cases, names[column])
        for turn, words in cases.items():
            turn.told += [column] * bool(words & telling and column not in turn.told)


def _other_names(column: str, cases: Mapping[Turn, set[str]], names: set[str]) -> set[str]:
    """As "liquor" is for alcohol: it goes with that, and hardly comes with other details alone."""
    sure = {turn for turn, words in cases.items() if column in turn.told or words & names}
    seen = Counter(word for words in cases.values() for word in words)
    together = Counter(word for turn in sure for word in cases[turn])
    elsewhere = Counter(word for turn in cases.keys() - sure if turn.told for word in cases[turn])
    return {
        word
        for word, count in together.items()
        if count >= max(_LEAST_CUES, _GOES_WITH * seen[word], _SELDOM * elsewhere[word])
        if len(word) > 3
    }


def _telling_words(turn: Turn) -> Iterator[str]:
    """The words of the user's questions, and of the agent's statements."""
    for sentence in english.sentences(turn.question.text if turn.question else ""):
        yield from stems(split(sentence)) if english.asks(sentence) else ()
    for sentence in english.sentences(" ".join(turn.use.template.parts)):
        yield from () if sentence.endswith("?") else stems(split(sentence))
