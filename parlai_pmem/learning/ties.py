"""Ties each reply of assistant.yaml to the logged turns that teach when to say it."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz, process

from parlai_pmem.errors import OnError
from parlai_pmem.learning.written_replies import WrittenReply
from parlai_pmem.replies.inventory import ApprovedReply, Wording
from parlai_pmem.replies.templates import Template
from parlai_pmem.text.tokens import phrase
from parlai_pmem.tracking.domain import Domain

log = logging.getLogger(__name__)

_LIKENESS = 60  # out of 100, of a reply that nothing ties to the logged wording that it replaces
_SAME = 75  # likewise, of two free wordings


class _Tie(NamedTuple):
    drafted: ApprovedReply
    logged_as: str  # one of its own


def tie(
    written: Sequence[WrittenReply], draft: Domain, aliases: Mapping[str, str], on_error: OnError
) -> dict[Template, Template]:
    """Completes the replies from the draft's. Returns the wording that each logged one teaches."""
    ties = find_ties(written, draft, aliases)
    taught = {each: each for each in draft.templates}
    taught |= {each: draft.templates[number] for each, number in draft.logged}
    by_text = {str(each): each for each in taught}
    logged: dict[Template, Template] = {}
    owners: dict[str, str] = {}
    variants: Counter[Template] = Counter()
    for reply, place, fields in written:
        for at, (template, condition) in enumerate(reply.wordings):
            reply.wordings[at] = Wording(template._replace(variant=variants[template]), condition)
            variants[template] += 1
        own = ties[reply.name]
        for drafted, text in (each for each in own if not each.drafted.is_free):
            if (owner := owners.setdefault(text, reply.name)) != reply.name:
                on_error(place.error(f"{text!r:.80} also teaches {owner!r}; keep it under one"))
            else:
                logged[by_text[text]] = _counterpart(taught[by_text[text]], drafted, reply)
        if own:
            _inherit(reply, [each.drafted for each in own], fields)
        elif not reply.asked_as:
            cause = f"nothing teaches when to say {reply.name!r}; give it `asked_as` or `logged_as`"
            log.warning(str(place.error(cause)))
        reply.logged_as = list(dict.fromkeys(each.logged_as for each in own))
    return logged


def find_ties(
    written: Sequence[WrittenReply], draft: Domain, aliases: Mapping[str, str]
) -> dict[str, list[_Tie]]:
    """By `logged_as`; or else by a wording as it was logged, the draft's name, or likeness."""
    drafted: dict[str, list[ApprovedReply]] = defaultdict(list)
    for each in draft.replies:
        for name in dict.fromkeys((each.name, *each.logged_as)):
            drafted[name].append(each)
    ties: dict[str, list[_Tie]] = defaultdict(list)
    for reply, _, fields in written:
        spoken = [text for each in reply.wordings if (text := str(each.template)) in drafted]
        for name in (
            fields["logged_as"].texts() if "logged_as" in fields else spoken or [reply.name]
        ):
            name = name if name in drafted else _drafted_now(name, aliases)
            alike = drafted.get(name, [])
            # Replies with the same acts differ in their condition. The draft's name tells which.
            for each in [each for each in alike if each.name == reply.name] or alike:
                own = (text for text in each.logged_as if name in (text, each.name))
                ties[reply.name] += (_Tie(each, text) for text in own)
    taken = {each.drafted.name for own in ties.values() for each in own}
    for reply, _, fields in written:
        if not ties[reply.name] and not reply.asked_as and "logged_as" not in fields:
            for each in _likest(reply, [each for each in draft.replies if each.name not in taken]):
                ties[reply.name] += (_Tie(each, text) for text in each.logged_as)
                taken.add(each.name)
    return ties


def _drafted_now(logged_as: str, aliases: Mapping[str, str]) -> str:
    """With other logs, another of a reply's free wordings may stand for it."""
    match = process.extractOne(logged_as, list(aliases), scorer=fuzz.ratio, score_cutoff=_SAME)
    return aliases[match[0]] if match else logged_as


def _likest(reply: ApprovedReply, drafted: Sequence[ApprovedReply]) -> list[ApprovedReply]:
    def likeness(other: ApprovedReply) -> float:
        return fuzz.ratio(*(phrase(str(each.wordings[0].template)) for each in (reply, other)))

    if by_act := [each for each in drafted if reply.name in each.acts]:
        return by_act
    best = max(drafted, key=likeness, default=None)
    return [best] if best and likeness(best) >= _LIKENESS else []


def _counterpart(wording: Template, drafted: ApprovedReply, reply: ApprovedReply) -> Template:
    """The reply's wording in the same words; or else the one in the same place, or the first."""
    ours, theirs = ([each.template for each in own.wordings] for own in (reply, drafted))
    in_place = ours[theirs.index(wording) if len(ours) == len(theirs) else 0]
    return next((each for each in ours if str(each) == str(wording)), in_place)


def _inherit(
    reply: ApprovedReply, drafted: Sequence[ApprovedReply], stated: Collection[str]
) -> None:
    reply.is_free = drafted[0].is_free
    reply.uses = sum({each.name: each.uses for each in drafted}.values())
    if "when" not in stated:  # it is true wherever one of those that it merges was
        conditions = [{**each.condition, **own} for each in drafted for _, own in each.wordings]
        reply.condition = {
            name: sorted({value for each in conditions for value in each[name]})
            for name in conditions[0]
            if all(name in each for each in conditions) and not name.startswith("profile.")
        }
    if "acts" not in stated:
        reply.acts = drafted[0].acts
    if "asks" not in stated:
        reply.asks = drafted[0].asks
    if "confirms" not in stated:
        reply.confirms = sorted({tool for each in drafted for tool in each.confirms})
