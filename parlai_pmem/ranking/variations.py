"""Varies training dialogs in ways that live users do, and that logs often lack."""

import random
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import cycle, pairwise

from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog, Turn
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.state import DialogState


def vary(dialog: Dialog, domain: Domain, chance: float) -> tuple[Dialog, Container[int]]:
    """The dialog, perhaps varied, and those of its turns that are now only context."""
    if random.random() < chance:
        dialog = _merge_opening(dialog)
        if domain.grounded and random.random() < 0.5:
            dialog = _volunteer_answers(dialog, domain)
    if random.random() < chance / 2 and dialog.profile:
        return _hide_part_of_profile(dialog, domain)
    if random.random() < chance * 2 and domain.grounded:
        return _delay_change_of_mind(dialog, domain)
    return dialog, ()


def _hide_part_of_profile(dialog: Dialog, domain: Domain) -> tuple[Dialog, Container[int]]:
    """Which new item comes next may now be anyone's guess, so that isn't learnt."""
    kept = {name: value for name, value in dialog.profile.items() if random.random() < 0.5}
    first_named: dict[int, int] = {}
    for at, turn in enumerate(dialog.turns):
        if turn.speaker == SYSTEM and (item := domain.parse(turn.text).item):
            first_named.setdefault(item, at)
    return replace(dialog, profile=kept), set(first_named.values())


def _merge_opening(dialog: Dialog) -> Dialog:
    """Drops a first reply that only bridges two user turns: people greet and ask in one go."""
    if [turn.speaker for turn in dialog.turns[:3]] != [USER, SYSTEM, USER]:
        return dialog
    if dialog.turns[1].results or dialog.turns[1].is_look_up:
        return dialog
    return replace(dialog, turns=(_joined(dialog.turns[0], dialog.turns[2]), *dialog.turns[3:]))


def _volunteer_answers(dialog: Dialog, domain: Domain) -> Dialog:
    """Has the user state at once the knowledge base's values that the system had to ask for."""
    turns: list[Turn] = []
    stated: set[int] = set()
    request_end = 0  # the place after the user's last turn that stays where it was
    for at, turn in enumerate(dialog.turns):
        if turn.speaker == SYSTEM:
            if turn.is_look_up or turn.results or domain.parse(turn.text).template.holes:
                return replace(dialog, turns=(*turns, *dialog.turns[at:]))
            turns.append(turn)
            continue
        keys = [mention.keys for mention in domain.find(turn.text)[1]]
        slots = {domain.values.slot_of[each[0]] for each in keys}
        is_plain = all(len(each) == 1 and domain.values.is_in_kb(each[0]) for each in keys)
        if 0 < request_end < len(turns) and keys and is_plain and not slots & stated:
            turns.pop()  # the question
            turns[request_end - 1] = _joined(turns[request_end - 1], turn)
        else:
            turns.append(turn)
            request_end = len(turns)
        stated |= slots
    return replace(dialog, turns=tuple(turns))


def _joined(first: Turn, second: Turn) -> Turn:
    return Turn(USER, f"{first.text} {second.text}")


def _delay_change_of_mind(dialog: Dialog, domain: Domain) -> tuple[Dialog, Container[int]]:
    """Lets the user hear some offers before correcting a look-up.

    A log may show no results for a look-up that was corrected at once. Live, it has results, and
    the system offers them. So replay here how a later look-up went on, with this one's items.
    """
    turns = dialog.turns
    look_ups = [at for at, turn in enumerate(turns) if turn.is_look_up]
    for first, second in pairwise(look_ups):
        if turns[first].results or turns[first + 1].speaker != USER or not turns[second].results:
            continue
        items = list(DialogState(domain).look_up(turns[first].text))
        end = next((at for at in look_ups if at > second), len(turns))
        pauses = [at for at in range(second + 2, end) if turns[at].speaker == USER]
        if items and pauses:
            names = domain.values.names(items)
            stop = pauses[min(int(random.expovariate(0.5)), len(pauses) - 1)]
            replay = _about(items, turns[second + 1 : stop], domain)
            turns = (
                *turns[:first],
                turns[first]._replace(results=names),
                *replay,
                *turns[first + 1 :],
            )
            return replace(dialog, turns=turns), range(first + 1, first + 1 + len(replay))
    return dialog, ()


def _about(items: Sequence[int], turns: Sequence[Turn], domain: Domain) -> list[Turn]:
    """The same turns, with the system speaking of these items instead."""
    supply = cycle(random.sample(items, min(len(items), len(turns))))
    stand_ins: dict[int, int] = {}
    retold = []
    for turn in turns:
        if turn.speaker == SYSTEM and (response := domain.parse(turn.text)).item:
            item = stand_ins[response.item] = stand_ins.get(response.item) or next(supply)
            turn = turn._replace(text=response._replace(item=item).render(domain.values, {}))
        retold.append(turn)
    return retold
