"""Tells which dialogs may be one person's, so that privacy can count people."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import TypeVar

from parlai_pmem.dialogs.events import USER, Dialog, Say, UserTurn, candidates_of
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.text import english
from parlai_pmem.text.tokens import name_words

T = TypeVar("T", bound=Hashable)

# An e-mail address, or as many digits as a phone or a card number has.
_IDENTIFIER = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.-]*\w|\d(?:[ .-]?\d){8,}")
_CODE = re.compile(r"[a-z][_-]?\d{3}|\d{3}(?!00\b)\d\d")  # but not a round sum
_LONG = 4  # turns, which two conversations don't have in common by chance
_MANY_VALUES = 8  # fewer make a kind of user, as `plan_name` does


def identified(dialogs: Sequence[Dialog]) -> list[Dialog]:
    """The same dialogs, with one `user` for all that may be the same person's."""
    leaders = list(range(len(dialogs)))

    def leader(at: int) -> int:
        while leaders[at] != at:
            leaders[at] = at = leaders[leaders[at]]
        return at

    for one, other in _sharing_a_mark(dialogs):
        leaders[leader(one)] = leader(other)
    people = list(map(leader, range(len(dialogs))))
    for copy, original in _copies(dialogs):  # their users stay apart: anyone may say only "Hi"
        people[copy] = people[original]
    return [replace(each, user=str(person)) for each, person in zip(dialogs, people, strict=True)]


def support(dialogs: Iterable[Dialog], features: Callable[[Dialog], Iterable[T]]) -> Counter[T]:
    """How many people have each feature in some dialog of theirs."""
    by_person: dict[Hashable, list[Dialog]] = defaultdict(list)
    for dialog in dialogs:
        by_person[dialog.person].append(dialog)
    counts: Counter[T] = Counter()
    for own in by_person.values():
        counts.update(dict.fromkeys(each for dialog in own for each in features(dialog)).keys())
    return counts


def people_in(dialogs: Iterable[Dialog]) -> int:
    return len({dialog.person for dialog in dialogs})


def _sharing_a_mark(dialogs: Sequence[Dialog]) -> Iterator[tuple[int, int]]:
    """A mark is a `user`, an identifying profile value, or an identifier that the user typed."""
    in_profiles = _identifying_values(dialogs)
    typed = cache(lambda text: [re.sub(r"[ .-]", "", each) for each in _IDENTIFIER.findall(text)])
    is_personal = cache(english.names_own)
    users = [each.user * (each.user.lower() not in english.NOBODY) for each in dialogs]
    having: dict[tuple[str, str], list[int]] = defaultdict(list)
    for at, dialog in enumerate(dialogs):
        texts = [*dialog.profile.values(), *(t.text for t in dialog.turns if t.speaker == USER)]
        marks = {
            *[("", users[at])] * bool(users[at]),
            *(each for each in _profile(dialog) if each in in_profiles),
            *(("told", text) for text in texts if is_personal(text)),
            *(("typed", each.lower()) for text in texts for each in typed(text)),
        }
        for mark in sorted(marks):
            having[mark].append(at)
    for (kind, value), (first, *others) in having.items():
        is_most = kind and "@" not in value and 2 * len(others) >= len(dialogs)
        if not is_most and len({users[at] for at in others}) < _MANY_VALUES:  # or the company's
            yield from ((at, first) for at in others)


def _identifying_values(dialogs: Sequence[Dialog]) -> set[tuple[str, str]]:
    """By the attribute's name, or by the value's shape."""
    given: dict[str, Counter[str]] = defaultdict(Counter)
    for attribute, value in (each for dialog in dialogs for each in _profile(dialog)):
        given[attribute][value] += 1
    found = set()
    for attribute, values in given.items():
        words = name_words(attribute)
        is_kind = words[1:] and len(values) < _MANY_VALUES and 2 * values.total() >= len(dialogs)
        is_named = words[-1] in english.IDENTIFYING and not is_kind
        found |= {(attribute, value) for value in values if is_named or _CODE.search(value)}
    return found


def _profile(dialog: Dialog) -> Iterator[tuple[str, str]]:
    return ((attribute, name_key(value)) for attribute, value in dialog.profile.items())


def _copies(dialogs: Sequence[Dialog]) -> Iterator[tuple[int, int]]:
    """Each with one that repeats or continues it, the longest first."""
    fold = cache(name_key)
    texts = [
        [
            (fold(turn.text), candidates_of(turn))
            for turn in dialog.turns
            if isinstance(turn, UserTurn | Say)
        ]
        for dialog in dialogs
    ]
    for other, one in pairwise(sorted(range(len(texts)), key=texts.__getitem__, reverse=True)):
        shared = len(texts[one]) - (len(texts[one]) > _LONG)  # the last may have been regenerated
        if texts[other][:shared] == texts[one][:shared]:
            yield one, other
