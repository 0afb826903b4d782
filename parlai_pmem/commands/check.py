"""`pmem check DIR`: reads a folder as training would, and says what is wrong or will limit it."""

import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from parlai_pmem.authoring.project import read_project
from parlai_pmem.dialogs.corpus import SPLITS, Corpus
from parlai_pmem.dialogs.events import Dialog, Say, UserTurn
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.errors import InputError
from parlai_pmem.learning.domain import Learnt, learn_domain
from parlai_pmem.learning.missing_sources import missing_sources
from parlai_pmem.replies.templates import WITHHELD, Template
from parlai_pmem.tagging.markup import mark_up
from parlai_pmem.text.tokens import split_with_places
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.rendering import render
from parlai_pmem.tracking.replay import Reader, replay

SHOWN = 10  # examples of each finding
SHOWN_TEMPLATES = 100
SHOWN_DIALOGS, SHOWN_TURNS = 3, 6

Reading = tuple[str, str, Template | None]  # a response's place, its text, and its template


def run(folder: Path, min_dialogs: int) -> int:
    logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stdout)
    errors: list[InputError] = []
    corpus = read_project(folder, errors.append)
    if any(dialog.turns for dialog in corpus.dialogs("train")):
        print("\n".join(_describe(corpus, min_dialogs, errors)), end="\n\n")
    for error in errors:
        print(f"error: {error}")
    print(f"Errors to fix: {len(errors)}" if errors else "No errors.")
    return bool(errors)


def _describe(corpus: Corpus, min_dialogs: int, errors: list[InputError]) -> Iterator[str]:
    training = corpus.dialogs("train")
    yield "Dialogs: " + ", ".join(f"{len(corpus.dialogs(split))} {split}" for split in SPLITS)
    kb = corpus.kb
    yield f"Items: {len(kb.rows)}" + (f" (columns: {', '.join(kb.columns)})" if kb.rows else "")
    yield from (f"  {' | '.join(row)!r:.160}" for row in kb.rows[:SHOWN_DIALOGS])
    for at, column in enumerate(kb.columns if kb.rows else ()):
        if not any(row[at] for row in kb.rows):
            yield f"  {column!r} is empty. If it has formulas, open the workbook and save it again."
    yield "\nThe first dialogs, as they were read:"
    yield from (line for dialog in training[:SHOWN_DIALOGS] for line in _as_read(dialog))
    yield ""
    yield from _profiles(training)
    said = (turn for dialog in training for turn in dialog.turns if isinstance(turn, UserTurn))
    spans = Counter(span.slot for turn in said for span in turn.spans)
    yield f"Slots marked by spans: {len(spans)}" + _counted(spans)
    if cut := list(_cut_spans(training)):
        yield f"Spans that begin or end off a word's edge, so may be miscounted: {len(cut)}"
        yield from _examples(cut)
    if corpus.responses("train"):
        learnt = learn_domain(corpus, min_dialogs=min_dialogs, on_error=errors.append)
        yield from _tools(learnt.domain)
        yield from _responses(corpus, learnt)
    if not (
        errors
        or spans
        or (
            corpus.responses("train")
            and any(not t.tool and t != WITHHELD for t in learnt.domain.templates)
        )
    ):
        cause = "no slot and no reply to learn"
        if corpus.responses("train"):
            cause += f", as no reply was given to {min_dialogs} people, and copies count once"
            cause += "; see --min-dialogs"
        errors.append(InputError(f"{training[0].place}: the training dialogs have {cause}"))

    seen = {_content(dialog): dialog for dialog in training}
    repeats = [(d, seen[_content(d)]) for d in corpus.dialogs("test") if _content(d) in seen]
    repeats = [(test, train) for test, train in repeats if test is not train]
    yield f"\nTest dialogs that also occur in training: {len(repeats)}"
    yield from _examples(f"{test.place} repeats {train.place}" for test, train in repeats)


def _as_read(dialog: Dialog) -> Iterator[str]:
    yield f"  {dialog.place}"
    for turn in dialog.turns[:SHOWN_TURNS]:
        text = mark_up(turn.text, turn.spans) if isinstance(turn, UserTurn) else turn.text
        yield f"    {turn.speaker}: {text!r:.160}"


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
            if isinstance(turn, UserTurn) and turn.spans:
                places = split_with_places(turn.text)[1]
                starts, ends = {start for start, _ in places}, {end for _, end in places}
                for slot, start, end in turn.spans:
                    if start not in starts or end not in ends:
                        yield f"{dialog.place}: turn {at}: {slot} is {turn.text[start:end]!r:.60}"


def _tools(domain: Domain) -> Iterator[str]:
    if domain.tools:
        yield f"\nTools: {len(domain.tools)}, with where each argument comes from"
    for tool in domain.tools.values():
        yield f"  {tool.name}: {_kind(tool)}"
        for each in tool.parameters:
            sources = [*each.sources, *[f"else {each.default}"] * (each.default is not None)]
            lack = "nothing in the dialogs gives it; set its `from` or `default` in assistant.yaml"
            name = each.name if each.is_required else f"{each.name} (optional)"
            yield f"    {name}: {', '.join(sources) or lack}"


def _kind(tool: Tool) -> str:
    if tool.searches_kb:
        return "searches the knowledge base, and needs no function"
    return "commits, so it needs the user's consent" if tool.commits else "only reads"


def _responses(corpus: Corpus, learnt: Learnt) -> Iterator[str]:
    domain = learnt.domain
    readings = list(_read(learnt.studied, learnt))
    uses = Counter(template for _, _, template in readings)
    slots = [domain.gazetteer.slots[slot] for slot in sorted(domain.stated_slots)]
    slots += domain.argument_slots
    yield f"Slots that responses fill from the dialog: {len(slots)} ({', '.join(slots) or 'none'})"
    spoken = [each for each in domain.templates if not each.tool and each != WITHHELD]
    yield f"\nTemplates: {len(spoken)}, with how often training uses each"
    yield from _examples((f"{uses[each]:6}  {str(each)!r}" for each in spoken), SHOWN_TEMPLATES)

    if domain.worded_freely:
        yield "People worded these logs freely, so like turns share one reply."
    covered = 1 - uses[None] / max(len(readings), 1)
    yield f"\nThe replies cover {covered:.1%} of the agent's {len(readings):,} turns."
    if unsourced := learnt.draft.unsourced:
        yield (
            "\nResponses with a part, shown as {?}, that no user, item or result gives. Its "
            f"sentence is never said: {len(unsourced)}"
        )
        yield from _examples(
            f"{each.use.moment.place}: {str(each.use.template)!r:.120}\n"
            f"    {each.times} like it; {each.remedy}"
            for each in missing_sources(unsourced)
        )
    if unchecked := learnt.draft.unchecked:
        yield (
            "\nA yes or a no that others didn't get for the same question, and that no column or "
            f"result decides. It is never said; add the column, or log the tool: {len(unchecked)}"
        )
        yield from _places([(use.moment.place, use.turn.text, None) for use in unchecked])
    once = [reading for reading in readings if reading[2] and uses[reading[2]] == 1]
    yield f"\nResponses seen only once, which are hard to learn: {len(once)}"
    yield from _places(once)
    dropped = [reading for reading in readings if not reading[2]]
    yield (
        "Training responses that the model won't say, because they hold words that few people "
        f"were told or a value without a source, or assistant.yaml lacks them: {len(dropped)}"
    )
    yield from _places(dropped)

    validation = list(_read(corpus.dialogs("valid"), learnt))
    missed = [reading for reading in validation if not reading[2]]
    yield (
        f"Validation turns that no candidate can answer: {len(missed)} of {len(validation)} "
        f"({len(missed) / max(len(validation), 1):.1%})"
    )
    yield from _places(missed)


def _read(dialogs: Iterable[Dialog], learnt: Learnt) -> Iterator[Reading]:
    """The template is None for a response that no reply stands for."""
    domain, reader = learnt.domain, Reader(learnt.domain)
    closed = {number for number, _ in domain.lines}
    approved = {text for _, text in domain.lines}
    for dialog in dialogs:
        for moment in replay(reader, learnt.labelled.get(dialog, dialog)):
            if moment.action and isinstance(turn := moment.turn, Say):
                number = domain.number(template := moment.action.template)
                is_open = number >= 0 and number not in closed and template != WITHHELD
                is_spelt = not domain.may_guess or render(moment.action, moment.state) == turn.text
                is_said = (is_open and is_spelt) or turn.text in approved
                yield moment.place, turn.text, template if is_said else None


def _content(dialog: Dialog) -> object:
    return frozenset(dialog.profile.items()), tuple(
        (turn.speaker, turn.text) for turn in dialog.turns
    )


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
