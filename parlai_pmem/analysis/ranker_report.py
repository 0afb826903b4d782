"""All that the page says of a ranker."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from parlai_pmem.analysis import plots
from parlai_pmem.analysis.accuracy import Outcome, Tally, outcomes_of, tally_by
from parlai_pmem.analysis.attention import Entry
from parlai_pmem.analysis.groups import Groups, name_of
from parlai_pmem.analysis.mistakes import commonest
from parlai_pmem.analysis.page import Report
from parlai_pmem.analysis.preference import preference_matrices
from parlai_pmem.analysis.probes import watching
from parlai_pmem.analysis.questions import ask, in_batches
from parlai_pmem.analysis.ranker_attention import MemoryReader
from parlai_pmem.analysis.score_parts import Contender, contenders
from parlai_pmem.analysis.selection import Selection
from parlai_pmem.analysis.tendency import tendency_matrix
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.dialogs.events import Dialog, candidates_of

_SPELLING_DIALOGS = 300  # that are searched for the texts of the global memory's entries


class Explanation(NamedTuple):
    contenders: list[Contender]
    rank: int | None  # of the expected response, if it is a candidate
    attention: dict[str, list[Entry]]

    @property
    def is_wrong(self) -> bool:
        return self.rank != 1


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
        shown = selection.shown(each.examples[0].dialog for each in mistakes)
        reader = MemoryReader(ranker, selection.measured[:_SPELLING_DIALOGS])
        report.details |= {"mistakes": mistakes, "dialogs": explain(ranker, shown, reader)}
    return report


def explain(
    ranker: Ranker, dialogs: Sequence[Dialog], reader: MemoryReader
) -> dict[Dialog, dict[int, Explanation]]:
    """For each dialog, each system turn's explanation by its position."""
    explained: dict[Dialog, dict[int, Explanation]] = {dialog: {} for dialog in dialogs}
    for batch in in_batches(ranker, dialogs):
        with watching(reader.softmaxes) as calls:
            ranking = ask(ranker, batch)
        best = contenders(ranker, batch, ranking)
        labels = [(question.answer.text, question.action) for question in batch]
        ranks = ranking.judge(labels, ranking.choices()).ranks
        for row, (question, rank) in enumerate(zip(batch, ranks, strict=True)):
            is_candidate = rank <= (len(candidates_of(question.answer)) or ranking.candidates.count)
            explained[question.dialog][question.position] = Explanation(
                best[row], rank if is_candidate else None, reader.read(calls, row, question)
            )
    return explained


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
            matrix, "Profile", "Responses of this group's dialogs", "{:.2f}".format
        )
