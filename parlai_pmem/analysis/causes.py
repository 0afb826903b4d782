"""Why a ranker's turn was wrong, as far as the dialog's state tells."""

from collections.abc import Sequence

import torch

from parlai_pmem.analysis.mistakes import Cause
from parlai_pmem.analysis.questions import Question, with_placeholders
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.dialogs.events import Call
from parlai_pmem.ranking.inputs.transcript import MENTION_FIELDS
from parlai_pmem.ranking.inputs.vocabulary import unpack
from parlai_pmem.ranking.layers.scores import IMPOSSIBLE
from parlai_pmem.ranking.ranking import Choice, Ranking
from parlai_pmem.replies.templates import ARGUMENT, COUNT, RESULT, WITHHELD, Action
from parlai_pmem.tracking import consent
from parlai_pmem.tracking.rendering import holds, settled
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.values.dialog_values import same


def causes_of(
    ranker: Ranker, batch: Sequence[Question], ranking: Ranking, chosen: Sequence[Sequence[Choice]]
) -> list[Cause | None]:
    """None for each turn that is right."""
    places = [ranking.candidates.locate(each.answer.text, each.action) for each in batch]
    nowhere = (0,) * (1 + ranking.candidates.width)
    scores = ranking.scores.of(torch.tensor([each or nowhere for each in places])).tolist()
    causes: list[Cause | None] = []
    for question, choices, place, score in zip(batch, chosen, places, scores, strict=True):
        label, state = (question.answer.text, question.action), question.transcript.state
        if ranking.is_right(label, choices, state):
            causes.append(None)
            continue
        expected = with_placeholders(question.action, ranker)
        if not place or expected.template == WITHHELD:
            tool = expected.template.tool
            causes.append(Cause("no tool", (tool,)) if tool else Cause("no reply"))
        elif score < IMPOSSIBLE / 2 or not choices:
            causes.append(_why_barred(question, expected))
        else:
            causes.append(
                _why_lost(question, expected, with_placeholders(choices[0].action, ranker))
            )
    return causes


def differing_items(expected: Action, given: Action) -> tuple[int, int] | None:
    """The first item that was given in place of another, and that other."""
    pairs = zip(given.items, expected.items, strict=False)
    return next(((one, other) for one, other in pairs if one and other and one != other), None)


def _why_lost(question: Question, expected: Action, given: Action) -> Cause:
    state, template = question.transcript.state, expected.template
    domain = state.domain
    reply, other = (domain.reply_of(domain.number(each.template)) for each in (expected, given))
    if given.template != template and not (reply and reply is other):
        if slots := _misheard(question, expected):
            return Cause("value", tuple(slots))
        # Only a reply that answers the user can be taught by example questions.
        is_answer = (
            reply and question.transcript.unanswered and not (template.tool or template.is_look_up)
        )
        return Cause("reply", (reply.name,) if reply and is_answer else ())
    if differing_items(expected, given):
        return Cause("item") if _knows_items(expected, state) else Cause("no item")
    if given.template != template:
        return Cause("wording", (reply.name,) if reply else ())
    pairs = zip(template.stated, expected.keys, given.keys, strict=False)
    stated = [placeholder.name for placeholder, key, taken in pairs if key != taken]
    return Cause("value", tuple(dict.fromkeys([*stated, *_misheard(question, expected)])))


def _why_barred(question: Question, expected: Action) -> Cause:
    state, template = question.transcript.state, expected.template
    domain = state.domain
    if tool := domain.tools.get(template.tool):
        if slots := [each.slot for each in state.missing(tool)] or _misheard(question, expected):
            return Cause("no value", tuple(slots))
        if tool.follows_yes and not consent.has_agreed(tool, state):
            return Cause("no consent", (tool.name,))
        return Cause("barred")
    unsettled = [each for each in template.placeholders if not settled(each, state)]
    slots = [each.name for each in unsettled if each.source == ARGUMENT]
    if slots := slots + _unstated(question, expected):
        return Cause("no value", tuple(dict.fromkeys(slots)))
    if fields := [each.label for each in unsettled if each.source in (RESULT, COUNT)]:
        return Cause("no result", tuple(fields))
    if not _knows_items(expected, state):
        return Cause("no item")
    condition = domain.conditions.get(domain.number(template), {})
    facts = [n for n, values in condition.items() if not holds({n: values}, state, expected.item)]
    return Cause("condition", tuple(facts)) if facts else Cause("barred")


def _knows_items(action: Action, state: DialogState) -> bool:
    return all(item in state.items for item in action.items)


def _unstated(question: Question, expected: Action) -> list[str]:
    """The slots whose expected value nobody is known to have said."""
    said = unpack(question.transcript.query().mentions)[:: len(MENTION_FIELDS)]
    pairs = zip(expected.template.stated, expected.keys, strict=False)
    return [placeholder.name for placeholder, key in pairs if key not in said]


def _misheard(question: Question, expected: Action) -> list[str]:
    """The slots for which the state has another value than the logged turn shows."""
    state, answer = question.transcript.state, question.answer
    if isinstance(answer, Call) and (tool := state.domain.tools.get(answer.name)):
        logged, own = state.read_arguments(tool, answer.arguments), state.arguments(tool)
        return [
            each.slot
            for each in tool.parameters
            if not same(logged.get(each.name, ()), own.get(each.name, ()))
        ]
    shown = ((state.domain.gazetteer.slots[slot], key) for slot, key in expected.shown if key)
    return [n for n, key in shown if not same(state.slot_value(n), [state.values.spell(key)])]
