"""Reasons not to follow the policy's first choice in a live conversation."""

from collections.abc import Sequence

from parlai_pmem.assistant.choices import Decision
from parlai_pmem.ranking.ranking import Choice
from parlai_pmem.replies.templates import Action
from parlai_pmem.tracking import consent
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.state import NAMED_BY_USER, RETURNED, DialogState


def support(choices: Sequence[Choice], state: DialogState) -> float:
    """Doubt about the wording, or which item to offer, is none about what the user meant."""
    domain, first = state.domain, choices[0].action

    def gist(action: Action) -> object:
        number = domain.number(action.template)
        is_offer = domain.may_offer(number) and state.items.get(action.item) == RETURNED
        move = domain.move_of(number) if domain.has_free_wording else action.template
        return move, is_offer or action.items, action.keys

    return sum(each.probability for each in choices if gist(each.action) == gist(first))


def offers_from_nothing(decision: Decision, state: DialogState) -> bool:
    """After an empty search, the policy may want to offer an earlier item, or any at all."""
    if state.results != 0:
        return False
    if not decision.choices or (decision.barred and not decision.barred.template.tool):
        return True
    action = decision.choices[0].action
    is_new = action.item and not state.items.get(action.item, 0) & NAMED_BY_USER
    return bool(is_new and state.domain.may_offer(state.domain.number(action.template)))


def is_of_outdated_search(action: Action, state: DialogState) -> bool:
    """It speaks of a result of a search that the user has since changed."""
    if not action.items or not (changed := consent.changed_since_search(state)):
        return False
    if action.items != (state.focus,):
        return True
    beliefs, numbers = state.beliefs, state.domain.slot_numbers
    return any(beliefs[numbers[slot]].time > state.focused_at for slot in changed - _booked(state))


def passes_over_new_request(choices: Sequence[Choice], heard: Heard, state: DialogState) -> bool:
    """The user has changed the search, and the policy neither calls nor asks more about it."""
    domain, search = state.domain, state.last_search
    given = {domain.gazetteer.slots[each.slot] for each in heard.beliefs} - _booked(state)
    if not search or heard.items or given.isdisjoint(consent.changed_since_search(state)):
        return False
    for action, _, _ in choices:
        reply = domain.reply_of(domain.number(action.template))
        asks = reply and any(each.slot in reply.asks for each in search.parameters)
        if asks or action.template.tool:
            return False
    return not state.missing(search)


def _booked(state: DialogState) -> set[str]:
    """The slots that committing tools take: the same item may do for another day."""
    tools = (tool for tool in state.domain.tools.values() if tool.commits)
    return {each.slot for tool in tools for each in tool.parameters}
