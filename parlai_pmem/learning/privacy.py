"""Keeps out of a model what few people's dialogs support, and what varies from person to person.

Each count here is of people, so the dialogs must have been through `people.identified`.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import chain

from parlai_pmem.dialogs.events import USER, Dialog
from parlai_pmem.dialogs.people import people_in, support
from parlai_pmem.replies.templates import Template
from parlai_pmem.text.tokens import split
from parlai_pmem.tracking.domain import Domain

_MANY_FILLINGS, _OFTEN_RARE = 8, 0.3  # of a place whose words vary by person
_LONGEST_FILLING, _LEAST_FRAME, _LONGEST_FRAME = 6, 2, 100  # words
_VALUE = "{}"

Words = tuple[str, ...]


def common_words(dialogs: Iterable[Dialog], least: int) -> set[str]:
    words_of = cache(split)
    counts = support(dialogs, lambda d: chain.from_iterable(words_of(t.text) for t in d.turns))
    return {word for word, count in counts.items() if count >= least}


def private_values(
    dialogs: Iterable[Dialog], domain: Domain, least: int, candidates: Iterable[str]
) -> set[int]:
    """The keys outside the builder's files that are rare, or of a slot whose values mostly are."""
    values = domain.gazetteer
    if not (unlisted := set(values.unlisted_keys)):
        return unlisted
    of_results = {domain.slot_numbers[name] for name in domain.result_columns}

    @cache
    def keys_in(text: str, *, is_users: bool = True) -> set[int]:
        keys = (key for mention in values.find(text)[1] for key in mention.keys)
        return {key for key in keys if is_users or values.slot_of[key] not in of_results}

    counts = support(
        dialogs, lambda d: (k for t in d.turns for k in keys_in(t.text, is_users=t.speaker == USER))
    )
    lead_of_rare: Counter[int] = Counter()  # by slot
    for key, count in counts.items():
        lead_of_rare[values.slot_of[key]] += count if count < least else -count
    personal = set(+lead_of_rare) - of_results
    approved = {key for text in candidates for key in keys_in(text)}
    return {k for k in unlisted - approved if counts[k] < least or values.slot_of[k] in personal}


def sayable(uses: Iterable[tuple[Template, Dialog]], least: int) -> list[Template]:
    """The templates that enough people were told, whole or in each run of three words."""
    told: dict[Template, list[Dialog]] = defaultdict(list)
    heard: dict[Dialog, list[Template]] = defaultdict(list)
    for template, dialog in dict.fromkeys(uses):
        told[template].append(dialog)
        heard[dialog].append(template)
    people = {template: people_in(dialogs) for template, dialogs in told.items()}
    if all(count >= least for count in people.values()):
        return list(told)
    words = {template: words_in(template) for template in told}
    runs = support(heard, lambda dialog: (run for t in heard[dialog] for run in _runs(words[t])))
    supported = {
        words[template]
        for template, count in people.items()
        if count >= least or all(runs[run] >= least for run in _runs(words[template]))
    }
    rare = {words[t] for t in told} - {words[t] for t, count in people.items() if count >= least}
    supported -= _varying(supported, set(words.values()), rare)
    return [template for template in told if words[template] in supported]


def words_in(template: Template) -> Words:
    """Without its punctuation, and with one mark for any placeholder."""
    parts = ([word for word in split(part) if word[0].isalnum()] for part in template.parts)
    return tuple(word for part in parts for word in (_VALUE, *part))[1:]


def _runs(words: Words) -> Iterator[Words]:
    """ "Rose Green" is a name, though both words are common."""
    return (words[at : at + 3] for at in range(max(len(words) - 2, 1)))


def _varying(judged: Iterable[Words], told: Iterable[Words], rare: Collection[Words]) -> set[Words]:
    """As "Thanks, Ann Lee" is, however many share that name, where others have other names."""
    frames = {wording: list(_frames(wording)) for wording in judged}
    fillings: dict[int, list[bool]] = {frame: [] for own in frames.values() for frame in own}
    for wording in told:
        for frame in filter(fillings.__contains__, _frames(wording)):
            fillings[frame].append(wording in rare)
    personal = {
        frame
        for frame, own in fillings.items()
        if sum(own) >= max(_MANY_FILLINGS, _OFTEN_RARE * len(own))
    }
    return {wording for wording, own in frames.items() if not personal.isdisjoint(own)}


def _frames(words: Words) -> Iterator[int]:
    """A hash of what is left around each short stretch of fixed text."""
    for start in range(len(words) * (len(words) <= _LONGEST_FRAME)):
        for end in range(start + 1, min(start + _LONGEST_FILLING, len(words)) + 1):
            kept = len(words) - (end - start)
            if words[end - 1] == _VALUE or kept < max(_LEAST_FRAME, end - start):
                break
            yield hash((words[:start], words[end:]))
