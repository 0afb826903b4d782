"""Works out a `Domain` from a corpus's training dialogs."""

from collections import Counter
from collections.abc import Sequence
from math import prod

from parlai_pmem.config import MIN_DIALOGS
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.grounding import privacy, unlisted
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.habits import learn_habits
from parlai_pmem.grounding.induction import Induced, induce
from parlai_pmem.grounding.spotter_learning import learn_disambiguator, learn_spotter
from parlai_pmem.grounding.templates import Response, Template
from parlai_pmem.grounding.truth import unsafe_to_refill
from parlai_pmem.grounding.values import Values, anchor_columns


def learn_domain(
    corpus: Corpus, *, grounded: bool = True, min_dialogs: int = MIN_DIALOGS
) -> Domain:
    """Nothing that users said in fewer than `min_dialogs` dialogs is kept."""
    dialogs, kb = privacy.without_copies(corpus.dialogs("train")), corpus.kb
    anchors = anchor_columns(kb)
    if grounded:
        domain = _learn_grounded(corpus, dialogs, anchors, min_dialogs)
    else:
        texts = corpus.candidates or corpus.responses("train")
        templates = [Template((text,)) for text in dict.fromkeys(texts)]
        if not corpus.candidates:
            uses = {template.parts[0]: Response(template) for template in templates}
            templates = privacy.sayable(dialogs, uses, min_dialogs)
        domain = Domain(kb, grounded=False, templates=templates, anchors=anchors)
    learn_habits(domain, dialogs)
    return domain


def _learn_grounded(
    corpus: Corpus, dialogs: Sequence[Dialog], anchors: list[int], min_dialogs: int
) -> Domain:
    kb = corpus.kb
    extra: unlisted.Unlisted = {}
    values = Values.of(kb)

    def extended(more: unlisted.Unlisted) -> Values:
        for slot, spellings in more.items():
            extra[slot] = list(dict.fromkeys([*extra.get(slot, ()), *spellings]))
        return Values.of(kb, extra) if more else values

    marked, span_slots = unlisted.marked_by_spans(dialogs, values)
    values = extended(marked)
    from_profiles = unlisted.spoken_from_profiles(dialogs, values)
    values = extended(from_profiles)
    # A turn with candidates of its own is picked whole, so nothing is copied into it.
    refilled = [each for each in dialogs if not any(turn.candidates for turn in each.turns)]
    values = extended(unlisted.repeated_by_responses(refilled, values, anchors))
    induced = induce(dialogs, values, anchors)
    texts = dict.fromkeys([*induced.responses, *corpus.candidates])
    if more := unlisted.standing_in_holes(
        texts, _count_templates(induced, corpus), dialogs, values
    ):
        values = extended(more)
        induced = induce(dialogs, values, anchors)

    aliases = unlisted.find_aliases(dialogs, induced.responses, values, max(min_dialogs, 3))
    rare = privacy.rare_values(dialogs, values, min_dialogs, corpus.candidates)
    extra = {
        slot: [text for text in texts if values.key(values.slots.index(slot), text) not in rare]
        for slot, texts in extra.items()
    }
    uses = _count_templates(induced, corpus)
    templates = [template for template, _ in uses.most_common()]
    if not corpus.candidates:
        allowed = set(privacy.sayable(dialogs, induced.responses, min_dialogs)) - unsafe_to_refill(
            uses
        )
        templates = [template for template in templates if template in allowed]
    domain = Domain(kb, True, extra, aliases, templates=templates, anchors=anchors)
    domain.profile_slots = list(from_profiles)
    domain.span_slots, domain.takes_new_values = span_slots, not corpus.candidates
    domain.focus_slots = sorted(induced.focus_slots)
    if corpus.candidates:
        _approve(domain, corpus.candidates)
    else:
        domain.spotter = learn_spotter(domain, dialogs, induced, values, rare, min_dialogs)
    domain.disambiguator = learn_disambiguator(domain, dialogs, min_dialogs)
    return domain


def _count_templates(induced: Induced, corpus: Corpus) -> Counter[Template]:
    counts: Counter[Template] = Counter()
    for text, count in Counter(corpus.responses("train")).items():
        counts[induced.responses[text].template] += count
    return counts


def _approve(domain: Domain, candidates: Sequence[str]) -> None:
    """Narrow the domain to a list. A template that is listed with every filling stays factored."""
    values = domain.values
    listed: dict[Template, list[str]] = {template: [] for template in domain.templates}
    irregular = set()
    for text in candidates:
        response = domain.parse(text)
        listed.setdefault(response.template, []).append(text)
        if response.render(values, {}) != text:
            irregular.add(response.template)
    domain.use_templates([template for template, texts in listed.items() if texts])
    domain.approved = [
        (number, text)
        for number, template in enumerate(domain.templates)
        if template in irregular or len(listed[template]) < _fillings(template, values)
        for text in listed[template]
    ]


def _fillings(template: Template, values: Values) -> int:
    items = len(values.having(template.item_columns)) if template.item_columns else 1
    return items * prod(len(values.keys_in[hole.slot]) for hole in template.free_holes)
