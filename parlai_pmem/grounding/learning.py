"""Works out a `Domain` from a corpus's training dialogs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from math import prod

from parlai_pmem.config import MIN_DIALOGS
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.dialog import SYSTEM, USER, Dialog
from parlai_pmem.grounding import privacy, unlisted
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.induction import Induced, induce, outdated
from parlai_pmem.grounding.spotter_learning import learn_settler, learn_spotter
from parlai_pmem.grounding.state import DialogState
from parlai_pmem.grounding.templates import Response, Template
from parlai_pmem.grounding.values import Values, anchor_columns


def learn_domain(
    corpus: Corpus, *, grounded: bool = True, min_dialogs: int = MIN_DIALOGS
) -> Domain:
    """Nothing that users said in fewer than `min_dialogs` dialogs is kept."""
    dialogs, kb = corpus.dialogs("train"), corpus.kb
    anchors = anchor_columns(kb)
    if grounded:
        domain = _learn_grounded(corpus, anchors, min_dialogs)
    else:
        texts = corpus.candidates or _responses(dialogs)
        templates = [Template((text,)) for text in dict.fromkeys(texts)]
        if not corpus.candidates:
            uses = {template.parts[0]: Response(template) for template in templates}
            templates = privacy.sayable(dialogs, uses, min_dialogs)
        domain = Domain(kb, grounded=False, templates=templates, anchors=anchors)
    _learn_look_ups(domain, dialogs)
    return domain


def _learn_grounded(corpus: Corpus, anchors: list[int], min_dialogs: int) -> Domain:
    dialogs, kb = corpus.dialogs("train"), corpus.kb
    extra: unlisted.Unlisted = {}
    values = Values(kb)

    def extended(more: unlisted.Unlisted) -> Values:
        for slot, spellings in more.items():
            extra[slot] = list(dict.fromkeys([*extra.get(slot, ()), *spellings]))
        return Values(kb, extra) if more else values

    values = extended(unlisted.marked_by_spans(dialogs, values))
    values = extended(unlisted.repeated_by_responses(dialogs, values, anchors))
    induced = induce(dialogs, values, anchors)
    texts = dict.fromkeys([*induced.responses, *corpus.candidates])
    if more := unlisted.standing_in_holes(texts, _uses(induced, dialogs), dialogs, values):
        values = extended(more)
        induced = induce(dialogs, values, anchors)

    aliases = unlisted.find_aliases(dialogs, induced.responses, values, max(min_dialogs, 3))
    rare = privacy.rare_values(dialogs, values, min_dialogs, corpus.candidates)
    extra = {
        slot: [text for text in texts if values.key(values.slots.index(slot), text) not in rare]
        for slot, texts in extra.items()
    }
    uses = _uses(induced, dialogs)
    templates = [template for template, _ in uses.most_common()]
    if not corpus.candidates:
        allowed = set(privacy.sayable(dialogs, induced.responses, min_dialogs)) - outdated(uses)
        templates = [template for template in templates if template in allowed]
    domain = Domain(kb, True, extra, aliases, templates=templates, anchors=anchors)
    domain.focus_slots = sorted(induced.focus_slots)
    if corpus.candidates:
        _approve(domain, corpus.candidates)
    else:
        domain.spotter = learn_spotter(domain, dialogs, induced, values, rare, min_dialogs)
    domain.settler = learn_settler(domain, dialogs, min_dialogs)
    domain.perishable = [
        number
        for number, template in enumerate(domain.templates)
        if not template.holes and template.parts[0] in induced.about_several_items
    ]
    return domain


def _responses(dialogs: Iterable[Dialog]) -> Iterator[str]:
    return (turn.text for dialog in dialogs for turn in dialog.turns if turn.speaker == SYSTEM)


def _uses(induced: Induced, dialogs: Iterable[Dialog]) -> Counter[Template]:
    counts: Counter[Template] = Counter()
    for text, count in Counter(_responses(dialogs)).items():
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


def _learn_look_ups(domain: Domain, dialogs: Sequence[Dialog]) -> None:
    """Which arguments filter, whether look-ups are logged at all, and who speaks after one."""
    values = domain.values
    agreed: dict[int, list[bool]] = defaultdict(list)  # a look-up's argument, and its first result
    suited: dict[int, list[bool]] = defaultdict(list)  # a user's wish, and a newly named item
    was_known: list[bool] = []
    went_on: dict[bool, list[bool]] = defaultdict(list)
    arguments: set[int] = set()
    for dialog in dialogs[:2000]:  # enough to tell
        state = DialogState(domain, dialog.known)
        for turn, following in zip_longest(dialog.turns, dialog.turns[1:]):
            if turn.speaker == USER:
                state.hear(turn.text)
                continue
            response = state.parse(turn.text)
            read = response if domain.grounded else domain.guess(turn.text)
            if read.item and read.item != state.focus:
                was_known.append(read.item in state.items)
                for slot, key in state.wanted.items():
                    suited[slot].append(key not in state.copied and values.has(read.item, key))
            state.say(turn.text, response)
            results = state.items_named(turn.results)
            if turn.is_look_up:
                went_on[bool(results)].append(bool(following and following.speaker == SYSTEM))
                arguments.update(state.slot_of(key) for key in state.arguments(turn.text))
                for key in state.arguments(turn.text) if results else ():
                    fits = key not in state.copied and values.has(results[-1], key)
                    agreed[state.slot_of(key)].append(fits)
            if results:
                state.receive(results)

    domain.searches_unasked = not agreed and _share(was_known, default=1) < 0.5
    if domain.searches_unasked:
        filters = {slot for slot, cases in suited.items() if _share(cases) >= 0.8}
    else:
        filters = {slot for slot in arguments if _share(agreed[slot], default=1) >= 0.8}
    domain.filters = sorted(slot for slot in filters if slot < len(domain.kb.columns))
    domain.goes_on_after_results = _share(went_on[True] or went_on[False]) > 0.5
    domain.goes_on_after_none = _share(went_on[False] or went_on[True]) > 0.5


def _share(cases: Sequence[bool], default: float = 0) -> float:
    return sum(cases) / len(cases) if cases else default
