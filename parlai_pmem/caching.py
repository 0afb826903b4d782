"""Caches whose size in bytes is never for users to decide."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

S = TypeVar("S")
T = TypeVar("T")

CACHED_TEXTS = 100_000  # a corpus says the same things again and again
CACHED_LIVE_TEXTS = 256  # live users don't, and one of their texts can take 50 kB
_CACHED_WORDS = 50_000
_LONGEST_WORD = 40


def cached_by_word(function: Callable[[str], T]) -> Callable[[str], T]:
    cached = lru_cache(_CACHED_WORDS)(function)

    @wraps(function)
    def call(word: str) -> T:
        return cached(word) if len(word) <= _LONGEST_WORD else function(word)

    return call


def cached_on_argument(function: Callable[[S], T]) -> Callable[[S], T]:
    """Like `cached_property`, from outside the class: a result lives as long as its argument."""
    name = f"{function.__module__}.{function.__qualname__}"

    @wraps(function)
    def call(argument: S) -> T:
        if name not in vars(argument):
            vars(argument)[name] = function(argument)
        return vars(argument)[name]

    return call
