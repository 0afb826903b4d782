"""The training loss: a batch of queries, and the answers that their scores are held to."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from parlai_pmem.devices import moved, send
from parlai_pmem.dialogs.events import candidates_of
from parlai_pmem.ranking.examples import Examples
from parlai_pmem.ranking.inputs.batch import Window, windows
from parlai_pmem.ranking.inputs.candidates import Candidates
from parlai_pmem.ranking.inputs.vocabulary import pack, padded
from parlai_pmem.ranking.layers.scores import IMPOSSIBLE, Scores, log_sum_exp


class Targets(NamedTuple):
    batch: list[Window]
    own: list[Sequence[str]]  # each query's own candidates, if they have any
    answers: list[tuple[int, ...]]  # as `Candidates.locate` gives them, then two floor marks
    # For each later item of a list: its query, its template, itself, and the items before it.
    later_items: list[tuple[int, ...]]

    @classmethod
    def of(
        cls,
        dialogs: Sequence[Examples],
        groups: Sequence[int],
        candidates: Candidates,
        has_own: bool,
    ) -> "Targets":
        """Leaves out the turns whose answer is no candidate."""
        targets = cls([], [], [], [])
        for (transcript, examples), group in zip(dialogs, groups, strict=True):
            queries = []
            for query, turn, action, keeps_floor, _ in examples:
                own = candidates_of(turn)
                answer = candidates.locate(turn.text if candidates.listed else "", action)
                if answer and bool(own) == has_own:
                    for at in range(1, len(action.items)):
                        row = len(targets.answers), answer[0], action.items[at], *action.items[:at]
                        targets.later_items.append(row)
                    queries.append(query)
                    # Who speaks after a look-up depends on its results, which aren't known yet.
                    targets.answers.append((*answer, keeps_floor, not action.template.is_look_up))
                    if has_own:
                        targets.own.append(own)
            targets.batch.extend(windows(transcript, queries, group))
        return targets

    def losses(self, scores: Scores, margin: float = 0) -> Tensor:
        """[N]: the loss of the action, plus the cross-entropy of keeping the floor after it."""
        table = send(self.answers, scores.keys.device)
        located, (keeps_floor, is_foreseeable) = table[:, :-2], table[:, -2:].float().T
        floor = binary_cross_entropy_with_logits(
            scores.keeps_floor(located[:, 0]), keeps_floor, is_foreseeable, reduction="none"
        )
        answers = scores.of(located)
        losses = scores.hinge(located, margin) if margin else scores.log_total() - answers
        if self.later_items:
            losses = losses.index_add(0, *self._list_losses(scores))
        return (losses + floor) * (answers > IMPOSSIBLE / 2)

    def _list_losses(self, scores: Scores) -> tuple[Tensor, Tensor]:
        """Each item of a list is the best of those that are left (Plackett and Luce)."""
        rows = moved(padded(list(map(pack, self.later_items)))[..., 0], scores.keys.device)
        turns, keys = rows[:, 0], scores.keys[rows[:, 0], 0]
        is_gone = (keys[..., None] == rows[:, None, 3:]).any(2) | (keys == 0)
        left = scores.choices[turns, scores.tables.factors[rows[:, 1], 0]].masked_fill(
            is_gone, IMPOSSIBLE
        )
        taken = torch.where(keys == rows[:, 2:3], left, IMPOSSIBLE).amax(1)
        return turns, (log_sum_exp(left) - taken) * (taken > IMPOSSIBLE / 2)
