"""Reads a logged system turn as one of our actions. A live one is an action from the start."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from parlai_pmem.caching import CACHED_TEXTS
from parlai_pmem.dialogs.events import Acts, Say
from parlai_pmem.replies.inventory import WHICH_ITEM, ApprovedReply, signature
from parlai_pmem.replies.likeness import likest
from parlai_pmem.replies.styles import styles_between
from parlai_pmem.replies.templates import (
    ARGUMENT,
    ITEM,
    STATED,
    UNSOURCED,
    WITHHELD,
    Action,
    Placeholder,
    Template,
)
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.free_wording import features
from parlai_pmem.tracking.gaps import Gap, Gapped, Option, find_gaps, parts_around
from parlai_pmem.tracking.rendering import holds
from parlai_pmem.tracking.state import DialogState


@dataclass
class _Node:
    """Of a trie over the templates' parts and placeholders."""

    ends: dict[str, list[Template]] = field(default_factory=dict)
    branches: dict[str, dict[Placeholder, "_Node"]] = field(default_factory=dict)


class _Match(NamedTuple):
    template: Template
    filled: tuple[tuple[Gap, Option], ...]


class Delexicalizer:
    def __init__(self, domain: Domain) -> None:
        self.domain, self._root = domain, _Node()
        self._taught = {each: domain.templates[number] for each, number in domain.logged}
        spoken = [each for each in domain.templates if not each.tool] if domain.grounded else []
        self._spoken = list(dict.fromkeys([*self._taught, *spoken]))
        for template in self._spoken:
            node = self._root
            for part, placeholder in zip(template.parts, template.placeholders, strict=False):
                branch = node.branches.setdefault(part, {})
                node = branch.setdefault(placeholder._replace(style=""), _Node())
            node.ends.setdefault(template.parts[-1], []).append(template)
        self._by_acts: dict[str, list[ApprovedReply]] = defaultdict(list)
        for reply in domain.replies:
            for logged in reply.logged_as if reply.is_free else ():
                self._by_acts[logged].append(reply)
        has_variants = (
            bool(self._by_acts or domain.logged or domain.worded_freely or domain.has_typed_turns)
            or WITHHELD in domain.numbers
        )
        self._needs_state = has_variants or not all(map(self._is_plain, spoken))
        self.blank = DialogState(domain)
        self.alone = lru_cache(CACHED_TEXTS)(self._alone)
        self.guess = lru_cache(CACHED_TEXTS)(self._guess_alone)

    def read(self, turn: Say, state: DialogState) -> Action:
        if not self.domain.grounded or not (self._needs_state or state.values.own or turn.reply):
            action = self.alone(turn.text)
            if not action.items or action.item in state.items or not self.domain.grounded:
                return action  # or else a known item may share that phone number
        return self._read(turn, state)

    def _alone(self, text: str) -> Action:
        """As any dialog would mean it."""
        if not self.domain.grounded:
            return Action(Template((text,)), self.guess(text).items)
        return self._read(Say(text), self.blank)

    def _guess_alone(self, text: str) -> Action:
        return guess(text, find_gaps(text, self.blank))

    def _read(self, turn: Say, state: DialogState) -> Action:
        gapped = find_gaps(turn.text, state)
        replies = (
            [each for each in self.domain.replies if each.name == turn.reply]
            if turn.reply
            else None
        )
        replies = replies or (self._by_acts.get(signature(turn.acts)) if turn.acts else None)
        if not replies and self.domain.reading.labels and state is not self.blank:
            if not (label := self.domain.reading.best(features(turn.text, gapped, state))):
                return guess(turn.text, gapped)
            if not (replies := self._by_acts.get(label)):
                return Action(WITHHELD, gapped.items if gapped.is_anchored else ())
        matches = [] if replies else list(self._matches(turn.text, gapped.gaps))
        if matches:
            match = (
                min(matches, key=lambda each: self._misfit(each, turn.text))
                if matches[1:]
                else matches[0]
            )
            filled = [
                (p, option)
                for p, (_, option) in zip(match.template.placeholders, match.filled, strict=True)
            ]
            template = self._in_our_words(
                self._taught.get(match.template, match.template), gapped, state
            )
        elif replies := replies or self._nearest(turn.acts) or self._likest(turn.text, gapped):
            reply = next((each for each in replies if _fits(each, state, gapped.item)), replies[0])
            template = self._in_our_words(reply.wordings[0].template, gapped, state)
            filled = list(self._filled_by_acts(turn.acts or reply.acts, template, gapped.gaps))
        elif WITHHELD in self.domain.numbers and not turn.candidates and state is not self.blank:
            return Action(WITHHELD, gapped.items if gapped.is_anchored else ())
        else:
            return guess(turn.text, gapped)
        return self._action(template, filled, gapped, state)

    def _matches(self, text: str, gaps: Sequence[Gap]) -> Iterator[_Match]:
        # Each state: a node, the next character, the next gap, and what has been filled so far.
        states: list[tuple[_Node, int, int, tuple[tuple[Gap, Option], ...]]] = [
            (self._root, 0, 0, ())
        ]
        while states:
            node, at, following, filled = states.pop()
            yield from (_Match(template, filled) for template in node.ends.get(text[at:], ()))
            for index, gap in enumerate(gaps[following:], following + 1):
                for placeholder, child in node.branches.get(text[at : gap.start], {}).items():
                    if option := gap.options.get(placeholder) or _loosely(placeholder, gap):
                        states.append((child, gap.end, index, (*filled, (gap, option))))

    def _misfit(self, match: _Match, text: str) -> tuple[int, int, int]:
        """The fewest doubts win, then a match that spells the text, then the commonest."""
        spelt = (
            each.style in styles_between(option.value, text[gap.start : gap.end])
            for each, (gap, option) in zip(match.template.placeholders, match.filled, strict=True)
        )
        number = self.domain.number(self._taught.get(match.template, match.template))
        return sum(not option.is_sourced for _, option in match.filled), not all(spelt), number

    def _nearest(self, acts: Acts) -> list[ApprovedReply]:
        """Those with the same acts, and the most slots in common."""
        pairs = {(act, slot) for act, slots in acts.items() for slot in slots}

        def distance(reply: ApprovedReply) -> int:
            return len(pairs ^ {(act, slot) for act, slots in reply.acts.items() for slot in slots})

        alike = [r for r in self.domain.replies if r.is_free and r.acts.keys() == acts.keys()]
        return sorted(alike, key=distance)

    def _likest(self, text: str, gapped: Gapped) -> list[ApprovedReply]:
        domain = self.domain
        like = domain.has_typed_turns and likest(guess(text, gapped).template, self._spoken)
        reply = like and domain.reply_of(domain.number(self._taught.get(like, like)))
        return [reply] if reply else []

    def _in_our_words(self, template: Template, gapped: Gapped, state: DialogState) -> Template:
        """Of its reply's wordings, one that is meant for this profile."""
        reply = self.domain.reply_of(self.domain.number(template))
        if not reply or len(reply.wordings) == 1:
            return template
        meant = [
            each
            for each, condition in reply.wordings
            if (profile := {k: v for k, v in condition.items() if k.startswith("profile.")})
            and all(state.fact(name) in values for name, values in profile.items())
        ]
        fitting = meant or [
            each for each, condition in reply.wordings if holds(condition, state, gapped.item)
        ]
        return template if template in fitting or not fitting else fitting[0]

    def _filled_by_acts(
        self, acts: Acts, template: Template, gaps: Sequence[Gap]
    ) -> Iterator[tuple[Placeholder, Option]]:
        """The gap that holds each slot's value, where only one can."""
        shows_arguments = any(each.source == ARGUMENT for each in template.placeholders)
        names = {slot for slots in acts.values() for slot in slots} if shows_arguments else set()
        arguments = [
            Placeholder(ARGUMENT, name) for name in self.domain.argument_slots if name in names
        ]
        wanted = [*arguments, *(each._replace(style="") for each in template.stated)]
        unexplained = [
            g for g in gaps if not any(g.options[p].is_sourced for p in wanted if p in g.options)
        ]
        for placeholder in wanted:
            options = [gap.options[placeholder] for gap in gaps if placeholder in gap.options]
            if not (sourced := [each for each in options if each.is_sourced]):
                sourced = [
                    gap.options[placeholder] for gap in unexplained if placeholder in gap.options
                ]
            yield placeholder, sourced[0] if len(sourced) == 1 else Option("")

    def _action(
        self,
        template: Template,
        filled: Sequence[tuple[Placeholder, Option]],
        gapped: Gapped,
        state: DialogState,
    ) -> Action:
        numbers = self.domain.slot_numbers
        stated: dict[str, list[int]] = defaultdict(list)
        for placeholder, option in filled:
            stated[placeholder.name] += [option.key] * (placeholder.source == STATED)
        keys = []
        for each in template.stated:  # a builder's wording may speak of more than the logged one
            belief = state.beliefs.get(numbers[each.name])
            keys.append((stated[each.name] or [*(belief.keys if belief else ()), 0]).pop(0))
        shown = (
            (numbers[each.name], option.key) for each, option in filled if each.source == ARGUMENT
        )
        items = gapped.items or (state.focus,)
        items = (*items, *[0] * template.items)[: template.items]
        return Action(template, items, tuple(keys), tuple(shown))

    def _is_plain(self, template: Template) -> bool:
        """Whether its text alone tells what fills it."""
        columns = {self.domain.slot_numbers[name] for name in template.item_columns}
        return (
            all(each.source in (ITEM, STATED) for each in template.placeholders)
            and template.items < 2
            and (not columns or not columns.isdisjoint(self.domain.anchors))
        )


def guess(text: str, gapped: Gapped) -> Action:
    """The likeliest reading of a reply that is like none in training."""
    is_about_item = gapped.is_anchored
    filled = []
    for gap in gapped.gaps:
        options = [each for each in gap.options if each.source == ITEM and is_about_item]
        options += (
            each
            for each, option in gap.options.items()
            if each.source != ITEM and option.is_sourced
        )
        if options:
            option = gap.options[options[0]]
            styles = styles_between(option.value, text[gap.start : gap.end])
            filled.append((gap, options[0]._replace(style=(*styles, "")[0]), option))
    template = Template(
        parts_around(text, (gap for gap, _, _ in filled)), tuple(p for _, p, _ in filled)
    )
    keys = tuple(option.key for _, each, option in filled if each.source == STATED)
    return Action(template, gapped.items if is_about_item else (), keys)


def _loosely(placeholder: Placeholder, gap: Gap) -> Option | None:
    return Option("", is_sourced=False) if placeholder.source == UNSOURCED else None


def _fits(reply: ApprovedReply, state: DialogState, item: int) -> bool:
    return holds(
        {name: values for name, values in reply.condition.items() if name != WHICH_ITEM},
        state,
        item,
    )
