"""Finds the wording that a typed turn is a variant of."""

from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz import fuzz

from parlai_pmem.caching import CACHED_TEXTS
from parlai_pmem.replies.templates import Template
from parlai_pmem.text import english
from parlai_pmem.text.tokens import split

_LIKENESS = 75  # out of 100


def likest(typed: Template, wordings: Sequence[Template]) -> Template | None:
    """A yes is no variant of a no, however alike they are spelt."""
    words, denies = _outline(typed)
    scores = {
        each: fuzz.ratio(words, _outline(each)[0], score_cutoff=_LIKENESS)
        for each in wordings
        if _outline(each)[1] == denies
    }
    return max(filter(scores.get, scores), key=scores.__getitem__, default=None)


@lru_cache(CACHED_TEXTS)
def _outline(template: Template) -> tuple[str, bool]:
    text = template.join([f" {each.name.rpartition('.')[2]} " for each in template.placeholders])
    return " ".join(word for word in split(text) if word.isalnum()), english.denies(text)
