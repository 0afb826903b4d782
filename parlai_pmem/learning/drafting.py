"""Drafts the replies from the delexicalized logs.

Where the logs repeat their wordings, each is kept. Where people worded each turn anew, the turns
with the same acts are one reply, in the plainest wording that has a source for each of its values.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import mean

from parlai_pmem.dialogs.events import Acts
from parlai_pmem.learning.conditions import ConditionLearner
from parlai_pmem.learning.induction import Use
from parlai_pmem.replies.inventory import COUNTED, ApprovedReply, Condition, Wording, signature
from parlai_pmem.replies.styles import STYLES
from parlai_pmem.replies.templates import COUNT, ITEM, UNSOURCED, Placeholder, Template
from parlai_pmem.text.tokens import split
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.values.quantities import TEXT

_SCRIPTED = 0.7  # the share of turns in a recurring wording, from which logs count as scripted
_NAME_WORDS = 4
_UNTIDY = re.compile(r"  |\.\.|[a-z][.,?!][A-Za-z]| [.,?!]| i ")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")

Pair = tuple[str, str]


@dataclass
class Draft:
    replies: list[ApprovedReply] = field(default_factory=list)
    logged: dict[Template, Template] = field(
        default_factory=dict
    )  # and the wording that each teaches
    unsourced: list[Use] = field(default_factory=list)  # said in part, or not at all
    withheld: list[Use] = field(default_factory=list)  # not said at all
    unchecked: list[Use] = field(default_factory=list)  # of those, a yes or a no that varies
    aliases: dict[str, str] = field(default_factory=dict)  # a free wording's reply's `logged_as`

    def with_unique_names(self) -> "Draft":
        self.replies.sort(key=lambda reply: -reply.uses)
        taken: Counter[str] = Counter()
        for reply in self.replies:
            taken[reply.name] += 1
            reply.name += f"_{taken[reply.name]}" * (taken[reply.name] > 1)
        return self


def draft_replies(
    uses: Sequence[Use], domain: Domain, sayable: Collection[Template], least: int
) -> Draft:
    draft, learner = Draft(), ConditionLearner(domain, uses, least)
    labelled = [use for use in uses if use.turn.acts and not use.turn.is_look_up]
    counts = Counter(use.template for use in labelled)
    is_free = not domain.has_candidates and sum(
        n for n in counts.values() if n > 1
    ) < _SCRIPTED * len(labelled)
    free = set(labelled if is_free else ())
    _draft_free([use for use in uses if use in free], sayable, learner, draft)
    _draft_scripted([use for use in uses if use not in free], sayable, learner, draft)
    return draft.with_unique_names()


def _draft_scripted(
    uses: Sequence[Use], sayable: Collection[Template], learner: ConditionLearner, draft: Draft
) -> None:
    by_template: dict[Template, list[Use]] = defaultdict(list)
    for use in uses:
        by_template[use.template].append(use)
    shapes = {
        each.parts: each
        for each in sorted(by_template, key=lambda t: len(by_template[t]))
        if _is_sourced(each)
    }
    by_wording: dict[Template, list[Use]] = defaultdict(list)
    for template, own in by_template.items():
        wording: Template | None = template
        if not _is_sourced(template):
            twin = shapes.get(template.parts)
            wording = (
                twin
                if twin and len(by_template[twin]) >= len(own)
                else _sourced_sentences(template, own)
            )
            draft.unsourced += own * (wording != twin or not twin)
        if wording and (template in sayable or wording in sayable):
            by_wording[wording] += own
            if wording != template and template in sayable:
                draft.logged[template] = wording
        else:
            draft.withheld += own
    groups: dict[object, list[Template]] = defaultdict(list)
    for wording, own in by_wording.items():
        groups[
            Counter(signature(use.turn.acts) for use in own).most_common(1)[0][0] or wording
        ].append(wording)
    for wordings in groups.values():
        wordings.sort(key=lambda each: -len(by_wording[each]))
        uses_of = [by_wording[each] for each in wordings]
        conditions = list(map(learner.learn, wordings, uses_of))
        shared = {
            name: values
            for name, values in conditions[0].items()
            if all(c.get(name) == values for c in conditions)
        }
        own_conditions = [
            {
                **for_whom,
                **{name: values for name, values in condition.items() if name not in shared},
            }
            for condition, for_whom in zip(conditions, learner.for_profiles(uses_of), strict=True)
        ]
        acts = max((use.turn.acts for use in uses_of[0]), key=bool)
        logged = [*wordings, *(each for each, taught in draft.logged.items() if taught in wordings)]
        draft.replies.append(
            ApprovedReply(
                _name_by_acts(acts) if acts else name_by_words(wordings[0]),
                list(map(Wording, wordings, own_conditions)),
                shared,
                acts=dict(acts),
                logged_as=list(map(str, logged)),
                uses=sum(map(len, uses_of)),
            )
        )


def _draft_free(
    uses: Sequence[Use], sayable: Collection[Template], learner: ConditionLearner, draft: Draft
) -> None:
    by_acts: dict[str, list[Use]] = defaultdict(list)
    for use in uses:
        by_acts[signature(use.turn.acts)].append(use)
    commonness = Counter(pair for use in uses for pair in set(_pairs(use.template)))
    variants: Counter[Template] = Counter()
    for acts, alike in by_acts.items():
        unspoken = _unspoken_columns(alike, learner)
        groups: dict[tuple[tuple[str, str], ...], list[Use]] = defaultdict(list)
        for use in alike:
            names = [
                *unspoken,
                *[COUNTED] * (COUNT in (s for slots in use.turn.acts.values() for s in slots)),
            ]
            groups[
                tuple((name, use.moment.state.fact(name, use.gapped.item)) for name in names)
            ].append(use)
        for facts, own in groups.items():
            clean = [
                use
                for use in own
                if use.template in sayable and _is_whole(use, unspoken, learner.domain)
            ]
            if not clean or not all(value for _, value in facts):
                draft.withheld += own
                continue
            wording = _plainest(clean, own, commonness)
            variants[wording] += 1
            condition: Condition = {
                **learner.learn(wording, own),
                **{name: [value] for name, value in facts},
            }
            wording = wording._replace(variant=variants[wording] - 1)
            name = "_".join(
                [
                    _name_by_acts(own[0].turn.acts),
                    *(value for fact, value in facts if value != "several"),
                ]
            )
            draft.replies.append(
                ApprovedReply(
                    name.replace(" ", "_"),
                    [Wording(wording)],
                    condition,
                    dict(own[0].turn.acts),
                    logged_as=[acts],
                    is_free=True,
                    uses=len(own),
                )
            )


def _unspoken_columns(uses: Sequence[Use], learner: ConditionLearner) -> list[str]:
    """Those that the acts tell of, and whose values are put in other words: "It is furnished"."""
    slots = sorted({slot for own in uses[0].turn.acts.values() for slot in own})
    spoken = Counter(
        name for use in uses for name in {each.name for each in use.template.placeholders}
    )
    is_told = sum(bool(use.moment.state.focus) for use in uses) * 2 > len(uses)
    return [
        name
        for slot in slots
        if (name := f"{ITEM}.{slot}") in learner.categorical
        and is_told
        and spoken[slot] * 2 < len(uses)
        and slot not in _asked_for(uses, slot)
    ]


def _asked_for(uses: Sequence[Use], slot: str) -> list[str]:
    """A question about a slot tells nothing of it."""
    answers = (u.moment.dialog.turns[u.moment.at + 1 : u.moment.at + 2] for u in uses)
    answered = sum(
        any(span.slot == slot for turn in each for span in getattr(turn, "spans", ()))
        for each in answers
    )
    return [slot] * (answered * 2 > len(uses))


def _is_whole(use: Use, unspoken: Collection[str], domain: Domain) -> bool:
    """Each of its values has one sure source, and it leaves out none that the state could give."""
    state = use.moment.state
    spoken = Counter(each.short_name for each in use.template.placeholders)
    slots = {
        slot for own in use.turn.acts.values() for slot in own if f"{ITEM}.{slot}" not in unspoken
    }
    known = {
        slot
        for slot in slots
        if slot == COUNT
        or (
            slot in domain.slot_numbers
            and (use.template.placeholders or state.focus)
            and not _asked_for([use], slot)
        )
    }
    return (
        _is_sourced(use.template)
        and not use.is_doubtful
        and (known <= spoken.keys() or (not spoken and use.turn.text.rstrip().endswith("?")))
        and use.template.items < 2
    )


def _plainest(clean: Sequence[Use], uses: Sequence[Use], commonness: Counter[Pair]) -> Template:
    """Of those with the usual placeholders, the one that reads most like the others.

    A pair of words that hardly anyone else wrote is likely a slip, or a remark on that one case.
    """
    sources = Counter(_sources(use.template) for use in clean)
    at_hand = Counter(map(_at_hand, uses))
    usual = max(sources, key=lambda each: (*_merit(each, at_hand), sources[each]))
    shared = Counter(pair for use in uses for pair in set(_pairs(use.template)))
    are_questions = sum("?" in use.turn.text for use in uses) >= 0.25 * len(uses)

    def plainness(use: Use) -> float:
        pairs, text = _pairs(use.template), use.turn.text.strip()
        is_tidy = text[:1].isupper() and text[-1] in ".?!" and not _UNTIDY.search(text)
        is_singular = any("1" in use.gapped.gaps[at].meanings for at in use.filled)
        slips = sum(1 / commonness[pair] ** 2 for pair in pairs)
        likeness = mean(shared[pair] for pair in pairs) / len(uses)
        return (
            likeness
            + 0.3 * (is_tidy + (("?" in text) == are_questions) - is_singular)
            - 0.15 * slips
        )

    template = max(
        (use for use in clean if _sources(use.template) == usual), key=plainness
    ).template
    plain = (
        each if STYLES[each.style] != TEXT else each._replace(style="")
        for each in template.placeholders
    )
    return template._replace(placeholders=tuple(plain))


def _sources(template: Template) -> frozenset[Placeholder]:
    return frozenset(each._replace(style="") for each in template.placeholders)


def _at_hand(use: Use) -> frozenset[Placeholder]:
    """All that could have filled its gaps."""
    gaps = enumerate(use.gapped.gaps)
    return frozenset(each for at, gap in gaps for each in gap.options if use.explains(each, at))


def _merit(
    sources: frozenset[Placeholder], at_hand: Counter[frozenset[Placeholder]]
) -> tuple[int, int]:
    """A wording should say much, and be possible nearly wherever its acts are logged."""
    fitting = sum(count for own, count in at_hand.items() if sources <= own)
    return fitting * len({each.name for each in sources}) ** 2, len(sources)


def _pairs(template: Template) -> list[Pair]:
    text = template.join([f" {each.name.replace('_', '')}x " for each in template.placeholders])
    return list(pairwise(["", *split(text)]))


def _is_sourced(template: Template) -> bool:
    return all(each.source != UNSOURCED for each in template.placeholders)


def _sourced_sentences(template: Template, uses: Sequence[Use]) -> Template | None:
    """What is left without the sentences that have an unsourced part, if that is worth saying."""
    placeholders, kept, sentences = iter(template.placeholders), [], []
    for sentence in _SENTENCE_END.split(template.join(["\0"] * len(template.placeholders))):
        own = [next(placeholders) for _ in range(sentence.count("\0"))]
        if all(each.source != UNSOURCED for each in own):
            kept += own
            sentences.append(sentence)
    text = " ".join(sentences)
    is_worth_it = kept or text.endswith("?") or (text and uses[0].moment.state.last_call)
    places = {each.place for each in kept} - {0}
    return (
        Template(tuple(text.split("\0")), tuple(kept))
        if is_worth_it and places == set(range(1, len(places) + 1))
        else None
    )


def _name_by_acts(acts: Acts) -> str:
    names = (
        n
        for act in sorted(acts)
        for n in (act, *sorted(s for s in acts[act] if not act.endswith(s)))
    )
    return "_".join(names).replace(" ", "_")


def name_by_words(template: Template) -> str:
    text = template.join([f" {each.short_name} " for each in template.placeholders])
    return (
        "_".join([word for word in split(text.replace("'", "")) if word.isalnum()][:_NAME_WORDS])
        or "reply"
    )
