"""Varies training dialogs in ways that live users do, and that logs often lack.

The dialogs' spans are the tagger's, and move with their words.
"""

import random
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, pairwise

from parlai_pmem.dialogs.events import Call, Dialog, Result, Say, Span, Turn, UserTurn
from parlai_pmem.moves.phrases import phrases
from parlai_pmem.replies.inventory import ApprovedReply
from parlai_pmem.text.moves import COURTESIES, QUESTION, REFUSALS, YES
from parlai_pmem.text.tokens import has_digits
from parlai_pmem.tools.search import search
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.look_ups import look_up_arguments
from parlai_pmem.tracking.rendering import render
from parlai_pmem.tracking.replay import Reader

Varied = tuple[Dialog, Container[int]]  # with those of its turns that are now only context

_REWORDED = (YES, *REFUSALS, *COURTESIES)
_WAYS = 50  # to say each, or a few more
_ASIDE = 0.3  # the chance that a dialog gets one of the builder's own questions


def vary(dialog: Dialog, reader: Reader, chance: float) -> Varied:
    domain = reader.domain
    if domain.derived(_with_examples) and random.random() < _ASIDE:
        return _with_aside(dialog, random.choice(domain.derived(_with_examples))), ()
    if domain.habits.answers and not domain.has_free_wording and random.random() < 3 * chance:
        dialog = _reword_moves(dialog, reader)
        if random.random() < 0.4:
            return _with_side_question(dialog, reader), ()
    if random.random() < chance:
        dialog = _merge_opening(dialog)
        if domain.grounded and random.random() < 0.5:
            dialog = _volunteer_answers(dialog, reader)
    if random.random() < chance and domain.grounded:
        dialog = _answer_out_of_turn(dialog, reader)
    if random.random() < chance / 2 and dialog.profile:
        return _hide_part_of_profile(dialog, reader)
    if random.random() < chance * 2 and domain.grounded:
        return _delay_change_of_mind(dialog, reader)
    return dialog, ()


def example_dialogs(domain: Domain) -> Iterator[Dialog]:
    """The builder's `asked_as`, each with its reply."""
    for reply in domain.derived(_with_examples):
        yield from (Dialog((UserTurn(text), Say("", reply=reply.name))) for text in reply.asked_as)


def _with_examples(domain: Domain) -> list[ApprovedReply]:
    return [reply for reply in domain.replies if reply.asked_as]


def _with_aside(dialog: Dialog, reply: ApprovedReply) -> Dialog:
    places = [at for at, turn in enumerate(dialog.turns) if isinstance(turn, UserTurn)]
    at = random.choice([0, *places]) if places else 0
    aside = UserTurn(random.choice(reply.asked_as)), Say("", reply=reply.name)
    return dialog.with_turns((*dialog.turns[:at], *aside, *dialog.turns[at:]))


def _reword_moves(dialog: Dialog, reader: Reader) -> Dialog:
    """Logs have a few ways to say yes or no, and people many."""
    domain, turns = reader.domain, list(dialog.turns)
    for at, turn in enumerate(turns):
        if isinstance(turn, UserTurn) and (move := _move_of(turn, reader)) in _REWORDED:
            # Where the logs show only one kind of refusal, the other means the same.
            is_either = move in REFUSALS and not domain.derived(_tells_refusals_apart)
            move = random.choice(REFUSALS) if is_either else move
            turns[at] = UserTurn(random.choice(phrases(move)[:: len(phrases(move)) // _WAYS]))
    return dialog.with_turns(turns)


def _tells_refusals_apart(domain: Domain) -> bool:
    return any(set(REFUSALS) <= set(moves) for moves in domain.habits.answers.values())


def _move_of(turn: UserTurn, reader: Reader) -> str:
    """Of a turn without values, if it is sure."""
    return "" if turn.spans else reader.bare_move(turn.text)


def _with_side_question(dialog: Dialog, reader: Reader) -> Dialog:
    """Asks one of the dialog's questions in place of an answer, and ends there."""
    turns = dialog.turns

    def is_plain(turn: Turn) -> bool:
        return isinstance(turn, Say) and not (turn.result or turn.is_look_up)

    asked = [
        at
        for at, (turn, answer) in enumerate(pairwise(turns))
        if isinstance(turn, UserTurn) and is_plain(answer) and not answer.text.endswith("?")
        if _move_of(turn, reader) == QUESTION
    ]
    if not asked:
        return dialog
    question, answer = turns[(end := random.choice(asked)) : end + 2]
    guessed = reader.guess(answer.text)
    has_values = guessed.template.placeholders or has_digits(answer.text)
    places = [
        at
        for at in range(end - 1)
        if is_plain(turns[at]) and isinstance(turns[at + 1], UserTurn)
        if not has_values or _is_last_item(turns[at:end], reader)
    ]
    if not places:
        return dialog
    return dialog.with_turns((*turns[: random.choice(places) + 1], question, answer))


def _is_last_item(turns: Sequence[Turn], reader: Reader) -> bool:
    """Whether the first of these names an item, and no later one names another."""
    first, *later = (reader.guess(each.text).item for each in turns if isinstance(each, Say))
    return bool(first) and set(later) <= {0, first}


def _hide_part_of_profile(dialog: Dialog, reader: Reader) -> Varied:
    """Which new item comes next may now be anyone's guess, so that isn't learnt."""
    kept = {name: value for name, value in dialog.profile.items() if random.random() < 0.5}
    first_named: dict[int, int] = {}
    for at, turn in enumerate(dialog.turns if reader.domain.grounded else ()):
        if isinstance(turn, Say) and (item := reader.candidate(turn.text).item):
            first_named.setdefault(item, at)
    taken = {source for each in reader.domain.parameters.values() for source in each.sources}
    kept |= {
        name: value for name, value in dialog.profile.items() if f"profile.{name.lower()}" in taken
    }
    return replace(dialog, profile=kept), set(first_named.values())


def _merge_opening(dialog: Dialog) -> Dialog:
    """Drops a first reply that only bridges two user turns: people greet and ask in one go."""
    match dialog.turns:
        case [UserTurn() as first, Say(result=None, is_look_up=False), UserTurn() as second, *rest]:
            return dialog.with_turns([_joined(first, second), *rest])
    return dialog


def _volunteer_answers(dialog: Dialog, reader: Reader) -> Dialog:
    """Has the user state at once the values that the system had to ask for."""
    gazetteer = reader.domain.gazetteer
    turns: list[Turn] = []
    stated: set[str] = set()
    request: tuple[int, UserTurn] | None = None  # the user's last turn that stays where it was
    for at, turn in enumerate(dialog.turns):
        if not isinstance(turn, UserTurn):
            if (
                isinstance(turn, Call)
                or turn.is_look_up
                or turn.result
                or reader.candidate(turn.text).template.placeholders
            ):
                return dialog.with_turns((*turns, *dialog.turns[at:]))
            turns.append(turn)
            continue
        keys = [] if turn.spans else [mention.keys for mention in gazetteer.find(turn.text)[1]]
        slots = {span.slot for span in turn.spans} | {
            gazetteer.slots[gazetteer.slot_of[each[0]]] for each in keys
        }
        is_plain = all(len(each) == 1 and gazetteer.is_in_kb(each[0]) for each in keys)
        if request and request[0] < len(turns) - 1 and slots and is_plain and not slots & stated:
            turns.pop()  # the question
            request = request[0], _joined(request[1], turn)
            turns[request[0]] = request[1]
        else:
            request = len(turns), turn
            turns.append(turn)
        stated |= slots
    return dialog.with_turns(turns)


def _answer_out_of_turn(dialog: Dialog, reader: Reader) -> Dialog:
    """Has the user give the next question's answer, so that the system must ask again."""

    def is_exchange(question: Turn, answer: Turn) -> bool:
        is_answer = isinstance(answer, UserTurn) and len(answer.spans) == 1
        is_plain = isinstance(question, Say) and not (question.result or question.is_look_up)
        return is_answer and is_plain and not reader.candidate(question.text).template.placeholders

    turns = dialog.turns
    places = [
        at
        for at in range(len(turns) - 3)
        if is_exchange(*turns[at : at + 2]) and is_exchange(*turns[at + 2 : at + 4])
        if turns[at].text != turns[at + 2].text and turns[at].text.endswith("?")
    ]
    if not places:
        return dialog
    question, answer, _, other = turns[(at := random.choice(places)) : at + 4]
    return dialog.with_turns((*turns[:at], question, other, question, answer, *turns[at + 4 :]))


def _joined(first: UserTurn, second: UserTurn) -> UserTurn:
    shift = len(first.text) + 1
    moved = (Span(slot, start + shift, end + shift) for slot, start, end in second.spans)
    return UserTurn(f"{first.text} {second.text}", (*first.spans, *moved))


def _delay_change_of_mind(dialog: Dialog, reader: Reader) -> Varied:
    """Lets the user hear some offers before correcting a look-up.

    A log may show no results for a look-up that was corrected at once. Live, it has results, and
    the system offers them. So replay here how a later look-up went on, with this one's items.
    """
    turns, blank = dialog.turns, reader.delexicalizer.blank
    look_ups = [
        (at, turn) for at, turn in enumerate(turns) if isinstance(turn, Say) and turn.is_look_up
    ]
    for (first, corrected), (second, later) in pairwise(look_ups):
        if corrected.result or not isinstance(turns[first + 1], UserTurn) or not later.result:
            continue
        given = {
            slot: (value,)
            for slot, value in look_up_arguments(reader.candidate(corrected.text), blank)
        }
        items = list(search(reader.domain.gazetteer, blank.criteria(given)))
        end = next((at for at, _ in look_ups if at > second), len(turns))
        pauses = [at for at in range(second + 2, end) if isinstance(turns[at], UserTurn)]
        if items and pauses:
            result = Result(reader.domain.gazetteer.names(items))
            stop = pauses[min(int(random.expovariate(0.5)), len(pauses) - 1)]
            replay = _about(items, turns[second + 1 : stop], reader)
            turns = (
                *turns[:first],
                corrected._replace(result=result),
                *replay,
                *turns[first + 1 :],
            )
            return dialog.with_turns(turns), range(first + 1, first + 1 + len(replay))
    return dialog, ()


def _about(items: Sequence[int], turns: Sequence[Turn], reader: Reader) -> list[Turn]:
    """The same turns, with the system speaking of these items instead."""
    supply = cycle(random.sample(items, min(len(items), len(turns))))
    stand_ins: dict[int, int] = {}
    retold = []
    for turn in turns:
        if (
            isinstance(turn, Say)
            and (action := reader.candidate(turn.text)).item
            and len(action.items) == 1
        ):
            item = stand_ins[action.item] = stand_ins.get(action.item) or next(supply)
            turn = turn._replace(
                text=render(action._replace(items=(item,)), reader.delexicalizer.blank)
            )
        retold.append(turn)
    return retold
