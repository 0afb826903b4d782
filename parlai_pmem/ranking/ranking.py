"""Reads a batch's scores out as actions and replies, and as the ranks of its labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from parlai_pmem.devices import on_host, send
from parlai_pmem.dialogs.events import Call
from parlai_pmem.ranking.guards import Guards
from parlai_pmem.ranking.layers.scores import IMPOSSIBLE, Scores
from parlai_pmem.replies.inventory import INFORM
from parlai_pmem.replies.templates import WITHHELD, Action
from parlai_pmem.tracking.free_wording import with_answers
from parlai_pmem.tracking.rendering import as_call, render
from parlai_pmem.tracking.state import DialogState

_POOLED = 12  # of the best actions, whose probabilities count towards their move


class Reply(NamedTuple):
    text: str  # empty for a call
    probability: float  # among all that the dialog allows
    alternatives: tuple["Reply", ...] = ()  # the runners-up, best first
    call: Call | None = None
    name: str = ""  # as assistant.yaml has it

    @property
    def label(self) -> str:
        """Its text, or its call as one."""
        return self.call.text if self.call else self.text


class Choice(NamedTuple):
    action: Action
    probability: float
    text: str = ""  # of a listed line, which is said exactly as it is listed


Label = tuple[str, Action]  # a logged turn's text, and what it is read as


class Verdict(NamedTuple):
    right: list[bool]  # for each label that is given
    ranks: list[int]  # likewise
    losses: list[float]  # for each label that is a candidate


def reply_from(choices: Sequence[Choice], state: DialogState) -> Reply:
    """The first, with the others as its alternatives."""
    domain = state.domain
    found: dict[str, Reply] = {}  # two templates can spell one text
    for action, probability, text in choices:
        if action.template.tool:
            reply = Reply("", probability, call=as_call(action, state))
        elif action.template == WITHHELD:
            reply = Reply(domain.repairs["no_value"], probability, name="no_value")
        else:
            approved = domain.reply_of(domain.number(action.template))
            name = approved.name if approved else ""
            reply = Reply(text or render(action, state), probability, name=name)
        found.setdefault(reply.label, reply)
    first, *rest = found.values() or [Reply("", 0.0)]
    return first._replace(alternatives=tuple(rest)) if rest else first


class Ranking:
    """All candidates, scored for some turns. `states` has each turn's dialog."""

    def __init__(
        self, scores: Scores, guards: Guards, states: Sequence[DialogState], *, live: bool = False
    ) -> None:
        self.unguarded, self.guards, self.states = scores, guards, states
        self.candidates, self.domain = guards.candidates, guards.candidates.domain
        is_own = scores.allowed is not None  # then one of them is right, whatever we know
        self.scores = scores.without_blanks() if is_own else guards.restrict(scores, states)
        if live or not (is_own or self.domain.may_guess):
            self.scores = self.scores.only_known()
        self.log_total = self.scores.log_total()

    @property
    def share(self) -> torch.Tensor:
        """[N]: how much of the network's probability is on what the dialog allows.

        A larger knowledge base than training's is no reason to doubt: its surplus isn't counted.
        """
        return (self.log_total - self._as_in_training.log_total()).exp()

    def choices(self, count: int = 1) -> list[list[Choice]]:
        """Each turn's best, and its runners-up. The best is of the likeliest move."""
        if not self.domain.has_free_wording:
            return self._best(self.scores, count)
        pooled = map(self._by_move, self._best(self.scores, max(count, _POOLED)))
        return [
            [each._replace(action=with_answers(each.action, state)) for each in own[:count]]
            for own, state in zip(pooled, self.states, strict=True)
        ]

    def preferred(self) -> list[Action | None]:
        """What the network would do if nothing were barred."""
        return [each[0].action if each else None for each in self._best(self._as_in_training, 1)]

    def replies(self, alternatives: int = 0) -> list[Reply]:
        return list(map(reply_from, self.choices(1 + alternatives), self.states))

    def judge(self, labels: Sequence[Label | None], choices: Sequence[Sequence[Choice]]) -> Verdict:
        """A label that isn't the reply loses its ties. One that is no candidate comes after all."""
        candidates, scores = self.candidates, self.scores
        is_right = list(map(self.is_right, labels, choices, self.states))
        located = list(map(self._locate, range(len(labels)), labels, is_right))
        nowhere = (0,) * (1 + candidates.width)
        bars = scores.of(send([each or nowhere for each in located], scores.keys.device))
        is_possible, losses = on_host(bars > IMPOSSIBLE / 2, self.log_total - bars)
        located = [each if fits else None for each, fits in zip(located, is_possible, strict=True)]
        sizes = [candidates.count] * len(labels)
        if scores.allowed is not None:
            sizes = scores.allowed.sum(1).tolist()
        ranks = [1 if right else size + 1 for right, size in zip(is_right, sizes, strict=True)]
        if missed := [turn for turn, each in enumerate(located) if each and ranks[turn] > 1]:
            turns = send(missed, bars.device)
            for turn, count in zip(missed, scores.count_at_least(bars[turns], turns), strict=True):
                ranks[turn] = max(count, 2)
        return Verdict(
            [right for right, label in zip(is_right, labels, strict=True) if label],
            [rank for rank, label in zip(ranks, labels, strict=True) if label is not None],
            [loss for loss, each in zip(losses.tolist(), located, strict=True) if each],
        )

    @property
    def _as_in_training(self) -> Scores:
        return replace(
            self.unguarded,
            others=self.unguarded.others.minimum(self.unguarded.tables.trained_sizes),
        )

    def _best(self, scores: Scores, count: int) -> list[list[Choice]]:
        best, candidates = scores.best(count), self.candidates
        probabilities = (best.scores - self.log_total[:, None]).exp()
        probabilities = probabilities.float().clamp(max=1).where(best.scores > IMPOSSIBLE / 2, -1)
        *found_by_turn, known = on_host(best.entries, best.keys, probabilities, scores.keys)
        choices: list[list[Choice]] = []
        for turn, row in enumerate(zip(*(each.tolist() for each in found_by_turn), strict=True)):
            choices.append([])
            for entry, keys, probability in zip(*row, strict=True):
                if probability >= 0:
                    action = candidates.action(entry, keys, known[turn])
                    if self.domain.longest_list > 1 and action.template.items > 1:
                        action = self._with_list(action, turn, known[turn, 0])
                    text = candidates.texts[entry] if entry < len(candidates.texts) else ""
                    choices[-1].append(Choice(action, probability, text))
        return choices

    def _with_list(self, action: Action, turn: int, known: np.ndarray) -> Action:
        """The first item was chosen. The next best follow it."""
        factor = self.scores.tables.factors[self.candidates.numbers[action.template], 0]
        appeal = dict(zip(known.tolist(), self.scores.choices[turn, factor].tolist(), strict=True))
        listable = self.guards.listable(action.template, self.states[turn])
        ordered = sorted(
            listable, key=lambda item: (item != action.item, -appeal.get(item, IMPOSSIBLE))
        )
        return action._replace(items=tuple(ordered[: action.template.items]))

    def _by_move(self, choices: list[Choice]) -> list[Choice]:
        moves = [self.domain.move_of(self.domain.number(each.action.template)) for each in choices]
        totals: Counter[object] = Counter()
        for move, choice in zip(moves, choices, strict=True):
            totals[move] += choice.probability  # type: ignore[assignment]
        return [
            choices[at] for at in sorted(range(len(choices)), key=lambda at: -totals[moves[at]])
        ]

    def is_right(self, label: Label | None, choices: Sequence[Choice], state: DialogState) -> bool:
        """It is the logged text or call; or, where our wording may differ, the same action."""
        if not label or not choices:
            return False
        (text, logged), (action, _, listed), domain = label, choices[0], self.domain
        if (listed or render(action, state)) == text:
            return True
        if domain.may_guess or self.scores.allowed is not None or action.template.tool:
            return False
        number, other = domain.number(action.template), domain.number(logged.template)
        if (reply := domain.reply_of(number)) and reply.is_free:
            meant = domain.reply_of(other)
            told = [domain.reply_of(domain.number(t)) for t in (action.template, *action.also)]
            if domain.worded_freely and meant and INFORM in meant.acts:
                return meant in told and (action.item or state.focus) == (
                    logged.item or state.focus
                )
            is_other_item = domain.worded_freely and len({action.item, logged.item} - {0}) > 1
            return reply.move == domain.move_of(other) and not is_other_item
        return action[:3] == logged[:3]

    def _locate(self, turn: int, label: Label | None, is_right: bool) -> tuple[int, ...] | None:
        if label is None:
            return None
        (text, action), candidates, allowed = label, self.candidates, self.scores.allowed
        if text in candidates.rows:
            is_candidate = allowed is None or bool(allowed[turn, candidates.rows[text]])
        else:
            is_spelt = is_right or not self.domain.may_guess
            is_candidate = is_spelt or render(action, self.states[turn]) == text
        return candidates.locate(text, action) if is_candidate else None
