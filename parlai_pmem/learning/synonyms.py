"""Learns other words for values: "cheap" for inexpensive, "with my dog" for pets allowed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from rapidfuzz import fuzz
from scipy.special import bdtrc

from parlai_pmem.dialogs.events import Call, Say
from parlai_pmem.learning.alignment import Label, Labelled, Request
from parlai_pmem.text.tokens import has_letters, name_words, phrase, split_with_places
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.values.dates import Calendar
from parlai_pmem.values.gazetteer import Gazetteer
from parlai_pmem.values.quantities import ANY_DAY, find_quantities

_LONGEST = 3  # words
_LONGEST_VALUE = 40  # characters, of one that only its place in a reply reveals
_GAP = "\0"
_PRECISION = 0.75  # of the times that it is said before such a call, which then has the value
_BY_CHANCE = 0.0005  # thousands of phrases are tried, so a synonym must be less likely than this
_BY_CHANCE_IF_ALIKE = 0.1  # where it resembles the value or the parameter's name


def label_paraphrases(logs: Sequence[Labelled], tools: Mapping[str, Tool]) -> None:
    """For arguments that nobody said, finds the phrases which foretell them, and labels those."""
    cases: dict[str, list[_Case]] = defaultdict(list)
    for log in logs:
        for slot, case in _cases(log, tools):
            cases[slot].append(case)
    for slot, own in cases.items():
        saying = Counter(gram for case in own for gram in case.grams)
        unexplained = Counter(case.request.value for case in own if case.is_open and case.request)
        for value in sorted(value for value, count in unexplained.items() if count > 1):
            # A count that goes unsaid is a default. The "a" of "a large one" mustn't reset it.
            if not (value.isdigit() and unexplained[value] >= _PRECISION * unexplained.total()):
                _cover(slot, value, own, saying)


def label_meanings(
    logs: Sequence[Labelled], slots: Collection[str], values: Gazetteer, least: int
) -> bool:
    """Gives a span the value that replies have in its place, and tells whether any has one.

    `values` has all that the spans say. Only a reply whose value varies counts: one that always
    offers Boston instead doesn't make Tulsa a name for it.
    """
    find = cache(lambda text: values.find(text)[1])

    @cache
    def places_in(text: str, slot: int) -> list[_Place]:
        return [
            _Place(
                slot, masked(text[: each.start]), masked(text[each.end :]), values.spellings[key]
            )
            for each in find(text)
            if (key := values.key_among(each.keys, slot))
        ]

    @cache
    def masked(text: str) -> str:
        for each in reversed(find(text)):
            text = text[: each.start] + _GAP + text[each.end :]
        return text

    cases = list(_answered_spans(logs, slots, values))
    fillings: dict[tuple[int, str, str], set[str]] = defaultdict(set)
    echoing: dict[int, set[tuple[str, str]]] = defaultdict(set)
    for case in cases:
        for place in (each for text in case.replies for each in places_in(text, case.slot)):
            fillings[place[:3]].add(place.value)
            if phrase(place.value) == case.said and has_letters(place.before + place.after):
                echoing[case.slot].add((place.before, place.after))

    @cache
    def stated(text: str, slot: int) -> set[str]:
        if known := places_in(text, slot):
            return {each.value for each in known if len(fillings[each[:3]]) > 1}
        hidden, found = masked(text), set()  # no list need have it, and no user need have said it
        for before, after in echoing[slot]:
            if hidden.startswith(before) and hidden.endswith(after):
                value = hidden[len(before) : len(hidden) - len(after)]
                if _is_name_like(value, fillings[slot, before, after]):
                    found.add(value)
        return found

    times = Counter((case.slot, case.said) for case in cases)
    votes: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for case in cases:
        if values.is_in_kb(values.key(case.slot, case.said)):
            continue
        if any(f" {case.said} " in f" {phrase(text)} " for text in case.replies):
            continue  # the system uses these words too
        meant = {value for text in case.replies for value in stated(text, case.slot)}
        votes[case.slot, case.said].update(v for v in meant if phrase(v) not in case.others)
    meanings = {}
    for span, own in votes.items():
        (value, count), (_, rival) = [*own.most_common(2), ("", 0), ("", 0)][:2]
        if count >= max(least, 2, _PRECISION * times[span]) and count > rival:
            meanings[values.slots[span[0]], span[1]] = value
    for log in logs if meanings else ():
        for number, label in enumerate(log.labels):
            said = phrase(log.dialog.turns[label.at].text[label.start : label.end])
            if value := meanings.get((label.slot, said), ""):
                log.labels[number] = label._replace(value=value)
    return bool(meanings)


class _Place(NamedTuple):
    """Of a value in a reply, with the reply's other values masked."""

    slot: int
    before: str
    after: str
    value: str


class _AnsweredSpan(NamedTuple):
    slot: int
    said: str
    others: set[str]  # what the turn's other spans say
    replies: list[str]  # up to the slot's next span


def _answered_spans(
    logs: Sequence[Labelled], slots: Collection[str], values: Gazetteer
) -> Iterator[_AnsweredSpan]:
    """Those that may be synonyms, or show where replies have their values."""
    for log in logs:
        turns = log.dialog.turns
        spans = {each: phrase(turns[each.at].text[each.start : each.end]) for each in log.labels}
        for label, said in spans.items():
            if label.slot not in slots or label.slot not in values.slots:
                continue
            later = (each.at for each in spans if each.slot == label.slot and each.at > label.at)
            following = turns[label.at + 1 : min(later, default=len(turns))]
            replies = [turn.text for turn in following if isinstance(turn, Say)]
            if replies and has_letters(said):
                others = {text for each, text in spans.items() if each.at == label.at} - {said}
                yield _AnsweredSpan(values.slots.index(label.slot), said, others, replies)


def _is_name_like(text: str, others: Collection[str]) -> bool:
    """Where the others have capitals, "your area" is wording and no value."""
    is_short = 0 < len(text) <= _LONGEST_VALUE and _GAP not in text and text == text.strip()
    return is_short and not (text.islower() and not any(map(str.islower, others)))


def synonyms_from(
    logs: Sequence[Labelled], text_slots: Collection[str], common: Collection[str], least: int
) -> list[tuple[str, str, str]]:
    """(phrase, slot, value) for each label that spells its value in another way."""
    meanings: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    typed: dict[str, str] = {}
    for log in logs:
        for at, start, end, slot, value in dict.fromkeys(each for each in log.labels if each.value):
            text = log.dialog.turns[at].text[start:end]
            typed.setdefault(said := phrase(text), text.lower())
            meanings[said, slot][value] += 1
    synonyms = []
    for (said, slot), values in sorted(meanings.items()):
        (value, count), words = values.most_common(1)[0], said.split()
        own = phrase(value).split()
        is_public = all(word in common or word in own for word in words)
        # Once may be a slip, where the phrase is one ordinary word of a longer name.
        is_usual = count >= least or (slot in text_slots and not set(words) < set(own))
        is_worded = slot in text_slots or not _has_quantity(said)
        if words != own and count * 2 > values.total() and is_public and is_usual and is_worded:
            synonyms.append((typed[said], slot, value))
    return synonyms


def apply_synonyms(logs: Sequence[Labelled], synonyms: Sequence[Sequence[str]]) -> None:
    """A span that no call explains, as the user changed it first, meant what it does elsewhere."""
    meant = {(phrase(said), slot): value for said, slot, value in synonyms}
    for log in logs:
        for number, (at, start, end, slot, value) in enumerate(log.labels):
            said = phrase(log.dialog.turns[at].text[start:end])
            log.labels[number] = Label(at, start, end, slot, value or meant.get((said, slot), ""))


def _has_quantity(said: str) -> bool:
    return bool(find_quantities(said, ANY_DAY, Calendar())) or any(map(str.isdigit, said))


class _Case:
    """What the user said before one call that could have taken a slot."""

    def __init__(
        self, log: Labelled, turns: Sequence[int], request: Request | None, is_given: bool
    ) -> None:
        self.log, self.request = log, request
        self.is_open = bool(
            request and request.is_new and not is_given and not log.explains(request)
        )
        self.grams: dict[str, tuple[int, int, int]] = {}
        for at in turns:
            words, places = split_with_places(log.dialog.turns[at].text)
            is_free = [
                word.isalpha() and not log.has(at, *place)
                for word, place in zip(words, places, strict=True)
            ]
            for first in range(len(words)):
                for stop in range(first + 1, min(first + _LONGEST, len(words)) + 1):
                    if all(is_free[first:stop]):
                        self.grams.setdefault(
                            " ".join(words[first:stop]), (at, places[first][0], places[stop - 1][1])
                        )


def _cases(log: Labelled, tools: Mapping[str, Tool]) -> Iterator[tuple[str, _Case]]:
    said: list[int] = []
    since: dict[str, int] = {}
    told = [phrase(value) for value in log.dialog.profile.values()]
    for at, turn in enumerate(log.dialog.turns):
        if not isinstance(turn, Call | Say):
            said.append(at)
        for parameter in tools[turn.name].parameters if isinstance(turn, Call) else ():
            turns, since[parameter.slot] = said[since.get(parameter.slot, 0) :], len(said)
            own = (
                r for r in log.requests if r.slot == parameter.slot and r.turns[:1] == turns[-1:]
            )
            request = (
                next(own, None)
                if isinstance(turn, Call) and parameter.name in turn.arguments
                else None
            )
            if turns and (not request or request.is_new):
                yield (
                    parameter.slot,
                    _Case(
                        log, turns[::-1], request, bool(request and phrase(request.value) in told)
                    ),
                )
        if isinstance(turn, Call | Say) and turn.result:  # these values need no words of the user's
            returned = (
                turn.result.fields,
                *(each for each in turn.result.items if not isinstance(each, str)),
            )
            told += (phrase(str(v)) for each in returned for v in each.values() if len(str(v)) > 5)
            told += map(phrase, turn.result.names)


def _cover(slot: str, value: str, cases: Sequence[_Case], saying: Counter[str]) -> None:
    """Greedily: the phrase that explains the most of what is left, and is no accident."""
    having = [case for case in cases if case.request and case.request.value == value]
    with_value = Counter(gram for case in having for gram in case.grams)
    base_rate = len(having) / len(cases)
    hints = [word for word in (*name_words(slot), *phrase(value).split()) if len(word) > 3]

    def is_hinted(gram: str) -> bool:
        return any(fuzz.ratio(word, hint) >= 75 for word in gram.split() for hint in hints)

    left = [case for case in having if case.is_open]
    chances = {
        gram: float(bdtrc(with_value[gram] - 1, saying[gram], base_rate))
        for gram in {gram for case in left for gram in case.grams}
        if with_value[gram] >= max(2, _PRECISION * saying[gram])
    }
    sure = {
        g
        for g, chance in chances.items()
        if chance < (_BY_CHANCE_IF_ALIKE if is_hinted(g) else _BY_CHANCE)
    }
    while counts := Counter(gram for case in left for gram in sure.intersection(case.grams)):
        best = max(
            counts,
            key=lambda gram: (counts[gram] * with_value[gram] / saying[gram], -len(gram), gram),
        )
        if counts[best] < 2 and not is_hinted(best):
            break
        for case in (case for case in having if best in case.grams):
            if not case.log.has(*case.grams[best]):
                case.log.labels.append(Label(*case.grams[best], slot, value))
        left = [case for case in left if best not in case.grams]
        sure.remove(best)
    for case in left if len(left) * 2 < len(having) and len(having) < len(cases) else ():
        case.log.unsure.update(case.request.turns[:1] if case.request else ())
