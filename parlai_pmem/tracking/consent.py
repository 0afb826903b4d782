"""When an action may commit: after a yes to a question that showed its arguments."""

from parlai_pmem.text import english
from parlai_pmem.text.moves import HESITANT, NEVER_MIND, NO, YES
from parlai_pmem.text.tokens import name_words, phrase
from parlai_pmem.tools.outcomes import SUCCEEDED
from parlai_pmem.tools.signatures import Parameter, Tool, same_arguments
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.state import NAMED_BY_SYSTEM, DialogState
from parlai_pmem.values.dialog_values import same
from parlai_pmem.values.quantities import TEXT


def has_consent(tool: Tool, heard: Heard, state: DialogState) -> bool:
    """The live loop's standard, which is stricter than most logs'."""
    return (
        has_agreed(tool, state)
        and not state.missing(tool)
        and may_propose(tool, state)
        and not unshown(tool, state)
        and _is_plain_yes(tool, heard, state)
    )


def has_agreed(tool: Tool, state: DialogState) -> bool:
    """The last question was whether to call it, and got a yes that changed no argument."""
    agreed = state.agreed.get(tool.name)
    return agreed is not None and same_arguments(agreed, state.arguments(tool))


def may_propose(tool: Tool, state: DialogState) -> bool:
    return not has_just_done(tool, state) and not is_outdated(tool, state)


def has_just_done(tool: Tool, state: DialogState) -> bool:
    """The latest committing call was this very one, and it succeeded."""
    return still_stands(tool, state) and state.is_current(tool)


def still_stands(tool: Tool, state: DialogState) -> bool:
    """It succeeded, and no other committing call, such as one to cancel it, has followed."""
    times = {name: c.time for name, c in state.calls.items() if state.domain.tools[name].commits}
    is_latest = tool.name == max(times, key=times.__getitem__, default="")
    return is_latest and state.fact(tool.name) == SUCCEEDED


def is_outdated(tool: Tool, state: DialogState) -> bool:
    """It would take the item in focus, though the user has since asked for another kind."""
    if not (state.changed and state.focus and any(each.is_items for each in tool.parameters)):
        return False
    numbers, row = state.domain.slot_numbers, state.values.row(state.focus)
    own = {numbers[each.slot] for each in tool.parameters}
    wanted = {
        slot: values
        for slot in state.changed - own
        if (values := state.believed(slot)) and state.beliefs[slot].time > state.focused_at
    }
    if state.last_search:
        return any(numbers[slot] in wanted for slot in changed_since_search(state))
    return not all(each.admits(row) for each in state.criteria(wanted))


def changed_since_search(state: DialogState) -> set[str]:
    """The slots that the last search had another value for than the user now wants."""
    if not (search := state.last_search):
        return set()
    passed, numbers = state.calls[search.name].arguments, state.domain.slot_numbers
    return {
        each.slot
        for each in search.parameters
        if numbers[each.slot] in state.changed and (wanted := state.believed(numbers[each.slot]))
        if not same(wanted, passed.get(each.name, wanted))
    }


def unshown(tool: Tool, state: DialogState) -> list[Parameter]:
    """The arguments that the user hasn't been told. An id needn't be, once its item is named."""

    def is_shown(parameter: Parameter) -> bool:
        values, names = state.argument(parameter), (parameter.slot, *parameter.sources)
        return not values or any(same(state.shown.get(name, ()), values) for name in names)

    def must_be_shown(parameter: Parameter) -> bool:
        is_figure = parameter.type != "str" and bool(parameter.sources)
        return parameter.is_users or is_figure or state.domain.kind_of(parameter.slot) != TEXT

    hidden = [each for each in tool.parameters if must_be_shown(each) and not is_shown(each)]
    if hidden or state.items.get(state.focus, 0) & NAMED_BY_SYSTEM:
        return hidden
    return [each for each in tool.parameters if each.is_items and not each.is_users]


def _is_plain_yes(tool: Tool, heard: Heard, state: DialogState) -> bool:
    """It may repeat the call's values and the tool's name, and says nothing else."""
    text, own = heard.text, {state.domain.slot_numbers[each.slot] for each in tool.parameters}
    for each in reversed(heard.findings):
        if (slot := state.values.slot_of(each.keys[0])) in own or slot not in state.changed:
            text = f"{text[: each.start]} {text[each.end :]}"
    names = (tool.name, *(each.name for each in tool.parameters))
    own_words = {word for name in names for word in name_words(name)}
    if phrase(heard.text) in tool.yeses or english.commands(text, tool.verb):
        return True
    in_words = english.is_yes(heard.text) and english.says_only_yes(text, own_words)
    if english.UNDOING & own_words:  # then "cancel it" is a yes, and "I'll take it" is none
        return in_words
    return _is_sure_yes(heard, text, in_words)


def says_yes(heard: Heard, state: DialogState) -> bool:
    """To a plain reply's question. `state` is from before the turn, which may change no value."""
    changes = any(
        each.keys != state.beliefs[each.slot].keys
        for each in heard.beliefs
        if each.slot in state.beliefs and each.slot not in state.domain.anchors
    )
    names_another = any(item != state.focus for item in heard.items)
    if (
        changes
        or names_another
        or heard.limits
        or heard.contested
        or any(f.is_ruled_out for f in heard.findings)
    ):
        return False
    text = heard.text
    for each in reversed(heard.findings):
        text = f"{text[: each.start]} {text[each.end :]}"
    in_words = english.is_yes(text) and english.says_only_yes(text, set())
    is_logged = " ".join(heard.words) in state.domain.habits.yeses
    return is_logged or _is_sure_yes(heard, text, in_words and heard.move not in HESITANT)


def _is_sure_yes(heard: Heard, rest: str, in_words: bool) -> bool:
    """By its move; or by English's plain words for yes, if its move is no refusal.

    `rest` is its text without the values that it only repeats.
    """
    is_sure = bool(heard.meaning and heard.meaning.is_sure(YES)) and not english.may_qualify(rest)
    return is_sure or (in_words and heard.move not in (NO, NEVER_MIND))
