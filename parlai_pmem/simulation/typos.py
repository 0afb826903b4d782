"""Typos, as a simulated user makes them."""

import random
import re
from string import ascii_lowercase

_WORD = re.compile(r"[^\W\d_]{2,}")


def with_typos(text: str, rate: float, rng: random.Random) -> str:
    """In this share of the words, a letter is dropped, added or changed, or two are swapped."""
    return _WORD.sub(lambda word: _mistyped(word[0], rng) if rng.random() < rate else word[0], text)


def _mistyped(word: str, rng: random.Random) -> str:
    while True:
        at, letter = rng.randrange(len(word)), rng.choice(ascii_lowercase)
        before, own, after = word[:at], word[at], word[at + 1 :]
        endings = after, letter + own + after, letter + after, after[:1] + own + after[1:]
        if (typed := before + rng.choice(endings)).lower() != word.lower():
            return typed
