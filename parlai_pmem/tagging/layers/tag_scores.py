"""Scores each word's tags from all that the network knows of it (section 2.6, and additions)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from parlai_pmem.dialogs import bio
from parlai_pmem.tagging.batch import Batch
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.tagging.vocabulary import Vocabulary, signal


class TagScores(nn.Module):
    def __init__(self, width: int, config: TaggerConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        slots = len(vocabulary.labels)
        self.output = nn.Linear(width, bio.tag_count(slots))  # W_h, W_u and W_m, side by side
        self.answers = Answers(width, vocabulary) if config.act_types else None
        # BIO has no tag for a value's end, so a word also scores whether its value goes on.
        self.goes_on = nn.Linear(width, slots) if config.crf else None

    def forward(self, evidence: Tensor, batch: Batch) -> Tensor:
        """[tokens, width] to [tokens, tags]."""
        gates = self.answers.gates if self.answers else None
        scores, *others = _side_by_side(
            [self.output, *filter(None, (gates, self.goes_on))], evidence
        )
        if self.answers is not None:
            scores = scores + _as_tags(self.answers(others[0], batch))
        if self.goes_on is not None:
            # What rolls over into a turn's first word is never used: the CRF bars an I there.
            inside = others[-1].roll(1, 0)
            scores = scores + _as_tags(nn.functional.pad(inside[:, :, None], (1, 0)))
        return scores


class Answers(nn.Module):
    """Raises whichever slots the system just acted on, by weights that all slots share.

    "A bare value answers the question" is thus learnt once, not once for each slot.
    """

    signal_of: Tensor

    def __init__(self, width: int, vocabulary: Vocabulary) -> None:
        super().__init__()
        ids = vocabulary.signal_ids
        table = [
            [ids.get(signal(act, slot), len(ids)) for act in vocabulary.acts]
            for slot, *_ in vocabulary.labels
        ]
        self.register_buffer("signal_of", torch.tensor(table, dtype=torch.long), persistent=False)
        self.gates = nn.Linear(width, 2 * (len(vocabulary.acts) + 1))

    def forward(self, gates: Tensor, batch: Batch) -> Tensor:
        """[tokens, slots, B or I]. One more act, always set, stands for "any slot at all"."""
        acted_on = nn.functional.pad(batch.signals[:, self.signal_of], (0, 1), value=1.0)
        return acted_on.index_select(0, batch.turn_of_token).bmm(gates.unflatten(1, (-1, 2)))


def _side_by_side(heads: Sequence[nn.Linear], inputs: Tensor) -> Sequence[Tensor]:
    """Each head's output, from one product: a narrow one costs as much as a wide one."""
    weight = torch.cat([head.weight for head in heads])
    outputs = nn.functional.linear(inputs, weight, torch.cat([head.bias for head in heads]))
    return outputs.split([head.out_features for head in heads], 1)


def _as_tags(scores: Tensor) -> Tensor:
    """[tokens, slots, B or I] to [tokens, tags], with nothing for O."""
    return nn.functional.pad(scores.flatten(1), (1, 0))
