"""Finds the values that the knowledge base doesn't list: a day, a name, a dish nobody serves.

In logs without calls or spans, replies repeat them, and they stand where other values do.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import groupby, product

from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog, Say, UserTurn
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.learning.unspaced import repeated_runs, without_shared_wording
from parlai_pmem.replies.templates import STATED, Template
from parlai_pmem.text.phrases import Phrases
from parlai_pmem.text.tokens import Place, has_letters, is_unspaced, phrase, split
from parlai_pmem.values.gazetteer import NAME, Gazetteer, Mention, profile_slot

Unlisted = dict[str, list[str]]  # a slot's name -> its values

MAX_WORDS = 4  # of a value or a synonym that no span marks
_MANY_ECHOES = 6
MANY_VALUES = 8  # of an attribute; with fewer, each can have its own wording
_LONGEST_ECHO = 50  # words; a response that repeats more is quoting, not giving a value
_GAP = "\0"


def merged(one: Unlisted, other: Unlisted) -> Unlisted:
    return {
        slot: list(dict.fromkeys([*one.get(slot, ()), *other.get(slot, ())]))
        for slot in one | other
    }


def slots_of_spans(dialogs: Iterable[Dialog], values: Gazetteer) -> dict[str, str]:
    """The column that each span's slot is, where it is one."""
    spoken: dict[str, Counter[str]] = defaultdict(Counter)
    for turn in (turn for dialog in dialogs for turn in dialog.turns if isinstance(turn, UserTurn)):
        for span in turn.spans:
            spoken[span.slot][turn.text[span.start : span.end].strip()] += 1
    slots = {name: _same_slot(name, counts, values) for name, counts in spoken.items()}
    return {name: values.slots[slot] for name, slot in slots.items() if slot is not None}


def _same_slot(name: str, spoken: Counter[str], values: Gazetteer) -> int | None:
    """The column that a span's slot is, by its name or by holding nearly the same values."""
    for slot, column in enumerate(values.slots):
        if name_key(column) == name_key(name):
            return slot
    # Numbers are left out: a head count is no rating, though both run from 1 to 5.
    worded = Counter({text: n for text, n in spoken.items() if any(map(str.isalpha, text))})
    for slot in range(len(values.slots)):
        if sum(n for text, n in worded.items() if values.key(slot, text)) * 2 > spoken.total():
            return slot
    return None


def spoken_from_profiles(dialogs: Iterable[Dialog], values: Gazetteer) -> Unlisted:
    """The values of attributes that have many, and that responses speak, such as a name."""
    words_of = cache(phrase)
    given: dict[str, Counter[str]] = defaultdict(Counter)
    spoken: dict[str, set[str]] = defaultdict(set)
    for dialog in (each for each in dialogs if each.profile):
        said = " ".join(words_of(turn.text) for turn in dialog.turns if isinstance(turn, Say))
        for attribute, value in dialog.profile.items():
            given[name_key(attribute)][value] += 1
            if f" {words_of(value)} " in f" {said} " and not values.keys(value):
                spoken[name_key(attribute)].add(value)
    return {
        profile_slot(attribute): list(given[attribute])
        for attribute, heard in spoken.items()
        if len(heard) >= max(MANY_VALUES, len(given[attribute]) / 4)
    }


def repeated_by_responses(
    dialogs: Sequence[Dialog], values: Gazetteer, anchors: Collection[int]
) -> Unlisted:
    """Phrases that vary at one place of a response, and that the user had said before it."""
    places: dict[tuple[str, object, int], Counter[tuple[str, tuple[int, ...]]]] = defaultdict(
        Counter
    )
    for (text, gaps), count in _gapped_responses(dialogs, values).items():
        skeleton = _mask(text, gaps)
        # "The phone is {phone}" and "The address is {address}" aren't one response.
        columns = tuple(s for g in gaps for k in g.keys if (s := values.slot_of[k]) in anchors)
        for at, gap in enumerate(gaps):
            if not any(values.slot_of[key] in anchors for key in gap.keys):
                places[skeleton, columns, at][text[gap.start : gap.end], gap.keys] += count

    unlisted: Unlisted = defaultdict(list)
    slots_by_phrase: dict[str, str] = {}
    are_single = all(len(dialog.turns) <= 2 for dialog in dialogs)
    questions = {turn.text.casefold() for d in dialogs if are_single for turn in d.turns[:1]}
    for (skeleton, _, _), fillings in sorted(places.items(), key=lambda each: -len(each[1])):
        new = [text for (text, keys), _ in fillings.most_common() if not keys]
        if not new or len({phrase(text) for text, _ in fillings}) < 2:
            continue
        if questions and len(fillings) == len(new) and not _are_values(new, skeleton, questions):
            continue
        new = without_shared_wording(new)
        votes: Counter[str] = Counter()
        for text, keys in fillings:
            votes.update(values.slots[values.slot_of[key]] for key in keys)
            if phrase(text) in slots_by_phrase:
                votes[slots_by_phrase[phrase(text)]] += 1
        name = votes.most_common(1)[0][0] if votes else f"value {len(unlisted) + 1}"
        unlisted[name] += new
        slots_by_phrase |= dict.fromkeys(map(phrase, new), name)
    return unlisted


def _are_values(fillings: Sequence[str], skeleton: str, questions: Collection[str]) -> bool:
    """Answers to single questions may just differ in a word of theirs: "card lost", "phone lost".

    Values are many, or most questions with one are also asked with another.
    """
    if len(fillings) >= _MANY_ECHOES:
        return has_letters(skeleton)
    folded = [each.casefold() for each in fillings]
    has_twin = [
        any(question.replace(one, other) in questions for other in folded if other != one)
        for question in questions
        for one in folded
        if one in question
    ]
    return sum(has_twin) * 2 > len(has_twin)


def _gapped_responses(
    dialogs: Sequence[Dialog], values: Gazetteer
) -> Counter[tuple[str, tuple[Mention, ...]]]:
    """Each response with its gaps: known values, and keyless ones for what repeats the user."""
    cut, find = cache(values.words_in), cache(values.find)
    echoes = {word for word in echo_words(dialogs) if not is_unspaced(word)}
    unspaced = Phrases()
    for each in repeated_runs(dialogs):
        unspaced.add(each, 0)

    @cache
    def runs(text: str) -> list[list[int]]:
        """The numbers of the echoed words that stand together, outside known values."""
        words, mentions = find(text)
        if echoes.isdisjoint(words):
            return []
        places = cut(text)[1]
        taken = {at for mention in mentions for at in range(mention.first, mention.stop)}
        marks = [word in echoes and at not in taken for at, word in enumerate(words)]
        _spread_over_joined_words(marks, words, places)
        groups = groupby(range(len(words)), marks.__getitem__)
        return [list(run) for is_echo, run in groups if is_echo]

    gapped: Counter[tuple[str, tuple[Mention, ...]]] = Counter()
    for dialog in dialogs:
        heard = ""
        for turn in dialog.turns:
            if turn.speaker == USER:
                heard += f" {' '.join(cut(turn.text)[0])} {_GAP}"
                continue
            if not isinstance(turn, Say) or sum(map(len, runs(turn.text))) > _LONGEST_ECHO:
                continue
            gaps = list(find(turn.text)[1])
            for run in runs(turn.text):
                repeats = list(_repeats(*cut(turn.text), run, heard))
                gaps = [g for g in gaps if not any(r.start <= g.start < r.end for r in repeats)]
                gaps += repeats
            words, places = cut(turn.text)
            for first, stop, _ in unspaced.find(words) if unspaced.keys else ():
                if f" {' '.join(words[first:stop])} " in heard:
                    new = Mention(places[first][0], places[stop - 1][1], first, stop, ())
                    gaps = _with_gap(gaps, new)
            if gaps:
                gapped[turn.text, tuple(sorted(gaps))] += 1

    alone = {phrase(text[g.start : g.end]) for text, gaps in gapped for g in gaps if not g.keys}
    parted: Counter[tuple[str, tuple[Mention, ...]]] = Counter()
    for (text, whole), count in gapped.items():
        parts = (part for gap in whole for part in _parts(*cut(text), gap, alone))
        parted[text, tuple(parts)] += count
    return parted


def _with_gap(gaps: list[Mention], new: Mention) -> list[Mention]:
    """It may take the place of a repeated figure within it, but not of a known value."""
    met = [each for each in gaps if each.start < new.end and new.start < each.end]
    if any(each.keys or each.start < new.start or new.end < each.end for each in met):
        return gaps
    return [*(each for each in gaps if each not in met), new]


def _parts(
    words: Sequence[str], places: Sequence[Place], gap: Mention, alone: Collection[str]
) -> list[Mention]:
    """Cuts "Monday 8pm" in two if each is also repeated on its own."""
    if not gap.keys:
        for cut in range(gap.first + 1, gap.stop):
            left, right = " ".join(words[gap.first : cut]), " ".join(words[cut : gap.stop])
            if places[cut - 1][1] < places[cut][0] and left in alone and right in alone:
                rest = gap._replace(start=places[cut][0], first=cut)
                return [
                    gap._replace(end=places[cut - 1][1], stop=cut),
                    *_parts(words, places, rest, alone),
                ]
    return [gap]


def _spread_over_joined_words(
    marks: list[bool], words: Sequence[str], places: Sequence[Place]
) -> None:
    """All of "7:30pm" or "AB-1234" is one value if any of it is."""
    start = 0
    for stop in range(1, len(words) + 1):
        is_parted = stop == len(words) or places[stop][0] > places[stop - 1][1]
        if is_parted or is_unspaced(words[stop - 1]) or is_unspaced(words[stop]):
            inner = [at for at in range(start, stop) if words[at][0].isalnum()]
            if any(marks[start:stop]):
                marks[inner[0] : inner[-1] + 1] = [True] * (inner[-1] + 1 - inner[0])
            start = stop


def _repeats(
    words: Sequence[str], places: Sequence[Place], run: Sequence[int], heard: str
) -> Iterator[Mention]:
    """Cuts a run of words into the longest phrases that the user said."""
    first = run[0]
    while first <= run[-1]:
        stop = first
        while stop <= run[-1] and f" {' '.join(words[first : stop + 1])} " in heard:
            stop += 1
        if stop > first and words[first][0].isalnum():
            yield Mention(places[first][0], places[stop - 1][1], first, stop, ())
        first = max(stop, first + 1)


def echo_words(dialogs: Sequence[Dialog]) -> set[str]:
    """Words that the system seldom says before the user has, and that most users never say."""
    words_of = cache(lambda text: frozenset(split(text)))
    users: Counter[str] = Counter()
    first_by_system: Counter[str] = Counter()
    repeated: Counter[str] = Counter()
    for dialog in dialogs:
        heard: set[str] = set()
        led: set[str] = set()
        followed: set[str] = set()
        for turn in dialog.turns:
            words = words_of(turn.text)
            if turn.speaker == USER:
                heard |= words
            elif isinstance(turn, Say):
                led |= words - heard
                followed |= words & heard
        users.update(heard)
        first_by_system.update(led)
        repeated.update(followed - led)
    return {
        word
        for word, count in repeated.items()
        if word[0].isalnum()
        and (word[0].isdigit() or count >= 2 * first_by_system[word])
        and users[word] <= max(1, 0.6 * len(dialogs))
    }


def standing_in_placeholders(
    texts: Iterable[str],
    templates: Iterable[Template],
    dialogs: Sequence[Dialog],
    values: Gazetteer,
) -> Unlisted:
    """What several responses have where others have a stated value, all else being equal."""
    frames: dict[tuple[str, str], int] = {}
    for template in templates:
        for at, each in enumerate(template.placeholders, 1):
            before, after = _GAP.join(template.parts[:at]), _GAP.join(template.parts[at:])
            slot = values.slots.index(each.name) if each.source == STATED else NAME
            if slot != NAME and (before + after).strip(_GAP + " .!?"):
                frames.setdefault((before, after), slot)

    befores, afters = ({frame[side] for frame in frames} for side in range(2))
    longest = max(map(len, befores | afters), default=0)
    seen_in: dict[tuple[int, str], set[tuple[str, str]]] = defaultdict(set)
    having: dict[str, set[str]] = defaultdict(set)
    for text in texts if frames else ():
        mentions = values.find(text)[1]
        masked = _mask(text, mentions)
        cuts = range(min(len(masked), longest) + 1)
        starts = [masked[:cut] for cut in cuts if masked[:cut] in befores]
        ends = [tail for cut in cuts if starts and (tail := masked[len(masked) - cut :]) in afters]
        for before, after in product(starts, ends):
            if slot := frames.get((before, after), NAME):
                shown, hidden = before.count(_GAP), len(mentions) - after.count(_GAP)
                start = len(before) + sum(m.end - m.start - 1 for m in mentions[:shown])
                end = len(text) - len(after) - sum(m.end - m.start - 1 for m in mentions[hidden:])
                value = text[start:end]
                # It may hold a known value only as a part of one word, like modern_european.
                if 0 < len(split(value)) <= MAX_WORDS and (shown == hidden or " " not in value):
                    seen_in[slot, value].add((before, after))
                    having[value].add(text)

    # What the system says and no user ever has, such as "any", is wording and not a value.
    spoken: dict[str, set[str]] = {USER: set(), SYSTEM: set()}
    for speaker, text in {(turn.speaker, turn.text) for dialog in dialogs for turn in dialog.turns}:
        spoken[speaker].update(split(text))
    unlisted: Unlisted = defaultdict(list)
    for (slot, value), found in seen_in.items():
        words = set(split(value))
        is_wording = words <= spoken[SYSTEM] and not words <= spoken[USER]
        if is_wording or values.keys(value):
            continue
        if len(found) > 1 or (words <= spoken[USER] and _is_echo(value, having[value], dialogs)):
            unlisted[values.slots[slot]].append(value)
    return unlisted


def _is_echo(value: str, responses: Collection[str], dialogs: Iterable[Dialog]) -> bool:
    """Several dialogs have one of these responses, and in each the user had said the value."""
    echoes = [
        any(
            f" {phrase(value)} " in f" {phrase(earlier.text)} "
            for earlier in dialog.turns[:at]
            if earlier.speaker == USER
        )
        for dialog in dialogs
        for at, turn in enumerate(dialog.turns)
        if turn.text in responses
    ]
    return len(echoes) > 1 and all(echoes)


def find_synonyms(
    dialogs: Sequence[Dialog], stated: Callable[[str], Sequence[int]], values: Gazetteer, least: int
) -> list[tuple[str, str, str]]:
    """Phrases such as "inexpensive", after which replies hold a value that nobody said.

    `stated` gives the keys in a reply's placeholders.
    """

    @cache
    def read(text: str) -> tuple[set[str], set[int]]:
        words, mentions = values.find(text)
        for mention in mentions:
            words[mention.first : mention.stop] = [_GAP] * (mention.stop - mention.first)
        grams = {" ".join(words[at : at + n]) for n in (1, 2) for at in range(len(words) - n + 1)}
        keys = {key for mention in mentions for key in mention.keys}
        return {gram for gram in grams if all(map(str.isalnum, gram.split()))}, keys

    saying: Counter[str] = Counter()  # in how many dialogs users say each phrase
    saying_with: dict[int, Counter[str]] = defaultdict(Counter)  # and state this key as well
    unexplained: dict[int, list[set[str]]] = defaultdict(list)
    for dialog in dialogs:
        heard: set[str] = set()
        said: set[int] = set()
        settled: set[int] = set()
        for turn in dialog.turns:
            if turn.speaker == USER:
                grams, keys = read(turn.text)
                heard |= grams
                said |= keys
                continue
            for key in set(stated(turn.text)) - settled:
                if key in said:
                    saying_with[key].update(heard)
                else:
                    unexplained[key].append(set(heard))
                settled.add(key)
        saying.update(heard)

    synonyms = {}
    for key, cases in sorted(unexplained.items()):
        leading = Counter(gram for grams in cases for gram in grams)
        value = phrase(values.spellings[key])
        sure = set()
        for gram, count in leading.items():
            # A near spelling, like "center" for "centre", needs less proof than a synonym.
            is_near = count >= least and SequenceMatcher(None, gram, value).ratio() >= 0.7
            unstated = saying[gram] - saying_with[key][gram]
            synonym_needs = max(2 * least, 0.8 * unstated, 0.3 * saying[gram])
            if count >= (0.2 * saying[gram] if is_near else synonym_needs):
                sure.add(gram)
        while counts := Counter(gram for grams in cases for gram in grams & sure):
            synonym = max(counts, key=lambda gram: (counts[gram], -len(gram), gram))
            if counts[synonym] < least:
                break
            synonyms[synonym] = (synonym, values.slots[values.slot_of[key]], values.spellings[key])
            cases = [grams for grams in cases if synonym not in grams]
    return list(synonyms.values())


def _mask(text: str, gaps: Sequence[Mention]) -> str:
    for gap in reversed(gaps):
        text = text[: gap.start] + _GAP + text[gap.end :]
    return text
