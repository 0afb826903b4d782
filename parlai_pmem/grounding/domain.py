"""What a model knows besides its weights: the values, the templates, and how look-ups go."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, lru_cache
from typing import Any

from parlai_pmem.caching import CACHED_TEXTS
from parlai_pmem.dialogs.events import Acts
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.grounding.induction import guess
from parlai_pmem.grounding.spotter import Spotter
from parlai_pmem.grounding.templates import Response, Template, TemplateMatcher
from parlai_pmem.grounding.truth import is_outdated
from parlai_pmem.grounding.values import NAME, Mention, Values
from parlai_pmem.grounding.words import split, split_with_places

FEW_ITEMS = 4
_SPOTTERS = ("spotter", "disambiguator")


@dataclass(eq=False)
class Domain:
    kb: KnowledgeBase
    grounded: bool = True  # if not, each response is a template without holes
    unlisted: dict[str, list[str]] = field(default_factory=dict)
    aliases: Sequence[Sequence[str]] = ()
    spotter: Spotter | None = None  # of values that no list holds
    disambiguator: Spotter | None = None  # of the column that a value of several is meant for
    templates: Sequence[Template] = ()
    # The approved fillings of the templates that don't take all, by the template's number.
    approved: Sequence[tuple[int, str]] = ()
    retired: Sequence[int] = ()  # templates that a swapped knowledge base may not refill
    anchors: Sequence[int] = (NAME,)  # columns whose values tell which item is meant
    everyday: Sequence[str] = ()  # items' names that users mostly say as ordinary words
    profile_slots: Sequence[str] = ()  # attributes that responses speak, such as a name
    focus_slots: Sequence[int] = ()  # columns spoken of the item in focus without naming it
    filters: Sequence[int] = ()  # columns that narrow a look-up
    compared: Sequence[int] = ()  # columns in which known items may not be as the user wants
    fetching: Sequence[int] = ()  # templates that return results without being an api_call
    recalls_items: bool = True  # the system speaks of items from before the last look-up
    searches_unasked: bool = False  # the dialogs name items that no look-up had returned
    goes_on_after_results: bool = False  # the system keeps the floor after such a look-up
    goes_on_after_none: bool = False
    most_results: int = 0  # of a look-up in training; 0 if unknown
    slot_sizes: Sequence[int] = ()  # how many values each had in training; empty if unknown
    takes_new_values: bool = False  # no list of candidates limits what a hole may hold
    offering: Sequence[int] | None = None  # templates that bring up an item; None if unknown
    # The slots that users answer each template with; None if unknown.
    answers: Sequence[tuple[int, Sequence[int]]] | None = None
    paired: Sequence[int] | None = None  # columns that one turn had two values of; None if unknown
    numbered: Sequence[int] = ()  # slots whose values have a digit, as dates and codes do
    acts: Sequence[tuple[int, Mapping[str, Sequence[str]]]] = ()  # each template's usual ones
    span_slots: Mapping[str, str] = field(default_factory=dict)  # our names for the spans' slots

    def __post_init__(self) -> None:
        self.values = Values.of(self.kb, self.unlisted, self.aliases)
        self.use_templates(self.templates)

    def use_templates(self, templates: Sequence[Template]) -> None:
        self.templates = templates
        self.matcher = TemplateMatcher(templates, self.values)
        self.free_slots = {hole.slot for template in templates for hole in template.free_holes}
        self.cache_texts(CACHED_TEXTS)

    def cache_texts(self, size: int) -> None:
        self.find = lru_cache(size)(self.values.find)
        self.guess = lru_cache(size)(self._guess)
        self.parse = lru_cache(size)(self._parse)

    def number(self, template: Template) -> int:
        """The template's place in `templates`, or -1."""
        return self.matcher.numbers.get(template, -1)

    def slot_named(self, name: str) -> int | None:
        """The slot that a tagger calls by this name."""
        wanted = name_key(self.span_slots.get(name, name))
        return next(
            (at for at, slot in enumerate(self.values.slots) if name_key(slot) == wanted), None
        )

    def acts_of(self, number: int) -> Acts:
        return self._acts.get(number, {})

    def may_ask_for(self, number: int, slot: int) -> bool:
        return self.answers is None or slot in self._answers.get(number, ())

    def may_pair(self, slots: set[int]) -> bool:
        return self.paired is None or slots.issubset(self.paired)

    def may_offer(self, template: Template) -> bool:
        return self.offering is None or self.number(template) in self.offering

    def item_of(self, text: str, response: Response) -> int:
        """The item that a response is about. Without grounding, only its text can tell."""
        return (response if self.grounded else self.guess(text)).item

    def parse_with_copies(self, text: str, copied: Mapping[int, str]) -> Response:
        """Like `parse`, in a dialog whose user has said values that we don't list."""
        words, places = split_with_places(text)
        spoken = set(words)
        copies = [
            Mention(places[first][0], places[stop - 1][1], first, stop, (key,))
            for key, value in zip(copied, map(split, copied.values()), strict=True)
            if spoken.issuperset(value)
            for first in range(len(words))
            if words[first : (stop := first + len(value))] == value
        ]
        mentions = sorted(self.find(text)[1] + copies)
        return self.matcher.match(text, mentions, copied) or self.parse(text)

    def with_kb(self, kb: KnowledgeBase) -> "Domain":
        """The same wording about other items."""
        kb = kb.select(self.kb.columns)
        retired = {
            number
            for number, template in enumerate(self.templates)
            if is_outdated(template, self.values, self.anchors, kb)
        }
        # A sentence that was approved for just a few items stays theirs. The rest now take any.
        items: dict[int, set[int]] = defaultdict(set)
        for number, text in self.approved:
            items[number].add(self.parse(text).item)
        few = min(FEW_ITEMS, len(self.kb.rows) // 2)
        special = {n for n, about in items.items() if 0 not in about and len(about) <= few}
        swapped = replace(self, kb=kb)
        swapped.approved = [
            (number, text)
            for number, text in self.approved
            if number in special - retired
            and swapped.number(swapped.parse(text).template) == number
        ]
        swapped.retired = sorted({*self.retired, *retired, *special})
        return swapped

    def describe(self) -> dict[str, Any]:
        description = {each.name: getattr(self, each.name) for each in fields(self)}
        description["kb"] = {"columns": self.kb.columns, "rows": self.kb.rows}
        for name in _SPOTTERS:
            description[name] = description[name] and asdict(description[name])
        return description

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> "Domain":
        built = {
            "kb": KnowledgeBase(**description["kb"]),
            **{name: description[name] and Spotter(**description[name]) for name in _SPOTTERS},
            "templates": [Template.from_json(record) for record in description["templates"]],
        }
        return cls(**{**description, **built})

    @cached_property
    def _acts(self) -> dict[int, Acts]:
        return {n: {act: tuple(slots) for act, slots in acts.items()} for n, acts in self.acts}

    @cached_property
    def _answers(self) -> dict[int, Sequence[int]]:
        return dict(self.answers or ())

    def _parse(self, text: str) -> Response:
        if not self.grounded:
            return Response(Template((text,)))
        return self.matcher.match(text, self.find(text)[1], {}) or self.guess(text)

    def _guess(self, text: str) -> Response:
        return guess(text, self.find(text)[1], self.values, self.anchors)
