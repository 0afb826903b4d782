"""A response as a template with holes, and what fills them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from parlai_pmem.grounding.numbers import read_numbers
from parlai_pmem.grounding.values import Mention, Values


def _formatted(specification: str) -> Callable[[str], str]:
    def style(value: str) -> str:
        (number,) = read_numbers([value])
        return value if number is None else format(number, specification)

    return style


# How a response may respell a value.
STYLES: dict[str, Callable[[str], str]] = {
    "as is": str,
    "lower": str.lower,
    "sentence": lambda value: value[:1].upper() + value[1:],
    "title": str.title,
    "upper": str.upper,
    "spaced": lambda value: value.replace("_", " "),
    "joined": lambda value: value.replace(" ", "_"),
    "lower joined": lambda value: value.lower().replace(" ", "_"),
    "decimal point": lambda value: value.replace(",", "."),
    **{f"number {each}": _formatted(each) for each in (".10g", ",.10g", ".1f", ".2f", ",.2f")},
}


class Hole(NamedTuple):
    slot: int
    of_item: bool  # filled from the one item that the response is about, or else by any value
    style: str = "as is"


class Template(NamedTuple):
    parts: tuple[str, ...]  # the text around the holes
    holes: tuple[Hole, ...] = ()

    @property
    def item_columns(self) -> list[int]:
        return [hole.slot for hole in self.holes if hole.of_item]

    @property
    def free_holes(self) -> list[Hole]:
        return [hole for hole in self.holes if not hole.of_item]

    def join(self, fillings: Sequence[str]) -> str:
        return self.parts[0] + "".join(map(str.__add__, fillings, self.parts[1:]))

    def show(self, slots: Sequence[str]) -> str:
        names = [("item." if hole.of_item else "") + slots[hole.slot] for hole in self.holes]
        return self.join([f"{{{name}}}" for name in names])

    @classmethod
    def from_json(cls, record: Any) -> "Template":
        parts, holes = record
        return cls(tuple(parts), tuple(Hole(*hole) for hole in holes))


class Response(NamedTuple):
    template: Template
    item: int = 0
    keys: tuple[int, ...] = ()  # one for each free hole

    def render(self, values: Values, copied: Mapping[int, str]) -> str:
        """`copied` spells the keys that only one dialog knows."""
        keys = iter(self.keys)
        fillings = []
        for hole in self.template.holes:
            if hole.of_item:
                spelling = values.kb.rows[self.item - 1][hole.slot]
            else:
                key = next(keys)
                spelling = copied.get(key) or values.spellings[key]
            fillings.append(STYLES[hole.style](spelling))
        return self.template.join(fillings)


@dataclass
class _Node:
    ends: dict[str, Template] = field(default_factory=dict)
    branches: dict[str, dict[Hole, "_Node"]] = field(default_factory=dict)


class TemplateMatcher:
    """Finds the template that a text fills, by walking a trie of parts and holes."""

    def __init__(self, templates: Sequence[Template], values: Values) -> None:
        self.values = values
        self.numbers = {template: number for number, template in enumerate(templates)}
        self.root = _Node()
        for template in templates:
            node = self.root
            for part, hole in zip(template.parts, template.holes, strict=False):
                node = node.branches.setdefault(part, {}).setdefault(hole, _Node())
            node.ends[template.parts[-1]] = template

    def match(
        self, text: str, mentions: Sequence[Mention], copied: Mapping[int, str]
    ) -> Response | None:
        """Of the readings, one that spells the text exactly wins; then the earliest template."""
        found = []
        # Each state: a trie node, the next character and mention, and the keys so far.
        states: list[tuple[_Node, int, int, tuple[int, ...]]] = [(self.root, 0, 0, ())]
        while states:
            node, at, following, keys = states.pop()
            template = node.ends.get(text[at:])
            if template and (response := self._fill(template, keys)):
                found.append(response)
            for index, mention in enumerate(mentions[following:], following):
                if mention.start < at:  # it overlaps the last one taken
                    continue
                for hole, child in node.branches.get(text[at : mention.start], {}).items():
                    if key := self._key_for(hole, mention):
                        states.append((child, mention.end, index + 1, (*keys, key)))
        if len(found) < 2:
            return found[0] if found else None
        return min(
            found, key=lambda r: (r.render(self.values, copied) != text, self.numbers[r.template])
        )

    def _key_for(self, hole: Hole, mention: Mention) -> int:
        if mention.keys[0] >= len(self.values):  # copied from the user: it fits any free hole
            return 0 if hole.of_item else mention.keys[0]
        return self.values.key_among(mention.keys, hole.slot)

    def _fill(self, template: Template, keys: tuple[int, ...]) -> Response | None:
        holes = list(zip(template.holes, keys, strict=True))
        free = tuple(key for hole, key in holes if not hole.of_item)
        own = [key for hole, key in holes if hole.of_item]
        if not own:
            return Response(template, 0, free)
        for item in min(map(self.values.holders, own), key=len):
            if all(self.values.has(item, key) for key in own):
                return Response(template, item, free)
        return None
