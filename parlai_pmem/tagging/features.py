"""Turns a dialog's turns into numbers, for training, evaluation and live use alike."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from parlai_pmem.dialogs import bio
from parlai_pmem.dialogs.events import Say, Span, Turn, UserTurn
from parlai_pmem.tagging.spelling_features import SPELLING_BUCKETS, SPELLING_FEATURES, read_token
from parlai_pmem.tagging.vocabulary import UNKNOWN, Vocabulary, labels_by_extent
from parlai_pmem.text.tokens import Tokens, stable_hash
from parlai_pmem.values.hints import Hints

# Columns of `Exchange.ids`. The features all index one table, in this order.
WORD, PRETRAINED_WORD, FEATURES = 0, 1, slice(2, None)
_SPACING = SPELLING_BUCKETS  # 4 rows: whether it touches the token before, and the one after
_ECHO = _SPACING + 4  # 3 rows: the system didn't say it, said it, or said it beside its neighbour
_HINT = _ECHO + 3  # a row for none, then a BIO tag's for each kind
_COLUMNS = 2 + SPELLING_FEATURES + 3
_ROW = struct.Struct(f"{_COLUMNS}q")  # several times as fast as numpy's reading of tuples

SYSTEM_WORD_BUCKETS = 1024


class Exchange(NamedTuple):
    """A user turn, with all that the system said since the user turn before it."""

    text: str
    tokens: Tokens
    ids: np.ndarray  # [tokens, columns]
    system_words: list[int]
    signals: list[int]


def feature_count(vocabulary: Vocabulary) -> int:
    return _HINT + bio.tag_count(vocabulary.hints)


def pair_turns(turns: Iterable[Turn]) -> Iterator[tuple[list[Say], UserTurn]]:
    """Each user turn, after the system turns that it answers."""
    system_turns: list[Say] = []
    for turn in turns:
        if isinstance(turn, Say):
            system_turns.append(turn)
        elif isinstance(turn, UserTurn):
            yield system_turns, turn
            system_turns = []


def featurize(
    system_turns: Sequence[Say], text: str, vocabulary: Vocabulary, hints: Hints
) -> Exchange:
    tokens = vocabulary.tokenize(text)
    words, spellings = zip(*map(read_token, tokens.texts), strict=True)
    said = [word for turn in system_turns for word in vocabulary.words_of(turn.text)]
    touches = [False, *map(int.__eq__, tokens.ends, tokens.starts[1:]), False]
    echoes = _echoes(words, said) if said else [0] * len(words)
    hinted = bio.tags_from_chunks(hints.find(text, tokens), len(words))
    word_ids, pretrained_ids = vocabulary.word_ids, vocabulary.pretrained_ids
    rows = [
        _ROW.pack(
            word_ids.get(word, UNKNOWN),
            pretrained_ids.get(word, UNKNOWN),
            *spellings[at],
            _SPACING + 2 * touches[at] + touches[at + 1],
            _ECHO + echoes[at],
            _HINT + hinted[at],
        )
        for at, word in enumerate(words)
    ]
    return Exchange(
        text,
        tokens,
        np.ndarray((len(rows), _COLUMNS), np.int64, b"".join(rows)),
        [stable_hash(word) % SYSTEM_WORD_BUCKETS for word in said],
        [number for turn in system_turns for number in vocabulary.known_signals(turn.acts)],
    )


def gold_tags(tokens: Tokens, spans: Iterable[Span], vocabulary: Vocabulary) -> list[int]:
    chunks = (
        (vocabulary.label_ids[label], *tokens.covering(*extent))
        for extent, label in labels_by_extent(spans).items()
        if label in vocabulary.label_ids
    )
    return bio.tags_from_chunks(chunks, len(tokens.texts))


def _echoes(words: Sequence[str], said: Sequence[str]) -> list[int]:
    said_words, said_pairs = set(said), set(pairwise(said))
    paired = [False, *(pair in said_pairs for pair in pairwise(words)), False]
    return [(word in said_words) + (paired[at] or paired[at + 1]) for at, word in enumerate(words)]
