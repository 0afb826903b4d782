"""The training loss: a batch of queries, and the answers that their scores are marked against."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from parlai_pmem.ranking.batch import Window, windows
from parlai_pmem.ranking.candidates import Candidates
from parlai_pmem.ranking.lessons import Lesson
from parlai_pmem.ranking.scores import IMPOSSIBLE, Scores


class Exam(NamedTuple):
    batch: list[Window]
    own: list[Sequence[str]]  # each query's own candidates, if they have any
    answers: list[tuple[int, ...]]  # as `Candidates.locate` gives them, then two floor marks

    @classmethod
    def of(
        cls, lessons: Sequence[Lesson], groups: Sequence[int], candidates: Candidates, has_own: bool
    ) -> "Exam":
        """Leaves out the turns whose answer is no candidate."""
        exam = cls([], [], [])
        for (transcript, steps), group in zip(lessons, groups, strict=True):
            queries = []
            for query, turn, response, keeps_floor in steps:
                answer = candidates.locate(turn.text, response)
                if answer and bool(turn.candidates) == has_own:
                    queries.append(query)
                    # Who speaks after a look-up depends on its results, which aren't known yet.
                    exam.answers.append((*answer, keeps_floor, not turn.is_look_up))
                    if has_own:
                        exam.own.append(turn.candidates)
            exam.batch.extend(windows(transcript, queries, group))
        return exam

    def losses(self, scores: Scores) -> Tensor:
        """[N]: the cross-entropy of the response, plus that of keeping the floor after it."""
        table = torch.tensor(self.answers, device=scores.keys.device)
        located, (keeps_floor, is_foreseeable) = table[:, :-2], table[:, -2:].float().T
        floor = binary_cross_entropy_with_logits(
            scores.keeps_floor(located[:, 0]), keeps_floor, is_foreseeable, reduction="none"
        )
        answers = scores.of(located)
        return (scores.log_total() - answers + floor) * (answers > IMPOSSIBLE / 2)
