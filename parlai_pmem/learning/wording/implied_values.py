"""The values that freely worded logs show without a call: by an echo, or by a denial."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from parlai_pmem.dialogs.events import Dialog, Say, UserTurn
from parlai_pmem.learning.alignment import Label, Labelled
from parlai_pmem.learning.unlisted import Unlisted
from parlai_pmem.text import english
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.values.quantities import ANY_DAY, Kind, find_quantities

_SOME_DIALOGS = 0.1
_LEAST_USES, _OFTEN, _MOSTLY = 5, 0.3, 0.7


def label_echoed_quantities(logs: Sequence[Labelled], domain: Domain) -> dict[str, Kind]:
    """A date, a time or a number that agents read back is a slot, under its kind's name."""
    echoed: dict[Kind, list[tuple[Labelled, Label]]] = defaultdict(list)
    for log in logs:
        today = log.dialog.now.date() if log.dialog.now else ANY_DAY
        later: set[str] = set()
        for at, turn in reversed(list(enumerate(log.dialog.turns))):
            for start, end, kind, value, _ in find_quantities(turn.text, today, domain.calendar):
                if isinstance(turn, Say):
                    later.add(value)
                elif value in later and not english.points(turn.text, start, end):
                    echoed[kind].append((log, Label(at, start, end, kind, value)))
    kinds: dict[str, Kind] = {}
    for kind, own in echoed.items():
        is_common = len({id(log) for log, _ in own}) >= _SOME_DIALOGS * len(logs)
        if is_common and kind not in domain.slot_numbers:
            kinds[kind] = kind
            for log, label in own:
                log.labels += [label] * (not log.has(*label[:3]))
    return kinds


def denied_values(dialogs: Sequence[Dialog], domain: Domain) -> Unlisted:
    """Words that stand where a column's values do, and that the agent answers with a denial."""
    slots: dict[str, Counter[str]] = defaultdict(Counter)  # by the word on one side
    uses: dict[str, list[tuple[Sequence[str], bool]]] = defaultdict(list)
    for word, slot, beside, is_denied in _words(dialogs, domain):
        for each in beside:
            slots[each][slot] += 1
        if not slot and word.isalpha():
            uses[word].append((beside, is_denied))
    usual = {
        each: slot
        for each, counts in slots.items()
        for slot, count in counts.items()
        if slot and count >= max(_LEAST_USES, _OFTEN * counts.total())
    }
    denied: Unlisted = defaultdict(list)
    for word, own in uses.items():
        votes = Counter(s for beside, no in own if no for s in {usual.get(b, "") for b in beside})
        del votes[""]
        # Where its two neighbours disagree, the one after it is mostly the noun that it describes.
        after = Counter(usual.get(beside[1], "") for beside, _ in own)
        slot = max(sorted(votes), key=lambda each: (votes[each], after[each]), default="")
        if votes[slot] >= _MOSTLY * len(own):
            denied[slot].append(word)
    return denied


def _words(
    dialogs: Sequence[Dialog], domain: Domain
) -> Iterator[tuple[str, str, tuple[str, str], bool]]:
    """Each of the users' words or values, with its column, its neighbours and how it fared."""
    values = domain.gazetteer
    for dialog in dialogs:
        for turn, reply in zip(dialog.turns, dialog.turns[1:], strict=False):
            if not (isinstance(turn, UserTurn) and isinstance(reply, Say)):
                continue
            words, mentions = values.find(turn.text)
            slots = [""] * len(words := list(words))
            for each in reversed(mentions):
                slot = values.slot_of[each.keys[0]]
                name = "" if slot in domain.anchors else values.slots[slot]
                words[each.first : each.stop], slots[each.first : each.stop] = ["{}"], [name]
            edged, is_denied = ["^", *words, "$"], english.denies(reply.text)
            for at, (word, name) in enumerate(zip(words, slots, strict=True)):
                yield word, name, (f"{edged[at]} _", f"_ {edged[at + 2]}"), is_denied
