"""What a token's spelling tells the tagger: its shape and its affixes."""

import unicodedata
from functools import lru_cache
from itertools import groupby

from parlai_pmem.caching import cached_by_word
from parlai_pmem.text.tokens import LONGEST_TOKEN, stable_hash, word_of

SPELLING_BUCKETS, SPELLING_FEATURES = 4096, 9


@cached_by_word
def read_token(token: str) -> tuple[str, tuple[int, ...]]:
    """Its word, and buckets of its shape and affixes: hashed, so no model stores a rare word."""
    word = word_of(token)
    shape = "".join(map(_character_class, unicodedata.normalize("NFC", token[:LONGEST_TOKEN])[:12]))
    affixes = word[:1], word[:2], word[:3], word[:4], word[-1:], word[-2:], word[-3:]
    features = _outline(shape), shape.lower(), *affixes
    return word, tuple(map(_bucket, range(SPELLING_FEATURES), features))


@lru_cache(maxsize=1 << 14)  # new words are mostly made of old affixes
def _bucket(number: int, feature: str) -> int:
    return stable_hash(f"{number} {feature}") % SPELLING_BUCKETS


@lru_cache(maxsize=1 << 8)
def _outline(shape: str) -> str:
    return "".join(kind for kind, _ in groupby(shape))


@lru_cache(maxsize=1 << 8)
def _character_class(character: str) -> str:
    if character.isalpha():
        return "X" if character.isupper() else "x"
    return "9" if character.isdigit() else "."
