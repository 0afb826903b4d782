"""Reasons not to follow the policy's first choice in a live conversation."""

from collections.abc import Callable, Sequence

from parlai_pmem.assistant.choices import Decision
from parlai_pmem.assistant.familiarity import familiarity
from parlai_pmem.assistant.model import AssistantModel
from parlai_pmem.assistant.scope import is_in_scope, like_training, questions_in
from parlai_pmem.ranking.inputs.featurizer import Featurizer
from parlai_pmem.ranking.ranking import Choice
from parlai_pmem.replies.inventory import INFORM, OFFER, REQUEST
from parlai_pmem.replies.templates import ITEM, STATED, WITHHELD, Action
from parlai_pmem.text import english
from parlai_pmem.text.moves import CORRECTION, OTHER, QUESTION, REFUSALS, YES
from parlai_pmem.text.tokens import phrase
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.tracking import consent
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.habits import tokens_of
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.rendering import holds, settled
from parlai_pmem.tracking.state import NAMED_BY_USER, RETURNED, DialogState

_CLOSE, _LIKELY = 0.6, 0.2  # of a runner-up: beside the best, and by itself
_HINTED = 0.1  # the exemplars' score of an answer that the policy has chosen
_AS_LOGGED = 0.99  # the probability of being in scope that only the logs' own words reach


def how_known(heard: Heard, state: DialogState, model: AssistantModel) -> float:
    """From 1 down to 0, where the turn is declined. `state` has taken it in."""
    featurizer = model.policy.featurizer
    if featurizer.interpreter:
        return float(is_in_scope(heard, state, featurizer, model.config.caution))
    known = familiarity(heard, state, featurizer.lexicon)
    return known * (known >= model.thresholds.familiarity)


def support(choices: Sequence[Choice], state: DialogState) -> float:
    """Doubt about the wording, or which item to offer, is none about what the user meant."""
    domain, first = state.domain, choices[0].action

    def gist(action: Action) -> object:
        number = domain.number(action.template)
        move = domain.move_of(number) if domain.has_free_wording else action.template
        return move, is_offer(action, state) or action.items, action.keys

    return sum(each.probability for each in choices if gist(each.action) == gist(first))


def is_offer(action: Action, state: DialogState) -> bool:
    """Of a result that nobody has named yet."""
    domain = state.domain
    return (
        domain.may_offer(domain.number(action.template))
        and state.items.get(action.item) == RETURNED
    )


def likely_questions(choices: Sequence[Choice], domain: Domain) -> list[str]:
    """The builder's example of each of two answers that are about as likely."""
    if len(choices) < 2 or choices[1].probability < max(_CLOSE * choices[0].probability, _LIKELY):
        return []
    first, second = (domain.reply_of(domain.number(c.action.template)) for c in choices[:2])
    is_askable = first and second and first is not second and first.asked_as and second.asked_as
    return [first.asked_as[0], second.asked_as[0]] if is_askable and first and second else []


def asked_for(heard: Heard, model: AssistantModel) -> str:
    """The name of the reply that answers the questions that it is like, or ""."""
    meaning, interpreter = heard.meaning, model.interpreter
    return interpreter.exemplars.asked(meaning.vector) if meaning and interpreter else ""


def sole_answer(heard: Heard, state: DialogState, model: AssistantModel) -> Action | None:
    """A plain answer that a question's words alone call for, wherever the dialog stands."""
    name, interpreter = asked_for(heard, model), model.interpreter
    is_question = heard.move == QUESTION or not heard.findings or "?" in heard.text
    if not (interpreter and name in interpreter.exemplars.sole and is_question) or heard.items:
        return None
    template = next(each for each in state.domain.replies if each.name == name).wordings[0].template
    condition = state.domain.conditions.get(state.domain.number(template), {})
    return Action(template) if holds(condition, state) else None


def refuses_tool(action: Action, heard: Heard, state: DialogState) -> bool:
    """The reply would ask whether to cancel, where the user said "Don't cancel it"."""
    reply = state.domain.reply_of(state.domain.number(action.template))
    verbs = {state.domain.tools[tool].verb for tool in reply.confirms} if reply else set()
    is_same = not heard.findings and action.item in (0, state.focus)
    return is_same and any(english.rules_out(heard.text, verb) for verb in verbs)


def as_logs_go_on(decision: Decision, heard: Heard, before: DialogState) -> Decision:
    """After a repair, the policy may have lost the thread. A yes or a no still means the same."""
    domain = before.domain
    is_answer = heard.move in (YES, *REFUSALS) and heard.move in domain.shown_after(before.asked)
    if not is_answer or heard.findings or decision.barred or domain.has_free_wording:
        return decision
    follows = domain.habits.follows[domain.habit_of(before.asked)]
    return _among(decision, lambda number: domain.habit_of(number) in follows, domain)


def past_settled_question(decision: Decision, state: DialogState, before: DialogState) -> Decision:
    """ "Any will do" goes on with the task, though no logged user said it."""
    domain = state.domain
    asked = [domain.slot_numbers[name] for name in before.asked_slots]
    if not (domain.worded_freely and state.takes_any(asked)):
        return decision

    def goes_on(number: int) -> bool:
        reply = domain.reply_of(number)
        return not reply or bool(
            reply.condition or reply.confirms or {OFFER, REQUEST} & {*reply.acts}
        )

    return _among(decision._replace(share=1.0, barred=None), goes_on, domain)


def past_given_arguments(decision: Decision, state: DialogState) -> Decision:
    """A declared tool's question isn't asked of a user who has given that value unasked."""
    domain = state.domain
    given = {f"ask_{name}" for name, each in domain.parameters.items() if state.argument(each)}

    def is_open(number: int) -> bool:
        reply = domain.reply_of(number)
        return not (reply and reply.name in given)

    return _among(decision, is_open, domain)


def _among(decision: Decision, is_fit: Callable[[int], bool], domain: Domain) -> Decision:
    """Only the choices whose template is fit, if there are any."""
    fit = [each for each in decision.choices if is_fit(domain.number(each.action.template))]
    if not fit or fit[0] is decision.choices[0]:
        return decision
    total = sum(each.probability for each in fit) or 1
    choices = [each._replace(probability=each.probability / total) for each in fit]
    return decision._replace(choices=choices, keeps_floor=False)


def starts_anew(heard: Heard, state: DialogState) -> bool:
    """A whole new request, where the logs show none. `state` is from before the turn."""
    domain = state.domain
    tokens = tokens_of(heard, domain.gazetteer.slots)
    is_request = heard.move == OTHER and len(heard.beliefs) > 1 and not heard.items
    return is_request and set(tokens).isdisjoint(domain.shown_after(state.asked))


def is_no_answer(action: Action, heard: Heard, before: DialogState, model: AssistantModel) -> bool:
    """To a remark or a question that the logs lack at this point, only an answer to it will do."""
    domain, meaning, interpreter = before.domain, heard.meaning, model.interpreter
    is_bare = not (heard.findings or heard.beliefs or heard.limits or heard.items)
    if not (meaning and interpreter and is_bare) or heard.move in (YES, *REFUSALS):
        return False
    reply = domain.reply_of(number := domain.number(action.template))
    is_logged = domain.habit_of(number) in domain.habits.follows.get(
        domain.habit_of(before.asked), ()
    )
    shown = domain.shown_after(before.asked)
    is_expected = (
        not {QUESTION, OTHER, heard.move}.isdisjoint(shown) or not shown or before.asked < 0
    )
    if domain.has_free_wording or action.template == WITHHELD or (is_logged and is_expected):
        return False
    exemplars = interpreter.exemplars
    if not reply or reply.name not in exemplars.replies:
        return like_training(meaning, interpreter) < _AS_LOGGED
    return exemplars.answers(meaning.vector)[1 + exemplars.replies.index(reply.name)] < _HINTED


def asks_several(heard: Heard, featurizer: Featurizer) -> bool:
    """Questions with different answers, of which the policy would give only one."""
    if not (interpreter := featurizer.interpreter):
        return False
    return (
        len(
            {interpreter.exemplars.asked(q.vector) for q in questions_in(heard, interpreter)} - {""}
        )
        > 1
    )


def tells_of_named_item(action: Action, heard: Heard, state: DialogState) -> bool:
    """The user named both the item and the detail, so the policy's doubts don't matter."""
    reply = state.domain.reply_of(state.domain.number(action.template))
    told = reply.acts.get(INFORM, ()) if reply else ()
    return heard.items == (state.focus,) and any(each in state.requested for each in told)


def asks_of_unknown_item(heard: Heard, state: DialogState, featurizer: Featurizer) -> bool:
    """ "The number of Pizza Hut?" mustn't get that of the item in focus."""
    if not state.requested or heard.items:
        return False
    return any(
        phrase(heard.text[start:end]) not in featurizer.lexicon
        for start, end in english.owners(heard.text)
        if not any(each.start <= start < each.end for each in heard.findings)
    )


def corrects_nothing(heard: Heard, state: DialogState) -> bool:
    """As "wrong date" does, or "make it Atlantis"."""
    is_correction = heard.meaning and heard.meaning.is_sure(CORRECTION)
    return bool(
        is_correction and state.beliefs and not heard.findings and not heard.has_stray_value
    )


def with_latest_values(action: Action, state: DialogState) -> Action | None:
    numbers, stated = state.domain.slot_numbers, action.template.stated
    keys = []
    for placeholder, key in zip(stated, action.keys, strict=True):
        belief = state.beliefs.get(numbers[placeholder.name])
        if belief and (len(belief.keys) != 1 or stated.count(placeholder) > 1):
            return None
        keys.append(belief.keys[0] if belief else key)
    return action._replace(keys=tuple(keys))


def confirmations(tool: Tool, state: DialogState) -> list[Choice]:
    """The builder's questions that could ask consent for it now."""
    actions = (
        Action(template, (state.focus,) * template.items)
        for reply in state.domain.replies
        for template, own in reply.wordings
        if tool.name in reply.confirms and holds({**reply.condition, **own}, state)
        if not template.stated and template.items <= bool(state.focus)
    )
    return [Choice(action, 1.0) for action in actions if can_be_said_again(action, state)]


def can_be_said_again(action: Action, state: DialogState) -> bool:
    """It is a question, or an offer of the item in focus, and still has its values."""
    bound = (each for each in action.template.placeholders if each.source not in (ITEM, STATED))
    is_current = action.items in ((), (state.focus,), state.listed)
    return is_current and all(settled(each, state) for each in bound)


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
