"""Works out a `Domain` from a corpus's training dialogs, step by step.

Values come first, as they label the users' turns. Replaying the dialogs with those labels shows
where each argument comes from, and then what fills each logged reply.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from parlai_pmem.config import MIN_DIALOGS
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import Call, Dialog, Say, Turn, UserTurn
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.dialogs.people import identified, support
from parlai_pmem.errors import InputError, OnError, stop
from parlai_pmem.learning import columns, privacy, searching, tools, unlisted
from parlai_pmem.learning.approval import approve, with_replies
from parlai_pmem.learning.candidates import narrowed_to
from parlai_pmem.learning.drafting import Draft, draft_replies
from parlai_pmem.learning.exchanges import Exchanges, paired_slots
from parlai_pmem.learning.induction import Use, induce
from parlai_pmem.learning.values import LearntValues, learn_values
from parlai_pmem.learning.wording.detection import is_worded_freely
from parlai_pmem.learning.wording.drafting import draft_from_free_wording
from parlai_pmem.learning.wording.script import script_in
from parlai_pmem.learning.written_replies import ReplyParser
from parlai_pmem.replies.assistant_file import read_assistant_file
from parlai_pmem.replies.declarations import add_implied_replies
from parlai_pmem.replies.inventory import UNSAID
from parlai_pmem.replies.templates import ARGUMENT, RESULT, STATED, Template
from parlai_pmem.text.tokens import split
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.rendering import for_tagger
from parlai_pmem.tracking.replay import Moment, Reader, replay
from parlai_pmem.values.columns import numeric_columns
from parlai_pmem.values.gazetteer import anchor_columns

ENOUGH_DIALOGS = 2000  # to tell how a domain's dialogs go
ENOUGH_CALLS = 300  # of dialogs that call a tool
ENOUGH_FREE_DIALOGS = 1000  # likewise, to learn values and words from where no wording recurs
_COMMON_VALUE = 5  # people
_FEW = 0.1  # where more of the turns than this have no reply, "I can't say" would drown the others


@dataclass
class Learnt:
    domain: Domain
    items: KnowledgeBase  # those that training knows, the results' included; never stored
    studied: Mapping[Dialog, Dialog]  # those that it is from, each with its person as its `user`
    for_tagger: Sequence[Dialog] = ()  # labelled; none if the gazetteer is enough
    draft: Draft = field(default_factory=Draft)
    labelled: Mapping[Dialog, Dialog] = field(default_factory=dict)  # each with its labels as spans


def learn_domain(
    corpus: Corpus,
    *,
    grounded: bool = True,
    min_dialogs: int = MIN_DIALOGS,
    on_error: OnError = stop,
) -> Learnt:
    """Nothing is kept that the dialogs of fewer than `min_dialogs` people have."""
    logs = [dialog for dialog in corpus.dialogs("train") if dialog.turns]
    dialogs: Sequence[Dialog] = logs
    if min_dialogs > 1 and not corpus.is_scripted:  # whose users all say the same few things
        dialogs = privacy.without_rare_fields(identified(logs), min_dialogs)
    studied = dict(zip(logs, dialogs, strict=True))
    if not grounded:
        domain = _literal_domain(corpus, dialogs, min_dialogs)
        return Learnt(domain, domain.kb, studied)
    if corpus.assistant_file and corpus.candidates:
        raise InputError(
            f"{corpus.assistant_file}: candidates.txt also says what may be said; keep one of them"
        )
    approved = corpus.assistant_file and read_assistant_file(corpus.assistant_file, on_error)
    if approved:
        add_implied_replies(approved, corpus.kb)

    kb, result_columns = columns.with_result_columns(corpus.kb, dialogs)
    items = columns.sample_of_results(kb, dialogs)
    domain = Domain(
        kb,
        anchors=anchor_columns(items),
        result_columns=result_columns,
        tools=tools.draft_tools(dialogs, items),
        shipped_tools=corpus.shipped_tools,
        has_candidates=bool(corpus.candidates),
    )
    if not corpus.candidates and is_worded_freely(dialogs, domain.gazetteer):
        domain = replace(domain, worded_freely=True)
        studied = {log: studied[log] for log in _sample(logs, ENOUGH_FREE_DIALOGS)}
        logs, dialogs = list(studied), list(studied.values())
    listed = {entry.text(): ways for entry, _, ways in approved.synonyms} if approved else {}
    values = learn_values(domain, dialogs, listed, min_dialogs)
    sample = _sample(values.dialogs)
    domain = _with_sources(values.domain, sample, min_dialogs)
    if domain.worded_freely:
        domain = _with_behaviour(domain, sample, items)[0]  # which tells the counts
        domain, uses, draft = draft_from_free_wording(values.dialogs, domain, min_dialogs)
    else:
        domain, uses = _delexicalize(
            domain, sample if corpus.candidates else values.dialogs, corpus, min_dialogs
        )
        written = approved.wordings() if approved else set()
        sayable = _sayable(uses, written, 1 if corpus.candidates else min_dialogs)
        if not corpus.candidates and (script := script_in(uses, min_dialogs)):
            sayable = {each for each in sayable if each in script or str(each) in written}
            domain = replace(domain, has_typed_turns=True)
        draft = draft_replies(uses, domain, sayable, min_dialogs)
    domain = replace(
        _without_rare_values(domain, values, corpus.candidates, min_dialogs),
        focus_slots=_focus_slots(uses, domain),
        joiners=_joiners(uses) or domain.joiners,
    )
    withholds = 0 < len(draft.withheld) <= _FEW * len(uses) or bool(
        set(draft.unsourced) & set(draft.withheld)
    )
    is_free = any(reply.is_free for reply in draft.replies)
    withholds = (
        withholds and not corpus.candidates and not is_free
    ) or UNSAID in domain.reading.labels
    domain = with_replies(domain, draft.replies, draft.logged, withholds)
    domain = _with_exchanges(domain, sample, min_dialogs)
    if corpus.candidates:
        domain = narrowed_to(domain, corpus.candidates)
    domain, moments = _with_behaviour(domain, sample, items)
    domain = replace(domain, profile_values=_profile_values(dialogs, domain, min_dialogs))
    if approved:
        domain = approve(domain, approved, ReplyParser(domain, dialogs), draft.aliases, on_error)
        domain, moments = _with_behaviour(domain, sample, items)
    return Learnt(
        domain,
        items,
        studied,
        _for_tagger(moments, values.unsure),
        draft,
        dict(zip(logs, values.dialogs, strict=True)),
    )


def _sayable(uses: Sequence[Use], written: Container[str], least: int) -> set[Template]:
    shared = privacy.sayable(((use.template, use.moment.dialog) for use in uses), least)
    return {*shared, *(each for each in {use.template for use in uses} if str(each) in written)}


def _sample(dialogs: Sequence[Dialog], calling_each: int = ENOUGH_CALLS) -> Sequence[Dialog]:
    """Logs with calls are slow to replay, and each call tells much. No rare tool loses any."""
    dialogs = random.Random(0).sample(dialogs, len(dialogs))  # logs come sorted by date or topic
    if not any(dialog.calls for dialog in dialogs):
        return dialogs[:ENOUGH_DIALOGS]
    sample, calling = [], Counter[str]()
    for dialog in dialogs:
        names = {call.name for call in dialog.calls} or {""}
        if min(calling[name] for name in names) < calling_each:
            sample.append(dialog)
            calling.update(names)
    return sample


def _literal_domain(corpus: Corpus, dialogs: Sequence[Dialog], min_dialogs: int) -> Domain:
    """As in the paper: each response is a string of its own."""
    templates = [Template((text,)) for text in dict.fromkeys(corpus.candidates)]
    if not templates:
        uses = (
            (Template((t.text,)), d)
            for d in dialogs
            for t in d.turns
            if not isinstance(t, UserTurn) and t.is_learnt
        )
        templates = privacy.sayable(uses, min_dialogs)
    kb = corpus.kb
    if not kb.rows:  # it has no items of a dialog's own
        people = support(dialogs, lambda d: (name for each in d.results for name in each.names))
        kb = KnowledgeBase(
            kb.columns[:1], [[name] for name, n in people.items() if n >= min_dialogs]
        )
    domain = Domain(kb, grounded=False, templates=templates, anchors=anchor_columns(kb))
    plain = [dialog.without_spans() for dialog in dialogs[:ENOUGH_DIALOGS]]
    return _with_behaviour(domain, plain, kb)[0]


def _for_tagger(moments: Sequence[Moment], unsure: Mapping[Dialog, set[int]]) -> list[Dialog]:
    """Without the turns whose labels are unsure, and the system's turns that led up to them."""
    dialogs = []
    for dialog, own in groupby(moments if unsure else (), lambda moment: moment.dialog):
        turns: list[Turn] = []
        said: list[Turn] = []
        for each in own:
            if each.heard:
                turns += [] if each.at in unsure[dialog] else [*said, each.turn]
                said = []
            elif each.action and isinstance(each.turn, Say):
                said.append(for_tagger(each.turn, each.action, each.state))
        dialogs.append(dialog.with_turns(turns))
    return dialogs


def _profile_values(dialogs: Sequence[Dialog], domain: Domain, least: int) -> dict[str, list[str]]:
    """Of the attributes with a few common values, which only the policy's weights interpret."""
    given: dict[str, dict[str, int]] = defaultdict(dict)
    people = support(dialogs, lambda d: ((name_key(a), name_key(v)) for a, v in d.profile.items()))
    for (attribute, value), count in people.items():
        given[attribute][value] = count
    return {
        attribute: sorted(values)
        for attribute, values in given.items()
        if len(values) < unlisted.MANY_VALUES and min(values.values()) >= max(_COMMON_VALUE, least)
        if attribute not in domain.passed_attributes
        if not all(any(map(domain.gazetteer.is_in_kb, domain.gazetteer.keys(v))) for v in values)
    }


def _moments(domain: Domain, dialogs: Iterable[Dialog]) -> list[Moment]:
    reader = Reader(domain)
    return [moment for dialog in dialogs for moment in replay(reader, dialog)]


def _with_sources(domain: Domain, dialogs: Sequence[Dialog], least: int) -> Domain:
    """Also whether a list's values add up over the turns, or the latest replace the rest."""
    if not domain.tools:
        return domain

    def explained(domain: Domain) -> tuple[int, Domain]:
        moments = [each for each in _moments(domain, dialogs) if isinstance(each.turn, Call)]
        found = {
            n: tools.with_sources(tool, moments, domain.slots, least)
            for n, tool in domain.tools.items()
        }
        return sum(tools.count_right_calls(tool, moments) for tool in found.values()), replace(
            domain, tools=found
        )

    best = explained(domain)
    for name, slot in domain.slots.items():
        if slot.takes_several:
            slots = {**best[1].slots, name: replace(slot, accumulates=True)}
            best = max(best, explained(replace(domain, slots=slots)), key=lambda each: each[0])
    return best[1]


def _delexicalize(
    domain: Domain, dialogs: Sequence[Dialog], corpus: Corpus, min_dialogs: int
) -> tuple[Domain, list[Use]]:
    """In logs without calls, the templates reveal more values, and other words for them."""
    uses = induce(dialogs, domain)
    if domain.tools:
        return domain, uses
    texts = dict.fromkeys([*(use.turn.text for use in uses), *corpus.candidates])
    templates = dict.fromkeys(use.template for use in uses)
    if more := unlisted.standing_in_placeholders(texts, templates, dialogs, domain.gazetteer):
        domain = replace(domain, unlisted=unlisted.merged(domain.unlisted, more))
        uses = induce(dialogs, domain)
    gazetteer = domain.gazetteer
    stated = {
        use.turn.text: [
            key
            for at, each in use.filled.items()
            if each.source == STATED
            and (key := use.gapped.gaps[at].options[each._replace(style="")].key) < len(gazetteer)
        ]
        for use in uses
    }
    synonyms = unlisted.find_synonyms(
        dialogs, lambda text: stated.get(text, ()), gazetteer, max(min_dialogs, 3)
    )
    return replace(domain, synonyms=[*domain.synonyms, *synonyms]), uses


def _without_rare_values(
    domain: Domain, values: LearntValues, candidates: Iterable[str], least: int
) -> Domain:
    gazetteer = domain.gazetteer
    rare = privacy.private_values(values.dialogs, domain, least, candidates)
    common = privacy.common_words(values.dialogs, least) if domain.synonyms else set()
    kept = {
        slot: [text for text in texts if gazetteer.key(domain.slot_numbers[slot], text) not in rare]
        for slot, texts in domain.unlisted.items()
    }
    synonyms = [
        each
        for each in domain.synonyms
        if gazetteer.key(domain.slot_numbers[each[1]], each[2]) not in rare
        if common.issuperset(set(split(each[0])) - set(split(each[2])))
    ]
    return replace(domain, unlisted=kept, synonyms=synonyms)


def _focus_slots(uses: Iterable[Use], domain: Domain) -> list[int]:
    """The columns that a reply states of the item in focus, though nobody had said the value."""
    return sorted(
        {
            domain.slot_numbers[each.name]
            for use in uses
            for at, each in use.filled.items()
            if each.source == STATED
            and use.gapped.gaps[at].options[each._replace(style="")].key in use.in_focus - use.said
        }
    )


def _joiners(uses: Iterable[Use]) -> tuple[str, str] | None:
    """What the logs put between the values of a list, and before its last."""
    between, last = Counter[str](), Counter[str]()
    for use in uses:
        for at, each in use.filled.items():
            state = use.moment.state
            values = (
                state.slot_value(each.name)
                if each.source == ARGUMENT
                else state.field(each.name)
                if each.source == RESULT
                else ()
            )
            if values[1:]:
                gaps = re.split(
                    "|".join(map(re.escape, values)), use.spoken(at), flags=re.IGNORECASE
                )[1:-1]
                between.update(gaps[:-1])
                last.update(
                    {gap: len(gaps) ** 4 for gap in gaps[-1:]}
                )  # only longer ones show a comma
    return (
        (max(between, key=between.__getitem__, default=", "), last.most_common(1)[0][0])
        if last
        else None
    )


def _with_exchanges(domain: Domain, dialogs: Sequence[Dialog], least: int) -> Domain:
    if not domain.slots and not domain.tools:
        return domain
    exchanges = Exchanges(domain, _moments(domain, dialogs))
    with_yeses = {name: exchanges.with_yeses(tool, least) for name, tool in domain.tools.items()}
    return replace(domain, replies=list(map(exchanges.settled, domain.replies)), tools=with_yeses)


def _with_behaviour(
    domain: Domain, dialogs: Sequence[Dialog], items: KnowledgeBase
) -> tuple[Domain, list[Moment]]:
    domain = replace(domain, searching=type(domain.searching)(), paired=())
    moments, numeric = _moments(domain, dialogs), list(numeric_columns(items))
    domain = replace(
        domain,
        searching=searching.learn_searching(domain, moments, numeric),
        paired=paired_slots(moments),
        units=searching.learn_units(domain, numeric) if domain.grounded else {},
        slot_sizes=list(map(len, domain.gazetteer.keys_in)) if domain.grounded else (),
    )
    known = {
        name: replace(
            searching.as_search_of_kb(tool, domain, moments),
            follows_yes=tool.commits and tools.follows_yes(tool, moments),
        )
        for name, tool in domain.tools.items()
    }
    return replace(domain, tools=known) if known else domain, moments
