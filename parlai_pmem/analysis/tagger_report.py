"""All that the page says of a tagger."""

from collections import Counter
from functools import partial
from typing import Any

from parlai_pmem.analysis import plots
from parlai_pmem.analysis.confusions import NO_SPAN, OTHER_BOUNDS, confusion_matrix, confusions_in
from parlai_pmem.analysis.mistakes import Cause, Mistake, commonest
from parlai_pmem.analysis.page import Report
from parlai_pmem.analysis.selection import Selection
from parlai_pmem.analysis.tagger_attention import explain
from parlai_pmem.analysis.unknowns import unknown_to_tagger
from parlai_pmem.dialogs.events import UserTurn
from parlai_pmem.tagging.markup import mark_up
from parlai_pmem.tagging.scoring import SpanCounts
from parlai_pmem.tagging.tagger import Tagger
from parlai_pmem.tracking.understanding import meet


def report_on_tagger(tagger: Tagger, selection: Selection | None) -> Report:
    report = Report("tagger.html", {"config": tagger.config, "selection": selection})
    if not selection:
        return report
    counts, confusions, mistakes = SpanCounts(), Counter[tuple[str, str]](), []
    for dialog, tagged in zip(selection.measured, tagger.predict(selection.measured), strict=True):
        asked = [(at, turn) for at, turn in enumerate(dialog.turns) if isinstance(turn, UserTurn)]
        for (at, turn), spans in zip(asked, tagged, strict=True):
            given = [each.span for each in spans]
            counts.add(turn.spans, given)
            for kind in confusions_in(turn.spans, given):
                confusions[kind] += 1
                if kind[0] != kind[1]:
                    marked = mark_up(turn.text, turn.spans), mark_up(turn.text, given)
                    spans_at_fault = set(turn.spans).symmetric_difference(given)
                    unknowns = [
                        each
                        for each in unknown_to_tagger(tagger.vocabulary, turn.text, turn.spans)
                        if any(meet(each, s) and s.slot in kind for s in spans_at_fault)
                    ]
                    cause = _cause(tagger, *kind)
                    mistakes.append(Mistake(kind, dialog, at, *marked, cause, unknowns))
    # In dialogs that nobody has marked, no span is a mistake.
    common = commonest(mistakes) if counts.gold else []
    if counts.gold:
        matrix = confusion_matrix(confusions)
        report.numbers |= _scores(counts) | {"confusions": matrix}
        report.details["merged"] = {
            f"{expected} → {given}": count
            for (expected, given), count in confusions.most_common()
            if expected != given and not (expected in matrix.rows and given in matrix.columns)
        }
        report.plots["confusions"] = plots.heat_map(
            matrix,
            "Expected",
            "Tagged as",
            "Spans",
            lambda n: f"{n}" if n else "",
            logarithmic=True,
        )
    shown = selection.shown(each.examples[0].dialog for each in common)
    explained = {dialog: explain(tagger, dialog) for dialog in shown}
    report.details |= {"mistakes": common, "dialogs": explained}
    report.details["unknown_in"] = partial(unknown_to_tagger, tagger.vocabulary)
    return report


def _cause(tagger: Tagger, expected: str, given: str) -> Cause:
    if expected == NO_SPAN:
        return Cause("stray span", (given,))
    if expected not in tagger.vocabulary.slots:
        return Cause("no slot", (expected,))
    if given in (NO_SPAN, OTHER_BOUNDS):
        return Cause("missed span" if given == NO_SPAN else "bounds", (expected,))
    return Cause("slot", (expected, given))


def _scores(counts: SpanCounts) -> dict[str, Any]:
    return {
        "spans": counts.gold.total(),
        "slot_f1": counts.f1,
        "by_slot": {
            slot: {
                "expected": counts.gold[slot],
                "tagged": counts.predicted[slot],
                "right": counts.correct[slot],
                "f1": f1,
            }
            for slot, f1 in sorted(counts.f1_by_slot.items(), key=lambda each: each[1])
        },
    }
