"""Plain wordings for the replies that a dialog can't do without, where no logged one is fit."""

from collections import Counter
from collections.abc import Iterator, Sequence

from parlai_pmem.learning.conditions import ConditionLearner
from parlai_pmem.learning.wording.roles import CONFIRM, FAILURE, NO_MATCH, REPORT, Role, Turn
from parlai_pmem.replies.inventory import INFORM, NO_MATCH_TEXT, OFFER, REPAIRS, REQUEST, Wording
from parlai_pmem.replies.styles import SPOKEN_STYLES
from parlai_pmem.replies.templates import ARGUMENT, ITEM, RESULT, Placeholder, Template
from parlai_pmem.text import english
from parlai_pmem.text.tokens import in_words, name_words
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.tracking.domain import Domain


def with_stand_ins(
    role: Role, logged: Sequence[Wording], turns: Sequence[Turn], learner: ConditionLearner
) -> list[Wording]:
    """The logged wordings, with those that they lack."""
    domain, name = learner.domain, Placeholder(ITEM, learner.domain.kb.columns[0])
    if role.act == INFORM:
        return list(_answers(role.slots[0], logged, learner))
    if role.act == CONFIRM:
        tool = domain.tools[role.detail]
        needed = {each.slot for each in tool.parameters if each.is_required and each.is_users}
        whole = [w for w in logged if needed <= {each.name for each in w.template.placeholders}]
        return whole or [Wording(_confirmation(tool, domain))]
    if role.act == OFFER and not role.detail.isdigit() and all(each.condition for each in logged):
        return [*logged, Wording(Template(("How about ", "?"), (name,)))]
    if logged or role.act in ("", OFFER):
        return list(logged)
    if role.act == REPORT and (fields := _usual_fields(turns)):
        return [Wording(_listing("", fields, "."))]
    if role.act == REPORT and not domain.tools[role.detail.rpartition(" ")[0]].commits:
        return []
    texts = {
        REQUEST: REPAIRS["ask"].format(slot=domain.join(list(map(in_words, role.slots)))),
        REPORT: REPAIRS["done"],
        FAILURE: "Sorry, I couldn't do that.",
        NO_MATCH: NO_MATCH_TEXT,
    }
    return [Wording(Template((texts[role.act],)))]


def _answers(
    column: str, logged: Sequence[Wording], learner: ConditionLearner
) -> Iterator[Wording]:
    """One for each value of a yes-or-no column. Any other's cell is spoken."""
    fact, name = f"{ITEM}.{column}", Placeholder(ITEM, learner.domain.kb.columns[0])
    if not learner.is_flag(fact):
        yield from logged
        if all(each.condition for each in logged):
            parts = f"The {in_words(column)} of ", " is ", "."
            yield Wording(Template(parts, (name, Placeholder(ITEM, column))))
        return
    for value in ("true", "false"):
        own = [each for each in logged if each.condition == {fact: [value]}]
        plain = Template((english.statement(name_words(column), is_true=value == "true"),))
        yield own[0] if own else Wording(plain, {fact: [value]})


def _confirmation(tool: Tool, domain: Domain) -> Template:
    shown = [
        Placeholder(ARGUMENT, each.slot, SPOKEN_STYLES.get(domain.kind_of(each.slot), ""))
        for each in tool.parameters
        if each.is_required
    ]
    before, _, after = REPAIRS["confirm" if shown else "confirm_plain"].partition("{arguments}")
    return _listing(before.format(action=in_words(tool.name)), shown, after)


def _usual_fields(turns: Sequence[Turn]) -> list[Placeholder]:
    told = Counter(
        p for turn in turns for p in turn.use.template.placeholders if p.source == RESULT
    )
    return [each for each, count in told.items() if 2 * count > len(turns)]


def _listing(before: str, placeholders: Sequence[Placeholder], after: str) -> Template:
    labels = ", ".join(f"{in_words(each.name.rpartition('.')[2])}: \0" for each in placeholders)
    text = before + labels + after
    return Template(tuple((text[0].upper() + text[1:]).split("\0")), tuple(placeholders))
