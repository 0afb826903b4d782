"""Finds the template that a system's text fills, as formats 1 to 3 did: from the text alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from parlai_pmem.dialogs.events import is_look_up
from parlai_pmem.replies.styles import STYLES, styles_between
from parlai_pmem.replies.templates import ITEM, STATED, Action, Placeholder, Template
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.gaps import Gap, parts_around
from parlai_pmem.tracking.rendering import render
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.values.gazetteer import NAME, Mention
from parlai_pmem.values.quantities import TEXT


@dataclass
class _Node:
    ends: dict[str, Template] = field(default_factory=dict)
    branches: dict[str, dict[Placeholder, "_Node"]] = field(default_factory=dict)


class TemplateMatcher:
    def __init__(self, domain: Domain) -> None:
        self.domain, self.root = domain, _Node()
        for template in domain.templates if domain.grounded else ():
            node = self.root
            for part, placeholder in zip(template.parts, template.placeholders, strict=False):
                node = node.branches.setdefault(part, {}).setdefault(placeholder, _Node())
            node.ends[template.parts[-1]] = template

    def match(self, text: str, mentions: Sequence[Mention], state: DialogState) -> Action | None:
        """Of the readings, one that spells the text exactly wins; then the earliest template."""
        found = []
        # Each path: a node, the next character and mention, and the keys so far.
        paths: list[tuple[_Node, int, int, tuple[int, ...]]] = [(self.root, 0, 0, ())]
        while paths:
            node, at, following, keys = paths.pop()
            template = node.ends.get(text[at:])
            if template and (action := self._filled(template, keys)):
                found.append(action)
            for index, mention in enumerate(mentions[following:], following + 1):
                branches = node.branches.get(text[at : mention.start], {})
                for placeholder, child in branches.items() if mention.start >= at else ():
                    if key := self._key_for(placeholder, mention):
                        paths.append((child, mention.end, index, (*keys, key)))
        numbers = self.domain.numbers
        return min(
            found, key=lambda a: (render(a, state) != text, numbers[a.template]), default=None
        )

    def _key_for(self, placeholder: Placeholder, mention: Mention) -> int:
        gazetteer = self.domain.gazetteer
        if mention.keys[0] >= len(gazetteer):  # copied from the user: it fits any stated slot
            return 0 if placeholder.source == ITEM else mention.keys[0]
        return gazetteer.key_among(mention.keys, self.domain.slot_numbers[placeholder.name])

    def _filled(self, template: Template, keys: tuple[int, ...]) -> Action | None:
        gazetteer, pairs = (
            self.domain.gazetteer,
            list(zip(template.placeholders, keys, strict=True)),
        )
        stated = tuple(key for each, key in pairs if each.source == STATED)
        if not (own := [key for each, key in pairs if each.source == ITEM]):
            return Action(template, (), stated)
        for item in min(map(gazetteer.holders, own), key=len):
            if all(gazetteer.has(item, key) for key in own):
                return Action(template, (item,), stated)
        return None


def guess(text: str, mentions: Sequence[Mention], domain: Domain) -> Action:
    """The likeliest reading of a text that is like none in training."""
    gazetteer = domain.gazetteer
    item = 0 if is_look_up(text) else _main_item(mentions, domain)
    placeholders, stated = [], []
    for mention in mentions:
        own = [key for key in mention.keys if item and gazetteer.has(item, key)]
        slot = gazetteer.slot_of[key := (own or mention.keys)[0]]
        value = gazetteer.kb.rows[item - 1][slot] if own else gazetteer.spellings[key]
        styles = styles_between(value, text[mention.start : mention.end])
        style = next((each for each in styles if STYLES[each] == TEXT), "")
        placeholders.append(Placeholder(ITEM if own else STATED, gazetteer.slots[slot], style))
        stated += [] if own else [key]
    has_item = len(stated) < len(placeholders)
    if has_item and any(gazetteer.slot_of[key] in set(domain.anchors) - {NAME} for key in stated):
        return Action(Template((text,)))
    parts = parts_around(text, (Gap(each.start, each.end) for each in mentions))
    return Action(Template(parts, tuple(placeholders)), (item,) * has_item, tuple(stated))


def _main_item(mentions: Sequence[Mention], domain: Domain) -> int:
    """Named if any is, then with the most values, then the last."""
    gazetteer = domain.gazetteer

    def evidence(item: int) -> tuple[bool, int]:
        having = (any(gazetteer.has(item, key) for key in each.keys) for each in mentions)
        return any(item in each.keys for each in mentions), sum(having)

    keys = (key for each in mentions for key in each.keys)
    items = [
        i for k in keys if gazetteer.slot_of[k] in domain.anchors for i in gazetteer.holders(k)
    ]
    return max(reversed(items), key=evidence, default=0)
