"""Sorts freely worded turns into the groups that each become a reply."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from parlai_pmem.learning.conditions import ConditionLearner
from parlai_pmem.learning.wording.clustering import clusters
from parlai_pmem.learning.wording.roles import (
    CONFIRM,
    FAILURE,
    REPORT,
    Role,
    Turn,
    assign_roles,
    column_stems,
)
from parlai_pmem.replies.inventory import INFORM, OFFER, REQUEST
from parlai_pmem.replies.templates import ITEM
from parlai_pmem.tracking.domain import Domain

_RARE = 0.006  # of all turns
_OFTEN, _NEARLY_ALWAYS = 0.3, 0.8


def groups(
    turns: Sequence[Turn], learner: ConditionLearner, least: int
) -> list[tuple[Role, list[Turn]]]:
    """A turn that answers questions is also in the group of each answer. Those come last."""
    domain = learner.domain
    facts = {column: f"{ITEM}.{column}" for column in domain.kb.columns}
    few_valued = [
        column
        for column, fact in facts.items()
        if learner.is_flag(fact)
        or (fact in learner.categorical and column not in domain.parameters)
    ]
    assign_roles(turns, domain, few_valued)
    _mark_answers(turns)
    by_role: dict[Role, list[Turn]] = defaultdict(list)
    for turn in turns:
        answers = [Role(INFORM, (column,)) for column in turn.answered]
        for role in dict.fromkeys([turn.role, *answers]):
            by_role[role].append(turn)
    rest, found = by_role.pop(Role(), []), []
    for own in clusters(rest):
        if (role := _role_of_cluster(own, domain)).act:
            by_role[role] += own
        else:
            found.append((role, own))
    _fold_rare_requests(by_role, max(2 * least, _RARE * len(turns)))
    return [*found, *sorted(by_role.items(), key=lambda each: each[0].act == INFORM)]


def is_usual(cases: Iterable[bool]) -> bool:
    counts = Counter(cases)
    return counts[True] >= counts[False]


def _mark_answers(turns: Sequence[Turn]) -> None:
    """What an offer or a report often tells, such as a price, it tells unasked."""
    sizes = Counter(turn.role for turn in turns)
    told = Counter((turn.role, column) for turn in turns for column in turn.told)
    for turn, role in ((turn, turn.role) for turn in turns):
        if role.act == INFORM:
            turn.answered = turn.told
        elif role.act in (REPORT, FAILURE, OFFER) and turn.follows_question:
            new = (c for c in turn.told if not turn.state.slot_value(c) or _names(turn, c))
            turn.answered = [c for c in new if told[role, c] < _OFTEN * sizes[role]]


def _names(turn: Turn, column: str) -> bool:
    return (
        not turn.state.domain.derived(column_stems)
        .get(column, set())
        .isdisjoint(turn.question_words)
    )


def _role_of_cluster(turns: Sequence[Turn], domain: Domain) -> Role:
    """Together, its turns may show what none did alone."""
    calls = Counter(turn.next_call for turn in turns)
    for tool in (each for each in domain.tools.values() if each.commits):
        if calls[tool.name] >= _OFTEN * len(turns) and is_usual(bool(t.shown) for t in turns):
            return Role(CONFIRM, (), tool.name)
    given = Counter(each.slot for turn in turns if turn.answer for each in turn.answer.beliefs)
    slots = [
        n for n in domain.slots if given[domain.slot_numbers[n]] >= _NEARLY_ALWAYS * len(turns)
    ]
    return Role(REQUEST, tuple(slots)) if slots else Role()


def _fold_rare_requests(by_role: dict[Role, list[Turn]], least: float) -> None:
    """A rare mix of questions teaches to ask the commonest of them."""
    requests = [role for role in by_role if role.act == REQUEST]
    asked = Counter(slot for role in requests for slot in role.slots * len(by_role[role]))
    for role in (each for each in requests if each.slots[1:] and len(by_role[each]) < least):
        by_role[Role(REQUEST, (max(role.slots, key=asked.__getitem__),))] += by_role.pop(role)
