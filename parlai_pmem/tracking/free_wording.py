"""What tells which reply a freely worded turn is, and which details a user has asked for."""

from collections.abc import Iterator, Sequence

from parlai_pmem.replies.inventory import COUNTED, INFORM, OFFER
from parlai_pmem.replies.templates import ITEM, STATED, Action, Template
from parlai_pmem.text.tokens import split
from parlai_pmem.text.word_weights import stems, with_pairs
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.gaps import Gapped, parts_around
from parlai_pmem.tracking.rendering import holds
from parlai_pmem.tracking.state import NAMED_BY_USER, OFFERED, DialogState

VALUE = "{}"


def words_around(text: str, gapped: Gapped) -> list[str]:
    parts = parts_around(text, gapped.gaps)
    return [word for part in parts for word in (VALUE, *stems(split(part)))][1:]


def features(text: str, gapped: Gapped, state: DialogState) -> Iterator[str]:
    """Of a logged system turn. `state` is from before it."""
    yield from with_pairs(words_around(text, gapped))
    for gap in gapped.gaps:
        sourced = (each for each, option in gap.options.items() if option.is_sourced)
        yield from (f"{{{each.label}}}" for each in sourced if each.source != STATED)
    if tool := state.just_called:
        yield f"#after {tool} {state.calls[tool].outcome}"
    yield f"#count {state.fact(COUNTED)}"
    yield f"#searched {state.has_just_searched}"
    yield f"#offers {offers_item(gapped, state)} {len(gapped.items)}"


def offers_item(gapped: Gapped, state: DialogState) -> bool:
    """It names one that the user hasn't, and that hasn't been offered since the last search."""
    flags = state.items.get(gapped.item, 0)
    is_users = flags & NAMED_BY_USER and not state.just_called
    has_cell = any(each.source == ITEM for gap in gapped.gaps for each in gap.options)
    is_told = gapped.is_anchored or (state.has_just_searched and has_cell)
    return is_told and not is_users and not flags & OFFERED


def with_answers(action: Action, state: DialogState) -> Action:
    """With each detail that the user has just asked for, as users ask for several at once.

    What only moves the dialog on gives way to them.
    """
    domain = state.domain
    if not state.requested or action.template.tool or action.template.items > 1:
        return action
    reply = domain.reply_of(domain.number(action.template))
    has_named = state.focused_at == state.time and state.focus
    is_offer = reply and OFFER in reply.acts and not has_named
    is_due = is_offer or state.just_called or (reply and reply.confirms)
    is_outdated = state.has_just_searched and not (is_offer or has_named)
    if is_outdated or not (item := action.item if is_offer else state.focus):
        return action
    stays = is_due and not (reply and INFORM in reply.acts)
    told = action.template.item_columns if stays else ()
    answers = tuple(_answers([c for c in state.requested if c not in told], item, state))
    if stays:
        return action._replace(also=answers)
    return Action(answers[0], (item,) * answers[0].items, also=answers[1:]) if answers else action


def _answers(columns: Sequence[str], item: int, state: DialogState) -> Iterator[Template]:
    domain, row = state.domain, state.values.row(item)
    for column in columns:
        true = (
            template
            for template in domain.derived(_wordings_by_column).get(column, ())
            if holds(domain.conditions.get(domain.number(template), {}), state, item)
            and all(row[domain.slot_numbers[name]] for name in template.item_columns)
        )
        if template := next(true, None):
            yield template


def _wordings_by_column(domain: Domain) -> dict[str, list[Template]]:
    return {
        reply.acts[INFORM][0]: [
            template
            for template, _ in reply.wordings
            if template.items < 2 and all(each.source == ITEM for each in template.placeholders)
        ]
        for reply in domain.replies
        if reply.acts.get(INFORM)
    }
