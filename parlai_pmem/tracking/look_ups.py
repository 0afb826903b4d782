"""What an `api_call`, or a reply such as "Let me check", searches by."""

from collections.abc import Callable
from functools import cache

from parlai_pmem.replies.templates import ARGUMENT, Action, Template
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.state import DialogState


def look_up_arguments(action: Action, state: DialogState) -> list[tuple[int, str]]:
    """Each (slot, value) in its placeholders or its text. A reply goes by the belief state."""
    template, values, domain = action.template, state.values, state.domain
    if not template.is_look_up:
        return [(slot, value) for slot in state.beliefs for value in state.believed(slot)]
    stated = zip(template.stated, action.keys, strict=False)
    return [
        *((domain.slot_numbers[each.name], values.spell(key)) for each, key in stated),
        *(
            (domain.slot_numbers[each.name], value)
            for each in template.placeholders
            if each.source == ARGUMENT
            for value in state.slot_value(each.name)
        ),
        *(
            (values.slot_of(key), values.spell(key))
            for key in domain.derived(_plain_keys)(template)
        ),
    ]


def _plain_keys(domain: Domain) -> Callable[[Template], list[int]]:
    find = domain.gazetteer.find
    return cache(
        lambda template: [each.keys[0] for part in template.parts for each in find(part)[1]]
    )
