"""Bars the actions that a dialog's state doesn't allow, whatever the network scores them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from parlai_pmem.devices import on_host, send
from parlai_pmem.ranking.inputs.candidates import Candidates
from parlai_pmem.ranking.layers.scores import IMPOSSIBLE, Scores
from parlai_pmem.replies.inventory import REQUEST, WHICH_ITEM, Condition
from parlai_pmem.replies.templates import ITEM, STATED, Placeholder, Template
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.tracking import consent
from parlai_pmem.tracking.rendering import holds, settled
from parlai_pmem.tracking.state import OFFERED, RETURNED, DialogState


class _Needs(NamedTuple):
    template: Template
    placeholders: list[Placeholder]  # that the state must settle
    condition: Condition  # of the state, and of the item in focus
    confirmed: list[Tool]  # that it asks consent for
    asks: list[int]  # slots, of which the user must still care about one


class Guards:
    """Each value needs a source, each reply its condition, and each call its arguments."""

    def __init__(self, candidates: Candidates) -> None:
        self.candidates, domain = candidates, candidates.domain
        self._needs: dict[int, _Needs] = {}
        # By item factor, from 0, where any item may be meant.
        self._of_items: dict[int, Condition] = {}
        about_focus = []
        for number, template in enumerate(candidates.templates if domain.grounded else ()):
            condition = dict(domain.conditions.get(domain.number(template), {}))
            reply = domain.reply_of(domain.number(template))
            confirmed = [domain.tools[name] for name in reply.confirms] if reply else []
            if template.items:
                about_focus.append(bool(condition.pop(WHICH_ITEM, None)))
            if template.items and not about_focus[-1]:
                confirmed = []  # it may be about another item than the calls so far
                if own := [name for name in condition if name.startswith(f"{ITEM}.")]:
                    self._of_items[len(about_focus) - 1] = {n: condition.pop(n) for n in own}
            bound = [each for each in template.placeholders if each.source not in (ITEM, STATED)]
            is_request = reply and domain.worded_freely and REQUEST in reply.acts
            asks = (
                [domain.slot_numbers[name] for name in reply.asks] if reply and is_request else []
            )
            if condition or bound or confirmed or asks or template.tool or template.items > 1:
                self._needs[number] = _Needs(template, bound, condition, confirmed, asks)
        self._about_focus = np.array(about_focus, bool)

    def restrict(self, scores: Scores, states: Sequence[DialogState]) -> Scores:
        device = scores.keys.device
        if self._needs:
            barred = np.zeros(scores.templates.shape, bool)
            barred[:, list(self._needs)] = [
                [not self._allows(n, state) for n in self._needs.values()] for state in states
            ]
            scores = replace(
                scores, templates=scores.templates.masked_fill(send(barred, device), IMPOSSIBLE)
            )
        if scores.lacks is None:
            return scores
        barred_items = scores.lacks
        if self._about_focus.any():
            is_other = (
                scores.keys[:, 0] != send([state.focus or -1 for state in states], device)[:, None]
            )
            barred_items = barred_items | (
                send(self._about_focus, device)[:, None] & is_other[:, None]
            )
        if self._of_items:
            barred_items = barred_items | self._unfit_items(scores, states)
        return scores.without_items(barred_items)

    def listable(self, template: Template, state: DialogState) -> list[int]:
        """The results that a list may have: those not yet offered, which have its cells."""
        columns = self.candidates.columns_of(template)
        fresh = (
            item for item, flags in state.items.items() if flags & (RETURNED | OFFERED) == RETURNED
        )
        return [item for item in fresh if all(state.values.row(item)[column] for column in columns)]

    def _allows(self, needs: _Needs, state: DialogState) -> bool:
        template, placeholders, condition, confirmed, asks = needs
        if template.tool:
            return may_call(state.domain.tools[template.tool], state)
        return (
            holds(condition, state)
            and not state.takes_any(asks)
            and all(settled(each, state) for each in placeholders)
            and (not confirmed or any(consent.may_propose(tool, state) for tool in confirmed))
            and (template.items < 2 or len(self.listable(template, state)) >= template.items)
        )

    def _unfit_items(self, scores: Scores, states: Sequence[DialogState]) -> torch.Tensor:
        (keys,) = on_host(scores.keys[:, 0])
        unfit = np.zeros((len(states), len(self._about_focus), keys.shape[1]), bool)
        for factor, condition in self._of_items.items():
            for turn, state in enumerate(states):
                unfit[turn, factor] = [
                    not (item and holds(condition, state, item)) for item in keys[turn].tolist()
                ]
        return send(unfit, scores.keys.device)


def may_call(tool: Tool, state: DialogState) -> bool:
    """Consent is held to the logs' own standard here. The live loop holds it to ours."""
    is_repeat = state.last_call == tool.name and state.is_current(tool)
    lacks_yes = tool.follows_yes and not consent.has_agreed(tool, state)
    is_outdated = tool.commits and consent.is_outdated(tool, state)
    return not (state.missing(tool) or is_repeat or lacks_yes or is_outdated)
