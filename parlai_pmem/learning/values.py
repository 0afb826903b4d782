"""Learns a domain's values and slots, and labels the training dialogs with them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from parlai_pmem.dialogs.events import Dialog, Say, candidates_of
from parlai_pmem.learning import labels, privacy, tools, unlisted
from parlai_pmem.learning.alignment import Aligner, Labelled, choose_calendar, with_now
from parlai_pmem.learning.synonyms import (
    apply_synonyms,
    label_meanings,
    label_paraphrases,
    synonyms_from,
)
from parlai_pmem.learning.word_forms import with_affixes
from parlai_pmem.learning.wording.implied_values import denied_values, label_echoed_quantities
from parlai_pmem.text.tokens import has_letters
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.values.dialog_values import as_values
from parlai_pmem.values.quantities import TEXT, Kind

_SOME = 0.02  # of the labels


class LearntValues(NamedTuple):
    domain: Domain  # it still has the values that few users said
    dialogs: Sequence[Dialog]  # with the labels as their spans, if there is to be a tagger
    unsure: Mapping[Dialog, set[int]]  # then also each one's turns that may lack a label


def learn_values(
    domain: Domain, dialogs: Sequence[Dialog], listed: Mapping[str, Sequence[str]], min_dialogs: int
) -> LearntValues:
    """`listed` has the builder's synonyms, by their value."""
    span_slots = unlisted.slots_of_spans(dialogs, domain.gazetteer) | labels.slots_of_parameters(
        dialogs, domain.tools
    )
    calendar = choose_calendar(dialogs)
    logs = [labels.given_labels(with_now(dialog), span_slots) for dialog in dialogs]
    domain = replace(domain, span_slots=span_slots, calendar=calendar)
    domain = with_affixes(domain, logs)
    kinds = _kinds(domain, dialogs)
    if domain.tools:
        domain = _label_arguments(domain, logs, kinds, listed, min_dialogs)
    elif domain.worded_freely:
        kinds |= label_echoed_quantities(logs, domain)
        domain = replace(domain, unlisted=denied_values(dialogs, domain))
    domain = _label_spans(domain, logs, kinds, min_dialogs)
    values = labels.values_of(logs, domain.gazetteer)
    meant = {(slot, value) for _, slot, value in domain.synonyms}
    # A number or a date is read, not listed, unless users have another word for it.
    values = {
        slot: [v for v in own if kinds.get(slot, TEXT) == TEXT or (slot, v) in meant]
        for slot, own in values.items()
    }
    domain = replace(domain, unlisted=unlisted.merged(domain.unlisted, values))

    from_profiles = unlisted.spoken_from_profiles(dialogs, domain.gazetteer)
    domain = replace(
        domain,
        unlisted=unlisted.merged(domain.unlisted, from_profiles),
        profile_slots=list(from_profiles),
    )
    # A turn with candidates of its own is picked whole, and people who word freely echo any word.
    refilled = [
        labels.without_labelled_words(log)
        for log in logs
        if not any(map(candidates_of, log.dialog.turns))
    ]
    has_acts = any(turn.acts for d in dialogs for turn in d.turns if isinstance(turn, Say))
    if not (domain.worded_freely or (domain.tools and has_acts)):
        echoed = unlisted.repeated_by_responses(refilled, domain.gazetteer, domain.anchors)
        domain = replace(domain, unlisted=unlisted.merged(domain.unlisted, echoed))

    had_labels = any(log.labels for log in logs)
    sample = logs if had_labels or not domain.has_candidates else logs[:2000]
    not_negations, negated = labels.label_mentions(sample, domain)
    slots = labels.learn_slots(sample, domain.tools, kinds, domain.gazetteer, negated)
    domain = replace(
        domain,
        slots=slots,
        not_negations=not_negations,
        everyday=labels.everyday_phrases(sample, domain),
    )
    if not _needs_tagger(domain, sample, had_labels):
        return LearntValues(domain, [log.dialog.without_spans() for log in logs], {})
    unsure = {labels.with_spans(log): log.unsure for log in logs}
    return LearntValues(domain, list(unsure), unsure)


def _kinds(domain: Domain, dialogs: Sequence[Dialog]) -> dict[str, Kind]:
    passed: dict[str, list[str]] = {slot: [] for slot in domain.parameters}
    for call in (call for dialog in dialogs for call in dialog.calls):
        for parameter in domain.tools[call.name].parameters:
            passed[parameter.slot] += as_values(call.arguments.get(parameter.name))
    return {slot: tools.kind_of(values, domain.calendar) for slot, values in passed.items()}


def _label_arguments(
    domain: Domain,
    logs: Sequence[Labelled],
    kinds: Mapping[str, Kind],
    listed: Mapping[str, Sequence[str]],
    least: int,
) -> Domain:
    aligner = Aligner(domain.tools, kinds, domain.calendar, listed)
    aligner.align(logs)
    label_paraphrases(logs, domain.tools)
    for log in logs:
        aligner.mark_unsure(log)
    dialogs = [log.dialog for log in logs]
    text_slots = [slot for slot, kind in kinds.items() if kind == TEXT]
    calls = [call for dialog in dialogs for call in dialog.calls]
    styled = {
        n: tools.with_styles(tool, [c for c in calls if c.name == n], domain.calendar)
        for n, tool in domain.tools.items()
    }
    synonyms = synonyms_from(logs, text_slots, privacy.common_words(dialogs, least), least)
    apply_synonyms(logs, synonyms)
    return replace(domain, tools=styled, synonyms=synonyms, unlisted={slot: [] for slot in kinds})


def _label_spans(
    domain: Domain, logs: Sequence[Labelled], passed: Collection[str], least: int
) -> Domain:
    """Where no call takes a span's slot, the replies tell what the span meant."""
    slots = {label.slot for log in logs for label in log.labels}.difference(passed)
    if not slots:
        return domain
    spoken = unlisted.merged(domain.unlisted, labels.values_of(logs, domain.gazetteer))
    if not label_meanings(logs, slots, replace(domain, unlisted=spoken).gazetteer, least):
        return domain
    common = privacy.common_words((log.dialog for log in logs), least)
    found = [each for each in synonyms_from(logs, slots, common, least) if each[1] in slots]
    named = unlisted.merged(domain.unlisted, {slot: [] for slot in spoken})
    return replace(domain, unlisted=named, synonyms=[*domain.synonyms, *found])


def _needs_tagger(domain: Domain, logs: Sequence[Labelled], had_labels: bool) -> bool:
    """The gazetteer is enough where each value is listed, in words, and of one slot."""
    gazetteer = domain.gazetteer
    said = [labels.said(log, label) for log in logs for label in log.labels]
    unclear = sum(len(gazetteer.keys(text)) > 1 or not has_letters(text) for text in said)
    is_open = any(
        not all(map(gazetteer.is_in_kb, gazetteer.keys_in[number])) for number in domain.user_slots
    )
    may_be_new = (had_labels or is_open) and not domain.has_candidates
    return bool(said) and (may_be_new or bool(domain.tools) or unclear > _SOME * len(said))
