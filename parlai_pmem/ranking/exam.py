"""The training loss: a batch of queries, and the answers that their scores are marked against."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from parlai_pmem.devices import send
from parlai_pmem.ranking.batch import Window, windows
from parlai_pmem.ranking.candidates import Candidates
from parlai_pmem.ranking.lessons import Lesson
from parlai_pmem.ranking.scores import IMPOSSIBLE, Scores
from parlai_pmem.ranking.wording_scores import WordingScores

NEGATIVES = 100  # sampled for each turn, for the margin loss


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

    def losses(self, scores: Scores, margin: float = 0) -> Tensor:
        """[N]: the loss of the response, plus the cross-entropy of keeping the floor after it."""
        table = send(self.answers, scores.keys.device)
        located, (keeps_floor, is_foreseeable) = table[:, :-2], table[:, -2:].float().T
        floor = binary_cross_entropy_with_logits(
            scores.keeps_floor(located[:, 0]), keeps_floor, is_foreseeable, reduction="none"
        )
        answers = scores.of(located)
        losses = _hinge(scores, located, margin) if margin else scores.log_total() - answers
        return (losses + floor) * (answers > IMPOSSIBLE / 2)


def _hinge(scores: Scores, located: Tensor, margin: float) -> Tensor:
    """Supervised embeddings' loss: the mean over the sampled candidates that come too near."""
    assert isinstance(scores, WordingScores)
    if scores.allowed is None:
        size = len(located), NEGATIVES
        sampled = torch.randint(len(scores.tables.listed), size, device=located.device)
    else:
        sampled = scores.allowed.float().multinomial(NEGATIVES, replacement=True)
    gaps = margin + scores.of_candidates(sampled) - scores.of(located)[:, None]
    gaps = gaps.relu() * (sampled != located[:, :1])
    return gaps.sum(1) / (gaps > 0).sum(1).clamp(min=1)
