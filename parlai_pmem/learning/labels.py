"""Labels the values in users' turns, from given spans, from calls, and from the replies.

The labels teach the tagger, and tell which values and slots a domain has.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

from parlai_pmem.dialogs.events import Dialog, Say, Span, UserTurn
from parlai_pmem.learning.alignment import Label, Labelled
from parlai_pmem.learning.unlisted import Unlisted
from parlai_pmem.text import english
from parlai_pmem.text.tokens import has_digits, has_letters, phrase
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.replay import Reader
from parlai_pmem.values.dialog_values import as_values
from parlai_pmem.values.gazetteer import NAME, Gazetteer, Mention
from parlai_pmem.values.quantities import TEXT, TIME, Kind, normal
from parlai_pmem.values.slots import Slot

FEW_TURNS = 3  # fewer may be slips
_OPEN_SHARE = 0.25  # of a slot's mentions; where more are of one-off values, any text may be one
_FEW_VALUES = 10


def given_labels(dialog: Dialog, span_slots: Mapping[str, str]) -> Labelled:
    return Labelled(
        dialog,
        [
            Label(at, start, end, span_slots.get(slot, slot))
            for at, turn in enumerate(dialog.turns)
            for slot, start, end in (
                sorted(turn.spans, key=lambda span: span.start)
                if isinstance(turn, UserTurn)
                else ()
            )
        ],
    )


def slots_of_parameters(dialogs: Iterable[Dialog], tools: Mapping[str, Tool]) -> dict[str, str]:
    """The slot of the parameter that each span's slot is: by its name, or by its values."""
    by_name = {each.name: each.slot for tool in tools.values() for each in tool.parameters}
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for dialog in dialogs:
        passed = {
            normal(v): by_name[name]
            for call in dialog.calls
            for name, value in call.arguments.items()
            for v in as_values(value)
        }
        for turn in dialog.turns if passed else ():
            for slot, start, end in turn.spans if isinstance(turn, UserTurn) else ():
                votes[slot][passed.get(normal(turn.text[start:end]), "")] += 1
    return {
        name: slot
        for name, own in votes.items()
        if (slot := by_name.get(name) or own.most_common(1)[0][0])
    }


def values_of(logs: Iterable[Labelled], gazetteer: Gazetteer) -> Unlisted:
    """Each slot's labelled values, the commonest first. A name that the KB lacks is no item."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for log in logs:
        for label in log.labels:
            counts[label.slot][label.value or said(log, label)] += 1
    if gazetteer.kb.rows:
        counts.pop(gazetteer.slots[NAME], None)
    return {slot: [value for value, _ in own.most_common()] for slot, own in counts.items()}


def said(log: Labelled, label: Label) -> str:
    return log.dialog.turns[label.at].text[label.start : label.end].strip()


def without_labelled_words(log: Labelled) -> Dialog:
    turns = list(log.dialog.turns)
    for at, start, end, _, _ in log.labels:
        turns[at] = UserTurn(turns[at].text[:start] + "|" * (end - start) + turns[at].text[end:])
    return log.dialog.with_turns(turns) if log.labels else log.dialog


def label_mentions(logs: Sequence[Labelled], domain: Domain) -> tuple[list[str], set[str]]:
    """Labels the known values of the slots that have no labels yet, where the system took them up.

    Returns the cues that these logs don't use to rule a value out, and the slots that ignore all.
    """
    gazetteer, reader = domain.gazetteer, Reader(domain)
    find = cache(lambda text: gazetteer.find(text)[1])
    keys_in = cache(lambda text: frozenset(key for each in find(text) for key in each.keys))
    labelled = {label.slot for log in logs for label in log.labels}
    after_cue: dict[tuple[str, str], list[bool]] = defaultdict(list)  # whether each was taken up
    for log in logs:
        repeated: set[int] = set()
        item_keys: Sequence[int] = ()  # of the next item that the system finds or names
        for at, turn in reversed(list(enumerate(log.dialog.turns))):
            if not isinstance(turn, UserTurn):
                repeated |= keys_in(turn.text) if isinstance(turn, Say) else set()
                row = (
                    gazetteer.kb.find(turn.result.names[0])
                    if turn.result and turn.result.names
                    else None
                )
                item = (
                    row + 1
                    if row is not None
                    else isinstance(turn, Say) and find(turn.text) and reader.guess(turn.text).item
                )
                item_keys = gazetteer.cells[item].tolist() if item else item_keys
                continue
            mentions = [each for each in find(turn.text) if not log.has(at, each.start, each.end)]
            taken = {
                each: [k for k in each.keys if k in item_keys]
                or [k for k in each.keys if k in repeated]
                for each in mentions
            }
            for mention in mentions:
                slots = [
                    gazetteer.slots[gazetteer.slot_of[key]]
                    for key in taken[mention] or mention.keys
                ]
                if labelled.isdisjoint(slots) and _is_value(
                    turn.text, mention, taken, gazetteer, repeated
                ):
                    if len(slots) == 1:
                        log.labels.append(Label(at, mention.start, mention.end, slots[0]))
                    else:
                        log.unsure.add(at)
                if (cue := english.negation_before(turn.text, mention.start)) and not log.has(
                    at, mention.start, mention.end
                ):
                    after_cue[cue, slots[0]].append(False)
        for label in log.labels:
            if cue := english.negation_before(log.dialog.turns[label.at].text, label.start):
                after_cue[cue, label.slot].append(True)
    return sorted(_mostly_taken(after_cue, 0)), _mostly_taken(after_cue, 1)


def _is_value(
    text: str,
    mention: Mention,
    taken: Mapping[Mention, list[int]],
    gazetteer: Gazetteer,
    repeated: set[int],
) -> bool:
    spoken = text[mention.start : mention.end]
    if normal(spoken) in ("true", "false"):
        return False
    if not has_letters(spoken):
        return not repeated.isdisjoint(mention.keys)
    slots = {gazetteer.slot_of[key] for key in mention.keys}
    has_rival = any(gazetteer.slot_of[key] in slots for keys in taken.values() for key in keys)
    is_doubtful = has_rival or NAME in slots or english.negation_before(text, mention.start)
    return bool(taken[mention]) or not is_doubtful


def _mostly_taken(after_cue: Mapping[tuple[str, str], Sequence[bool]], side: int) -> set[str]:
    """By cue, or by slot. A slot that is given with a cue says nothing of that cue elsewhere."""
    cases: dict[str, list[bool]] = defaultdict(list)
    for pair, taken in after_cue.items():
        cases[pair[side]] += taken
    return {name for name, taken in cases.items() if sum(taken) >= max(FEW_TURNS, len(taken) / 2)}


def learn_slots(
    logs: Sequence[Labelled],
    tools: Mapping[str, Tool],
    kinds: Mapping[str, Kind],
    gazetteer: Gazetteer,
    negated: set[str],
) -> dict[str, Slot]:
    by_slot: dict[str, list[tuple[Labelled, Label]]] = defaultdict(list)
    for log in logs:
        for label in log.labels:
            by_slot[label.slot].append((log, label))
    lists = {each.slot for tool in tools.values() for each in tool.parameters if each.is_list}
    slots = {}
    for name, own in sorted(by_slot.items()):
        values = [label.value or said(log, label) for log, label in own]
        dialogs = Counter(
            value
            for value, _ in {(phrase(v), id(log)) for v, (log, _) in zip(values, own, strict=True)}
        )
        one_offs = sum(dialogs[phrase(value)] == 1 for value in values) / len(values)
        verbatim = sum(
            phrase(said(*each)) == phrase(value) for each, value in zip(own, values, strict=True)
        ) / len(values)
        column = gazetteer.kb.columns.index(name) if name in gazetteer.kb.columns else None
        is_listed = column is not None and any(row[column] for row in gazetteer.kb.rows[:1000])
        kind = kinds.get(name, TEXT)
        hours = sorted(
            int(label.value[:2]) for _, label in own if kind == TIME and label.value[:2].isdigit()
        )
        slots[name] = Slot(
            kind,
            is_open=one_offs > _OPEN_SHARE and not is_listed and kind == TEXT,
            takes_new=verbatim >= 0.75 or len(dialogs) > _FEW_VALUES,
            has_digits=all(map(has_digits, values)),
            takes_several=name in lists or (name not in kinds and _count_lists(own) >= FEW_TURNS),
            ignores_negation=name in negated and _share_after_cue(own) > 0.5,
            letter_case=Slot.case_of(values) if name in kinds else "",
            hours=(hours[0], hours[-1]) if hours else (),
        )
    return slots


def _share_after_cue(own: Sequence[tuple[Labelled, Label]]) -> float:
    texts = ((log.dialog.turns[label.at].text, label.start) for log, label in own)
    return sum(bool(english.negation_before(*each)) for each in texts) / len(own)


def _count_lists(own: Sequence[tuple[Labelled, Label]]) -> int:
    """The turns with "ham and corn", where the next one repeats both."""
    count = 0
    for (log, one), (same_log, other) in pairwise(
        sorted(own, key=lambda each: (id(each[0]), each[1]))
    ):
        if log is same_log and one.at == other.at < len(log.dialog.turns) - 1:
            reply = f" {phrase(log.dialog.turns[one.at + 1].text)} "
            first, second = phrase(said(log, one)), phrase(said(log, other))
            count += any(f" {first} {word} {second} " in reply for word in english.CONJUNCTIONS)
    return count


def everyday_phrases(logs: Sequence[Labelled], domain: Domain) -> list[str]:
    """Known values that users mostly say without meaning them, such as "one"."""
    find = cache(domain.gazetteer.find)
    meant: dict[str, list[bool]] = defaultdict(list)
    for log in logs:
        told = " ".join(phrase(turn.text) for turn in log.dialog.turns if isinstance(turn, Say))
        for at, turn in enumerate(log.dialog.turns):
            words, mentions = find(turn.text) if isinstance(turn, UserTurn) else ([], [])
            for start, end, first, stop, keys in mentions:
                spoken = " ".join(words[first:stop])
                is_name = NAME in (domain.gazetteer.slot_of[key] for key in keys)
                if (
                    has_letters(spoken)
                    and at not in log.unsure
                    and not english.negation_before(turn.text, start)
                ):
                    is_told = is_name and (f" {spoken} " in f" {told} " or stop - first > 1)
                    meant[spoken].append(log.has(at, start, end) or is_told)
    return sorted(
        each for each, cases in meant.items() if len(cases) >= 4 and sum(cases) < 0.5 * len(cases)
    )


def with_spans(log: Labelled) -> Dialog:
    turns = [
        turn._replace(spans=()) if isinstance(turn, UserTurn) and turn.spans else turn
        for turn in log.dialog.turns
    ]
    for at, start, end, slot, _ in sorted(log.labels):
        turn = turns[at]
        assert isinstance(turn, UserTurn)
        turns[at] = turn._replace(spans=(*turn.spans, Span(slot, start, end)))
    return replace(log.dialog, turns=tuple(turns))
