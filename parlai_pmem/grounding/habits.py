"""Replays the training dialogs to learn how look-ups go, what each response does, and the like."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest

from parlai_pmem.dialogs.events import SYSTEM, USER, Acts, Dialog, Turn
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.state import NAMED_BY_SYSTEM, DialogState
from parlai_pmem.grounding.values import NAME
from parlai_pmem.grounding.words import phrase

MAX_DIALOGS = 2000  # enough to tell
FEW_TURNS = 3  # fewer may be slips
USUALLY, SELDOM, RARELY = 0.8, 0.02, 0.005


def learn_habits(domain: Domain, dialogs: Sequence[Dialog]) -> None:
    seen = _Observations(domain)
    for dialog in dialogs[:MAX_DIALOGS]:
        seen.replay(dialog)

    domain.fetching = sorted(number for number, had in seen.fetched.items() if _share(had) > 0.5)
    domain.searches_unasked = not seen.has_results and _share(seen.was_known, default=1) < 0.5
    evidence = seen.suited if domain.searches_unasked else seen.agreed
    domain.filters = sorted(
        slot
        for slot, cases in evidence.items()
        if slot < len(domain.kb.columns) and _share(cases, default=1) >= USUALLY
    )
    domain.recalls_items = domain.searches_unasked or _share(seen.recalled) > RARELY
    # Where every item always suited the user, training can't tell how much that matters.
    domain.compared = sorted(
        slot for slot, cases in seen.differed.items() if _share(cases) > RARELY
    )
    with_results, with_none = seen.went_on[True], seen.went_on[False]
    with_none += (goes_on for number in domain.fetching for goes_on in seen.went_on_without[number])
    domain.goes_on_after_results = _share(with_results or with_none) > 0.5
    domain.goes_on_after_none = _share(with_none) > 0.5
    if domain.grounded:
        domain.offering = sorted(seen.offering)
        results = (turn.results for dialog in dialogs for turn in dialog.turns)
        domain.slot_sizes = list(map(len, domain.values.keys_in))
        domain.most_results = max(map(len, chain(results, (each.known for each in dialogs))))
    domain.answers = [
        (
            number,
            sorted(slot for slot, n in Counter(chain(*turns)).items() if n > SELDOM * len(turns)),
        )
        for number, turns in sorted(seen.answered.items())
    ]
    domain.paired = sorted(slot for slot, turns in seen.paired.items() if turns >= FEW_TURNS)
    domain.numbered = sorted(s for s, cases in seen.had_digit.items() if _share(cases) > 1 - SELDOM)
    domain.acts = _usual_acts(domain, dialogs)
    domain.everyday = sorted(
        name for name, cases in seen.taken_up.items() if len(cases) > 4 and _share(cases) < 0.25
    )


def _usual_acts(domain: Domain, dialogs: Sequence[Dialog]) -> list[tuple[int, Acts]]:
    counts: dict[int, Counter[tuple[tuple[str, tuple[str, ...]], ...]]] = defaultdict(Counter)
    for turn in (turn for dialog in dialogs for turn in dialog.turns if turn.acts):
        if (
            turn.speaker == SYSTEM
            and (number := domain.number(domain.parse(turn.text).template)) >= 0
        ):
            counts[number][tuple(turn.acts.items())] += 1
    return [(number, dict(seen.most_common(1)[0][0])) for number, seen in sorted(counts.items())]


class _Observations:
    """Each list has one yes or no for each occasion."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.has_results = False
        self.offering: set[int] = set()  # templates that named an item which wasn't in focus
        self.answered: dict[int, list[set[int]]] = defaultdict(list)  # a template, with these slots
        self.paired: Counter[int] = Counter()  # turns that had two values of this column
        self.had_digit: dict[int, list[bool]] = defaultdict(list)  # a user's value of this slot
        self.was_known: list[bool] = []  # an item that the system named
        self.recalled: list[bool] = []  # that item, or the one in focus, predates the results
        self.suited: dict[int, list[bool]] = defaultdict(list)  # that item, the wish in this slot
        self.differed: dict[int, list[bool]] = defaultdict(list)  # some known item, and that wish
        self.agreed: dict[int, list[bool]] = defaultdict(list)  # results, the argument in this slot
        self.fetched: dict[int, list[bool]] = defaultdict(list)  # this template had results
        self.went_on: dict[bool, list[bool]] = defaultdict(list)  # after results, or after none
        self.went_on_without: dict[int, list[bool]] = defaultdict(list)  # after this template
        self.taken_up: dict[str, list[bool]] = defaultdict(list)  # a name that a user said

    def replay(self, dialog: Dialog) -> None:
        state = DialogState(self.domain, dialog.known, dialog.profile)
        self.has_results |= bool(dialog.known)
        self.earlier: set[int] = set()  # items that the last look-up didn't return
        names: dict[str, int] = {}  # those said in lower case, of one word
        for turn, following in zip_longest(dialog.turns, dialog.turns[1:]):
            if turn.speaker != USER:
                self._respond(state, turn, bool(following and following.speaker == SYSTEM))
                continue
            mentions = state.hear(turn.text)
            self.answered[state.asked].append({state.slot_of(k) for m in mentions for k in m.keys})
            if len(mentions) > 1:
                self.paired.update(state.contested(turn.text, mentions))
            for mention in mentions:
                said = turn.text[mention.start : mention.end]
                slot = state.slot_of(mention.keys[0])
                self.had_digit[slot].append(any(map(str.isdigit, said)))
                if said.isalpha() and said.islower() and slot == NAME:
                    names[phrase(said)] = mention.keys[0]
        for name, item in names.items():
            self.taken_up[name].append(bool(state.items.get(item, 0) & NAMED_BY_SYSTEM))

    def _respond(self, state: DialogState, turn: Turn, goes_on: bool) -> None:
        def has(item: int, key: int) -> bool:
            return key not in state.copied and state.values.has(item, key)

        response = state.parse(turn.text)
        item = self.domain.item_of(turn.text, response)
        if item and item != state.focus:
            self.offering.add(self.domain.number(response.template))
            self.was_known.append(item in state.items)
            for slot, key in state.wanted.items():
                self.suited[slot].append(has(item, key))
                self.differed[slot].append(not all(has(each, key) for each in state.items))
        is_about_focus = not set(self.domain.focus_slots).isdisjoint(
            map(state.slot_of, response.keys)
        )
        if (about := item or state.focus * is_about_focus) and not turn.is_look_up:
            self.recalled.append(about in self.earlier)
        state.say(turn.text, response)

        results = state.items_named(turn.results)
        if turn.is_look_up:
            self.went_on[bool(results)].append(goes_on)
        elif state.asked >= 0:
            self.fetched[state.asked].append(bool(results))
            self.went_on_without[state.asked] += [goes_on] * (not results)
        for key in state.arguments(turn.text) if results or turn.is_look_up else ():
            self.agreed[state.slot_of(key)] += [has(item, key) for item in results[-1:]]
        if results:
            self.has_results = True
        if results or turn.is_look_up:
            state.receive(results)
            self.earlier = set(state.items).difference(results)


def _share(cases: Sequence[bool], default: float = 0) -> float:
    return sum(cases) / len(cases) if cases else default
