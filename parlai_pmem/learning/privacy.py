"""Keeps out of a model what few people's dialogs support, and what varies from person to person.

Each count here is of people, so the dialogs must have been through `people.identified`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain

from parlai_pmem.dialogs.events import USER, Dialog, Fields, Result, Turn, UserTurn
from parlai_pmem.dialogs.people import people_in, support
from parlai_pmem.replies.templates import Template
from parlai_pmem.text.tokens import split
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.free_wording import VALUE

_MANY_FILLINGS, _OFTEN_RARE = 8, 0.3  # of a place whose words vary by person
_USUAL = 0.4  # the share of such a place that makes a filling the reply's own wording
_LONGEST_FILLING, _LONGEST_FRAME = 6, 100  # words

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
    counts: Counter[Words] = Counter()
    for template, count in people.items():
        counts[words[template]] += count
    supported -= _varying(supported, counts, least)
    return [template for template in told if words[template] in supported]


def personal_words(turns: Sequence[tuple[Dialog, Sequence[str]]], least: int) -> set[str]:
    """In free wording: those that mostly stand where many others have a word of their own."""
    told: dict[Dialog, list[str]] = defaultdict(list)
    following: dict[Words, Counter[str]] = defaultdict(Counter)
    for dialog, words in turns:
        told[dialog] += words
        for at, word in enumerate(words):
            following[tuple(words[max(at - 2, 0) : at])][word] += 1
    people = support(told, told.__getitem__)
    lead: Counter[str] = Counter()  # of a word's uses in such places over its others
    for own in following.values():
        rare = sum(count for word, count in own.items() if people[word] < least)
        is_personal = rare >= max(_MANY_FILLINGS, _OFTEN_RARE * own.total())
        for word, count in own.items():
            lead[word] += count if is_personal and count < _USUAL * own.total() else -count
    return set(filter(str.isalpha, +lead))


def without_rare_fields(dialogs: Sequence[Dialog], least: int) -> Sequence[Dialog]:
    """A result's field may be named after its user, where an object is keyed by an address."""
    people = support(
        dialogs,
        lambda d: (
            n for r in d.results for o in (r.fields, *r.items) if not isinstance(o, str) for n in o
        ),
    )
    if min(people.values(), default=least) >= least:
        return dialogs

    def shared(fields: Fields) -> Fields:
        return {name: value for name, value in fields.items() if people[name] >= least}

    def cleaned(turn: Turn) -> Turn:
        if isinstance(turn, UserTurn) or not (result := turn.result):
            return turn
        items = tuple(each if isinstance(each, str) else shared(each) for each in result.items)
        return turn._replace(result=Result(items, shared(result.fields), result.error))

    return [dialog.with_turns(list(map(cleaned, dialog.turns))) for dialog in dialogs]


def words_in(template: Template) -> Words:
    """Without its punctuation, and with one mark for any placeholder."""
    parts = ([word for word in split(part) if word[0].isalnum()] for part in template.parts)
    return tuple(word for part in parts for word in (VALUE, *part))[1:]


def _runs(words: Words) -> Iterator[Words]:
    """ "Rose Green" is a name, though both words are common."""
    return (words[at : at + 3] for at in range(max(len(words) - 2, 1)))


def _varying(judged: Iterable[Words], people: Mapping[Words, int], least: int) -> set[Words]:
    """As "Thanks, Ann Lee" is, however many share that name, where others have other names."""
    frames = {wording: list(_frames(wording)) for wording in judged}
    fillings: dict[int, list[int]] = {frame: [] for own in frames.values() for frame in own}
    for wording, count in people.items():
        for frame in filter(fillings.__contains__, _frames(wording)):
            fillings[frame].append(count)
    totals = {
        frame: sum(own)
        for frame, own in fillings.items()
        if sum(count < least for count in own) >= max(_MANY_FILLINGS, _OFTEN_RARE * len(own))
    }
    return {
        wording
        for wording, own in frames.items()
        if any(people[wording] < _USUAL * totals.get(frame, 0) for frame in own)
    }


def _frames(words: Words) -> Iterator[int]:
    """A hash of what is left around each short stretch of fixed text."""
    for start in range(len(words) * (len(words) <= _LONGEST_FRAME)):
        for end in range(start + 1, min(start + _LONGEST_FILLING, len(words)) + 1):
            kept = len(words) - (end - start)
            if words[end - 1] == VALUE or kept < max(1, end - start - 1):
                break
            yield hash((words[:start], words[end:]))
