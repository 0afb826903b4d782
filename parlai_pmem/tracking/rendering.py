"""From an action to its text or its call, and whether the state has all that it needs."""

import re
from collections.abc import Iterator

from parlai_pmem.dialogs.events import Call, Say
from parlai_pmem.replies.inventory import Condition
from parlai_pmem.replies.styles import AS_SAID, SPOKEN_STYLES, styled
from parlai_pmem.replies.templates import ARGUMENT, COUNT, ITEM, RESULT, STATED, Action, Placeholder
from parlai_pmem.text import english
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.values.dialog_values import Values, same


def render(action: Action, state: DialogState) -> str:
    template = action.template
    if template.tool:
        return as_call(action, state).text
    text = (
        template.join(list(_fillings(action, state)))
        if template.placeholders
        else template.parts[0]
    )
    if not action.also:
        return text
    details = [render(Action(each, (action.item or state.focus,)), state) for each in action.also]
    return " ".join([*details, text] if template.is_question else [text, *details])


def as_call(action: Action, state: DialogState) -> Call:
    tool = state.domain.tools[action.template.tool]
    return Call(tool.name, tool.typed(state.arguments(tool)))


def for_tagger(turn: Say, action: Action, state: DialogState) -> Say:
    """A system turn as it would be live: in the builder's words, and with the reply's own acts."""
    if not (reply := state.domain.reply_of(state.domain.number(action.template))):
        return turn
    asking = {"request": tuple(reply.asks)} if reply.asks else {}
    return Say(turn.text if reply.is_free else render(action, state), reply.acts or asking)


def settled(placeholder: Placeholder, state: DialogState) -> Values:
    """The values of a placeholder that the policy has no choice in. None means no source."""
    if placeholder.source == ARGUMENT:
        return state.slot_value(placeholder.name)
    if placeholder.source == RESULT:
        return state.field(placeholder.name)
    return (
        (str(state.results),) if placeholder.source == COUNT and state.results is not None else ()
    )


def holds(condition: Condition, state: DialogState, item: int = 0) -> bool:
    """What the profile doesn't tell rules nothing out."""
    return all(
        (fact := state.fact(name, item)) in values or (not fact and name.startswith("profile."))
        for name, values in condition.items()
    )


def spoken(slot: str, values: Values, state: DialogState) -> str:
    """Values as a person would say them, where no wording tells how."""
    style = SPOKEN_STYLES.get(state.domain.kind_of(slot), "")
    return state.domain.join([styled(value, style) for value in values])


def _fillings(action: Action, state: DialogState) -> Iterator[str]:
    keys, numbers = iter(action.keys), state.domain.slot_numbers
    for before, placeholder in zip(
        action.template.parts, action.template.placeholders, strict=False
    ):
        source, name, style, place = placeholder
        if source == ITEM:
            yield styled(state.values.row(action.items[max(place - 1, 0)])[numbers[name]], style)
        elif source == STATED:
            yield styled(state.values.spell(next(keys)), style)
        elif style == AS_SAID:
            belief, values = state.beliefs.get(numbers[name]), settled(placeholder, state)
            is_users = (
                belief
                and belief.said
                and len(values) == 1
                and same(state.believed(belief.slot), values)
            )
            yield belief.said if belief and is_users else spoken(name, values, state)
        else:
            text = state.domain.join([styled(each, style) for each in settled(placeholder, state)])
            is_money = source == RESULT and before[-1:] in english.CURRENCIES
            yield _as_amount(text, before[-1]) if is_money else text


def _as_amount(text: str, currency: str) -> str:
    """A tool's 149.5, or its "£149.50", after the reply's own "£"."""
    return re.sub(r"^(\d+\.\d)$", r"\g<1>0", text.removeprefix(currency))
