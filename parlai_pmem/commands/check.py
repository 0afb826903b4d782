"""`pmem check DIR`: reads a folder as training would, and says what is wrong or will limit it."""

import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from parlai_pmem.dialogs.corpus import SPLITS, Corpus
from parlai_pmem.dialogs.events import USER, Dialog
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.errors import InputError
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.learning import learn_domain
from parlai_pmem.grounding.state import DialogState
from parlai_pmem.grounding.templates import Template
from parlai_pmem.grounding.words import split_with_places

SHOWN = 10  # examples of each finding
SHOWN_TEMPLATES = 100

Reading = tuple[str, str, Template | None]  # a response's place, its text, and its template


def run(folder: Path) -> int:
    logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stdout)
    errors: list[InputError] = []
    corpus = read_folder(folder, errors.append)
    if any(dialog.turns for dialog in corpus.dialogs("train")):
        print("\n".join(_describe(corpus)), end="\n\n")
    for error in errors:
        print(f"error: {error}")
    print(f"Errors to fix: {len(errors)}" if errors else "No errors.")
    return bool(errors)


def _describe(corpus: Corpus) -> Iterator[str]:
    training = corpus.dialogs("train")
    yield "Dialogs: " + ", ".join(f"{len(corpus.dialogs(split))} {split}" for split in SPLITS)
    kb = corpus.kb
    yield f"Items: {len(kb.rows)}" + (f" (columns: {', '.join(kb.columns)})" if kb.rows else "")
    yield from _profiles(training)
    spans = Counter(span.slot for d in training for turn in d.turns for span in turn.spans)
    yield f"Slots marked by spans: {len(spans)}" + _counted(spans)
    if cut := list(_cut_spans(training)):
        yield f"Spans that begin or end off a word's edge, so may be miscounted: {len(cut)}"
        yield from _examples(cut)
    if corpus.responses("train"):
        yield from _responses(corpus, learn_domain(corpus))

    seen = {_content(dialog): dialog for dialog in training}
    repeats = [(d, seen[_content(d)]) for d in corpus.dialogs("test") if _content(d) in seen]
    yield f"\nTest dialogs that also occur in training: {len(repeats)}"
    yield from _examples(f"{test.place} repeats {train.place}" for test, train in repeats)


def _profiles(dialogs: Iterable[Dialog]) -> Iterator[str]:
    attributes: dict[str, Counter[str]] = defaultdict(Counter)
    for dialog in dialogs:
        for attribute, value in dialog.profile.items():
            attributes[name_key(attribute)][name_key(value)] += 1
    yield f"Profile attributes: {len(attributes)}"
    for attribute, values in attributes.items():
        yield f"  {attribute}: {len(values)} values" + _counted(values)


def _cut_spans(dialogs: Iterable[Dialog]) -> Iterator[str]:
    """Offsets that count bytes, or that include their end, still fit most texts."""
    for dialog in dialogs:
        for at, turn in enumerate(dialog.turns, 1):
            if turn.spans:
                places = split_with_places(turn.text)[1]
                starts, ends = {start for start, _ in places}, {end for _, end in places}
                for slot, start, end in turn.spans:
                    if start not in starts or end not in ends:
                        yield f"{dialog.place}: turn {at}: {slot} is {turn.text[start:end]!r:.60}"


def _responses(corpus: Corpus, domain: Domain) -> Iterator[str]:
    slots = domain.values.slots
    readings = list(_read(corpus.dialogs("train"), domain))
    uses = Counter(template for _, _, template in readings)
    free = [slots[slot] for slot in sorted(domain.free_slots)]
    yield f"Slots that responses fill from the dialog: {len(free)} ({', '.join(free) or 'none'})"
    yield f"\nTemplates: {len(domain.templates)}, with how often training uses each"
    lines = (f"{uses[template]:6}  {template.show(slots)!r}" for template in domain.templates)
    yield from _examples(lines, SHOWN_TEMPLATES)

    once = [reading for reading in readings if reading[2] and uses[reading[2]] == 1]
    yield f"\nResponses seen only once, which are hard to learn: {len(once)}"
    yield from _places(once)
    dropped = [reading for reading in readings if not reading[2]]
    yield (
        "Training responses that the model won't say, because they hold words of one dialog "
        f"alone, or a figure that the knowledge base doesn't give: {len(dropped)}"
    )
    yield from _places(dropped)

    validation = list(_read(corpus.dialogs("valid"), domain))
    missed = [reading for reading in validation if not reading[2]]
    yield (
        f"Validation turns that no candidate can answer: {len(missed)} of {len(validation)} "
        f"({len(missed) / max(len(validation), 1):.1%})"
    )
    yield from _places(missed)


def _read(dialogs: Iterable[Dialog], domain: Domain) -> Iterator[Reading]:
    """The template is None for a response that is no candidate."""
    closed = {number for number, _ in domain.approved}
    approved = {text for _, text in domain.approved}
    for dialog in dialogs:
        state = DialogState(domain, profile=dialog.profile)
        for at, turn in enumerate(dialog.turns, 1):
            if turn.speaker == USER:
                state.hear(turn.text)
            else:
                response = state.parse(turn.text)
                state.say(turn.text, response)
                is_open = state.asked >= 0 and state.asked not in closed
                is_spelt = is_open and response.render(state.values, state.copied) == turn.text
                template = response.template if is_spelt or turn.text in approved else None
                yield f"{dialog.place}: turn {at}", turn.text, template


def _content(dialog: Dialog) -> object:
    return frozenset(dialog.profile.items()), tuple(turn[:2] for turn in dialog.turns)


def _counted(counts: Counter[str]) -> str:
    shown = ", ".join(f"{name} {count}" for name, count in counts.most_common(SHOWN))
    return f" ({shown}{', ...' * (len(counts) > SHOWN)})" if counts else ""


def _places(readings: Sequence[Reading]) -> Iterator[str]:
    return _examples(f"{place}: {text!r:.120}" for place, text, _ in readings)


def _examples(lines: Iterable[str], shown: int = SHOWN) -> Iterator[str]:
    listed = list(lines)
    yield from (f"  {line}" for line in listed[:shown])
    if len(listed) > shown:
        yield f"  and {len(listed) - shown} more"
