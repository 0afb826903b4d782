"""All that the page says of a ranker."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from parlai_pmem.analysis import plots
from parlai_pmem.analysis.accuracy import Outcome, Tally, outcomes_of, tally_by
from parlai_pmem.analysis.attention import Entry
from parlai_pmem.analysis.causes import causes_of, differing_items
from parlai_pmem.analysis.groups import Groups, name_of
from parlai_pmem.analysis.item_choice import ItemChoice, compare_items
from parlai_pmem.analysis.mistakes import Cause, commonest
from parlai_pmem.analysis.page import Report
from parlai_pmem.analysis.preference import preference_matrices
from parlai_pmem.analysis.probes import watching
from parlai_pmem.analysis.questions import ask, in_batches, with_placeholders
from parlai_pmem.analysis.ranker_attention import MemoryReader
from parlai_pmem.analysis.score_parts import Contender, contests
from parlai_pmem.analysis.selection import Selection
from parlai_pmem.analysis.tendency import tendency_matrix
from parlai_pmem.analysis.unknowns import Unknown, unknown_attributes, unknown_to_ranker
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.assistant.reading import tagged
from parlai_pmem.dialogs.events import Dialog, UserTurn, candidates_of
from parlai_pmem.tracking.replay import tags_of


class Explanation(NamedTuple):
    contenders: list[Contender]  # the winner, and the runner-up if there is one
    expected: Contender | None  # on a wrong turn, if it has a score of its own
    rank: int | None  # of the expected response, if it may be said
    cause: Cause | None
    item_choice: ItemChoice | None
    attention: dict[str, list[Entry]]

    @property
    def is_wrong(self) -> bool:
        return self.cause is not None


def report_on_ranker(
    ranker: Ranker, selection: Selection | None, by: Sequence[str] = (), columns: Sequence[str] = ()
) -> Report:
    report = Report("ranker.html", {"config": ranker.config, "selection": selection})
    if ranker.config.preference and (preference := preference_matrices(ranker, by, columns)):
        report.numbers["preference"] = preference
        report.plots["preference"] = plots.bars(preference, "Preference")
    if selection:
        outcomes = list(outcomes_of(ranker, selection.measured))
        outcomes.sort(key=lambda outcome: selection.numbers[outcome.dialog])
        groups = Groups(ranker.policy.featurizer, outcomes, by)
        report.numbers |= _accuracies(outcomes, groups)
        if ranker.config.tendency_weights and groups.attributes:
            _add_tendency(report, ranker, groups, outcomes)
        mistakes = commonest(outcome.mistake for outcome in outcomes if outcome.mistake)
        firsts = [each.examples[0].dialog for each in mistakes]
        shown = selection.shown(firsts)
        explained = explain(ranker, list(dict.fromkeys([*shown, *firsts])))
        quoted = dict.fromkeys([*shown, *(e.dialog for each in mistakes for e in each.examples)])
        report.details |= {
            "mistakes": mistakes,
            "dialogs": {dialog: explained[dialog] for dialog in shown},
            "explanations": explained,
            "unknowns": unknowns_in(ranker, list(quoted)),
            "unknown_attributes": {
                each: unknown_attributes(ranker.policy.featurizer, each.profile) for each in shown
            },
            "has_encoder": bool(ranker.policy.featurizer.interpreter),
        }
    return report


def explain(ranker: Ranker, dialogs: Sequence[Dialog]) -> dict[Dialog, dict[int, Explanation]]:
    """For each dialog, each system turn's explanation by its position."""
    explained: dict[Dialog, dict[int, Explanation]] = {dialog: {} for dialog in dialogs}
    reader = MemoryReader(ranker)
    for batch in in_batches(ranker, dialogs):
        with watching(reader.softmaxes) as calls:
            ranking = ask(ranker, batch)
        chosen, found = ranking.choices(), contests(ranker, batch, ranking)
        causes = causes_of(ranker, batch, ranking, chosen)
        labels = [(question.answer.text, question.action) for question in batch]
        ranks = ranking.judge(labels, chosen).ranks
        for row, (question, cause, rank) in enumerate(zip(batch, causes, ranks, strict=True)):
            size = len(candidates_of(question.answer)) or ranking.candidates.count
            item_choice = None
            if cause and chosen[row]:
                given = with_placeholders(chosen[row][0].action, ranker)
                if items := differing_items(with_placeholders(question.action, ranker), given):
                    item_choice = compare_items(ranker, question, given, items)
            explained[question.dialog][question.position] = Explanation(
                found[row].best,
                found[row].expected if cause else None,
                rank if rank <= size else None,
                cause,
                item_choice,
                reader.read(calls, row, question),
            )
    return explained


def unknowns_in(
    ranker: Ranker, dialogs: Sequence[Dialog]
) -> dict[Dialog, dict[int, list[Unknown]]]:
    """For each dialog, those of each user turn by its position."""
    featurizer = ranker.policy.featurizer
    found: dict[Dialog, dict[int, list[Unknown]]] = {dialog: {} for dialog in dialogs}
    for dialog, read in zip(dialogs, tagged(dialogs, featurizer, ranker.tagger), strict=True):
        transcript = ranker.reading(dialog).transcript
        for position, (turn, with_tags) in enumerate(zip(dialog.turns, read.turns, strict=True)):
            transcript.add(with_tags, tags_of(with_tags) if isinstance(with_tags, UserTurn) else ())
            if isinstance(turn, UserTurn) and (heard := transcript.heard):
                found[dialog][position] = unknown_to_ranker(
                    featurizer, turn, heard, transcript.state
                )
    return found


def _accuracies(outcomes: Sequence[Outcome], groups: Groups) -> dict[str, Any]:
    by_dialog = tally_by(lambda outcome: outcome.dialog, outcomes).values()
    by_group = tally_by(lambda outcome: name_of(groups.of[outcome.dialog]), outcomes)
    overall = Tally(len(outcomes), sum(each.wrong for each in by_dialog))
    return {
        "turns": overall.turns,
        "accuracy": overall.accuracy,
        "dialog_accuracy": sum(not each.wrong for each in by_dialog) / len(by_dialog),
        "grouped_by": groups.attributes,
        "by_profile": by_group if groups.attributes else {},
        "by_template": tally_by(lambda outcome: outcome.template, outcomes),
    }


def _add_tendency(
    report: Report, ranker: Ranker, groups: Groups, outcomes: Sequence[Outcome]
) -> None:
    matrix = tendency_matrix(ranker, groups, outcomes)
    if matrix.cells:
        report.numbers["tendency"] = matrix
        report.plots["tendency"] = plots.heat_map(
            matrix, "Profile", "Responses of this group's dialogs", "Mean weight", "{:.2f}".format
        )
