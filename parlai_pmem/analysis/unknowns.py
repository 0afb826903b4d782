"""Finds the words and values of a dialog that a model doesn't know, so the page can mark them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from parlai_pmem.dialogs.events import Profile, Span, UserTurn
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.ranking.inputs.featurizer import WORD, Featurizer
from parlai_pmem.tagging.markup import mark_up
from parlai_pmem.tagging.vocabulary import Vocabulary
from parlai_pmem.text.tokens import has_letters, word_of
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.tracking.understanding import meet
from parlai_pmem.values.dialog_values import NO_SLOT
from parlai_pmem.values.quantities import TEXT

UNKNOWN_WORD, UNKNOWN_VALUE = "word", "value"


class Unknown(NamedTuple):
    start: int
    end: int
    kind: str
    text: str


def unknown_to_ranker(
    featurizer: Featurizer, turn: UserTurn, heard: Heard, state: DialogState
) -> list[Unknown]:
    """`turn` has the dialog's own spans, which show the values that were missed."""
    if featurizer.only_answers:  # the encoder reads every word
        return []
    text, gazetteer = turn.text, featurizer.domain.gazetteer
    if not featurizer.reads_state:  # to the paper's systems, a value is a word like any other
        ids = featurizer.vocabularies.utterance.ids
        places = [m.span() for m in re.finditer(r"\w+", text) if WORD + m[0].casefold() not in ids]
        return _merged(text, places, [(each.start, each.end) for each in heard.findings], [])

    def is_new(key: int) -> bool:
        """Numbers, dates and times are read by rule, so none of them is new."""
        slot = state.values.slot_of(key)
        is_text = slot != NO_SLOT and state.domain.kind_of(gazetteer.slots[slot]) == TEXT
        is_returned = any(key in cells for _, cells in state.values.own_items)
        return key >= state.values.first_key and is_text and not is_returned

    values = [(each.start, each.end) for each in heard.findings if all(map(is_new, each.keys))]
    words = [
        Span("", *place)
        for word, place in zip(*gazetteer.words_in(text), strict=True)
        # A typo that was mended is no longer among the words that were heard.
        if has_letters(word) and word in heard.words and word not in featurizer.lexicon.words
    ]
    places = [each[1:] for each in words if not any(meet(each, f) for f in heard.findings)]
    return _merged(text, places, [each[1:] for each in turn.spans], values)


def unknown_to_tagger(vocabulary: Vocabulary, text: str, spans: Iterable[Span]) -> list[Unknown]:
    places = [
        (start, end)
        for token, start, end in zip(*vocabulary.tokenize(text), strict=True)
        if has_letters(word := word_of(token))
        if word not in vocabulary.word_ids and word not in vocabulary.pretrained_ids
    ]
    return _merged(text, places, [each[1:] for each in spans], [])


def unknown_attributes(featurizer: Featurizer, profile: Profile) -> list[str]:
    """Those whose value has no embedding. A tool's, such as an e-mail address, needs none."""
    ids = featurizer.profile_ids(featurizer.profile(profile))
    known = {name for name, id in zip(featurizer.attributes, ids, strict=True) if id}
    known |= featurizer.domain.passed_attributes
    return [name for name, value in profile.items() if value and name_key(name) not in known]


def pieces(
    text: str, unknowns: Sequence[Unknown], spans: Sequence[Span] = (), limit: int | None = None
) -> Iterator[tuple[str, str]]:
    """The text with its spans written in, cut into stretches. Each has its kind, or ""."""
    whole, done = mark_up(text, spans), 0
    if limit and len(whole) > limit:
        whole = whole[:limit] + "…"

    def moved(offset: int, passed: int) -> int:
        """By the markup of the spans that open or close before `passed`."""
        added = ((s.start < passed) + (s.end < passed) * len(f"]({s.slot})") for s in spans)
        return offset + sum(added)

    for each in unknowns:
        start, end = moved(each.start, each.start + 1), moved(each.end, each.end)
        if start < len(whole):
            yield from ((whole[done:start], ""), (whole[start:end], each.kind))
            done = end
    yield whole[done:], ""


def _merged(
    text: str,
    words: Sequence[tuple[int, int]],
    any_values: Sequence[tuple[int, int]],
    new_values: Sequence[tuple[int, int]],
) -> list[Unknown]:
    """In order, with no overlap. One of `any_values` is unknown if a word of it is."""
    values = [(s, e) for s, e in any_values if any(s < end and start < e for start, end in words)]
    found: list[Unknown] = []
    for kind, places in ((UNKNOWN_VALUE, [*new_values, *values]), (UNKNOWN_WORD, words)):
        for start, end in places:
            unknown = Unknown(start, end, kind, text[start:end])
            if not any(meet(unknown, other) for other in found):
                found.append(unknown)
    return sorted(found)
