"""Pre-trains slot vectors by canonical correlation analysis of slots and their words (2.3)."""

from collections import Counter
from collections.abc import Iterable

import torch
from torch import Tensor

from parlai_pmem.dialogs.events import Dialog, UserTurn
from parlai_pmem.text.tokens import words_of


def slot_vectors(dialogs: Iterable[Dialog], size: int) -> dict[str, Tensor]:
    """A unit vector for each slot that spans a word, of at most `size` or as many as the slots.

    With one-hot views, CCA is the SVD of count(slot, word) / sqrt(count(slot) * count(word)).
    """
    pairs = Counter(
        (span.slot, word)
        for dialog in dialogs
        for turn in dialog.turns
        if isinstance(turn, UserTurn)
        for span in turn.spans
        for word in words_of(turn.text[span.start : span.end])
    )
    slots = {slot: row for row, slot in enumerate(sorted({slot for slot, _ in pairs}))}
    words = {word: column for column, word in enumerate(sorted({word for _, word in pairs}))}
    counts = torch.zeros(len(slots), len(words))
    counts[[slots[slot] for slot, _ in pairs], [words[word] for _, word in pairs]] = torch.tensor(
        list(pairs.values()), dtype=counts.dtype
    )
    scaled = counts / (counts.sum(1, keepdim=True) * counts.sum(0)).sqrt()
    directions, correlations, _ = torch.linalg.svd(scaled, full_matrices=False)
    # Unweighted, the rows of a square `directions` would be orthogonal: no slot like any other.
    vectors = torch.nn.functional.normalize((directions * correlations)[:, :size])
    return dict(zip(slots, vectors, strict=True))
