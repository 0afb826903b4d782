"""What a model knows besides its weights: its values, tools and replies, and how searches go."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.replies.inventory import REPAIRS, ApprovedReply, Condition
from parlai_pmem.replies.templates import Template
from parlai_pmem.text.word_weights import WordWeights
from parlai_pmem.tools.search import EQUALS
from parlai_pmem.tools.signatures import Parameter, Tool
from parlai_pmem.tracking.habits import Habits
from parlai_pmem.values.affixes import Affixes
from parlai_pmem.values.dates import Calendar
from parlai_pmem.values.gazetteer import NAME, Gazetteer
from parlai_pmem.values.quantities import DATE, TEXT
from parlai_pmem.values.slots import Slot

T = TypeVar("T")


@dataclass
class Searching:
    """How the logs search for items, and go on from there. Columns and slots are numbered."""

    # The slots that narrow a search: (slot, column, comparison).
    filters: Sequence[tuple[int, int, str]] = ()
    compared: Sequence[int] = ()  # columns in which known items may not be as the user wants
    fetching: Sequence[int] = ()  # templates that return results without being an api_call
    offering: Sequence[int] | None = None  # templates that bring up an item; None if any may
    recalls_items: bool = True  # the system speaks of items from before the last search
    is_implied: bool = False  # the logs name items that no search had returned
    goes_on_after_results: bool = False  # the system keeps the floor after such an api_call
    goes_on_after_none: bool = False
    most_results: int = 0  # of a search in training; 0 for no limit

    @property
    def columns(self) -> list[int]:
        """Those that users ask by."""
        return sorted({column for _, column, how in self.filters if how == EQUALS})


@dataclass(eq=False)
class Domain:
    gazetteer_type: ClassVar[type[Gazetteer]] = Gazetteer

    kb: KnowledgeBase
    grounded: bool = True  # if not, each response is a literal string, as in the paper

    # Values.
    unlisted: dict[str, list[str]] = field(default_factory=dict)  # by slot; the KB lacks them
    synonyms: Sequence[Sequence[str]] = ()  # (phrase, slot, value)
    prefixes: Sequence[str] = ()  # that users attach to values
    suffixes: Sequence[str] = ()
    slots: dict[str, Slot] = field(default_factory=dict)  # those that users give values for
    span_slots: Mapping[str, str] = field(default_factory=dict)  # our names for the spans' slots
    slot_sizes: Sequence[int] = ()  # how many values each had in training
    anchors: Sequence[int] = (NAME,)  # columns whose values tell which item is meant
    everyday: Sequence[str] = ()  # values that users mostly say as ordinary words
    paired: Sequence[int] = ()  # slots that one turn may have a value of, and then another
    not_negations: Sequence[str] = ()  # English cues that don't rule a value out in these logs
    units: Mapping[str, int] = field(default_factory=dict)  # "$" and the like, with their column
    calendar: Calendar = field(default_factory=Calendar)
    result_columns: Sequence[str] = ()  # that only tools fill, so a knowledge base may lack them
    # The values of the profile attributes where a new one would mislead the policy.
    profile_values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    profile_slots: Sequence[str] = ()  # attributes that replies speak, such as a name
    focus_slots: Sequence[int] = ()  # columns that are stated of the item in focus

    # Tools.
    tools: dict[str, Tool] = field(default_factory=dict)
    shipped_tools: str = ""
    searching: Searching = field(default_factory=Searching)

    # Replies.
    templates: Sequence[Template] = ()  # all that the policy chooses among, calls included
    replies: Sequence[ApprovedReply] = ()
    logged: Sequence[tuple[Template, int]] = ()  # other wordings, and the template for each
    repairs: Mapping[str, str] = field(default_factory=lambda: dict(REPAIRS))
    joiners: Sequence[str] = (", ", " and ")  # between several values, and before the last
    has_candidates: bool = False  # a list of exact lines limits what may be said
    lines: Sequence[tuple[int, str]] = ()  # those lines, of each template that doesn't take all
    has_typed_turns: bool = False  # beside a script's; each teaches the wording that it is like
    worded_freely: bool = False  # by people, and with no acts; then these two read the turns
    reading: WordWeights = field(default_factory=WordWeights)  # a logged one's `logged_as`
    requests: Mapping[str, Sequence[str]] = field(default_factory=dict)  # words, for each detail
    retired: Sequence[int] = ()  # templates that a swapped knowledge base may not refill

    habits: Habits = field(default_factory=Habits)

    def __post_init__(self) -> None:
        """A domain isn't changed after this. `dataclasses.replace` makes the next one."""
        affixes = Affixes(self.prefixes, self.suffixes)
        self.gazetteer = self.gazetteer_type.of(self.kb, self.unlisted, self.synonyms, affixes)
        self.slot_numbers = {name: at for at, name in enumerate(self.gazetteer.slots)}
        self.user_slots = {self.slot_numbers[name]: slot for name, slot in self.slots.items()}
        self.numbers = {template: number for number, template in enumerate(self.templates)}
        self._derived: dict[Any, Any] = {}

    def derived(self, make: Callable[[Self], T]) -> T:
        """What other modules work out from a domain, once."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return self._derived[make]

    def number(self, template: Template) -> int:
        """The template's place in `templates`, or -1."""
        return self.numbers.get(template, -1)

    def slot_named(self, name: str) -> int | None:
        """The slot that a tagger calls by this name."""
        return self._slots_by_key.get(name_key(self.span_slots.get(name, name)))

    def kind_of(self, slot: str) -> str:
        return self.slots[slot].kind if slot in self.slots else TEXT

    def reply_of(self, number: int) -> ApprovedReply | None:
        return self._replies.get(number)

    def move_of(self, number: int) -> str | int:
        reply = self.reply_of(number)
        return reply.move if reply else number

    def habit_of(self, number: int) -> str:
        """A template's name in `habits`. The dialog's start is ""."""
        return str(self.move_of(number)) if number >= 0 else ""

    def shown_after(self, number: int) -> Sequence[str]:
        """The moves and `{slots}` that the logs' users answer this template with."""
        return self.habits.answers.get(self.habit_of(number), ())

    def may_offer(self, number: int) -> bool:
        return self.searching.offering is None or number in self.searching.offering

    def join(self, values: Sequence[str]) -> str:
        between, before_last = self.joiners
        if len(values) == 2 and before_last.startswith(", ") and before_last != between:
            before_last = before_last[1:]  # "a, b, and c", but "a and b"
        return before_last.join(filter(None, (between.join(values[:-1]), *values[-1:])))

    @cached_property
    def conditions(self) -> dict[int, Condition]:
        """Of each template that has one."""
        return {
            self.numbers[template]: {**reply.condition, **own}
            for reply in self.replies
            for template, own in reply.wordings
            if reply.condition or own
        }

    @cached_property
    def facts(self) -> list[str]:
        """The cells and fields that some reply depends on."""
        return sorted({name for each in self.conditions.values() for name in each if "." in name})

    @cached_property
    def has_free_wording(self) -> bool:
        return any(reply.is_free for reply in self.replies)

    @cached_property
    def longest_list(self) -> int:
        return max((each.items for each in self.templates if each.placeholders), default=0)

    @cached_property
    def may_guess(self) -> bool:
        """Whether `predict` ranks a whole list of lines, those without a source too."""
        return self.has_candidates or not self.grounded

    @property
    def reads_dates(self) -> bool:
        return DATE in self.slots_of_kind or any(
            (p.default or "")[:1] == "+" for p in self.parameters.values()
        )

    @cached_property
    def lists_items(self) -> bool:
        """Whether the knowledge base tells what a search can find."""
        return bool(self.kb.rows)

    @cached_property
    def stated_slots(self) -> set[int]:
        return {self.slot_numbers[each.name] for t in self.templates for each in t.stated}

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """By slot. Where two tools share one, a reply shows what the committing one would take."""
        tools = sorted(self.tools.values(), key=lambda tool: tool.commits)
        return {parameter.slot: parameter for tool in tools for parameter in tool.parameters}

    @cached_property
    def passed_attributes(self) -> set[str]:
        """The profile's attributes that tools take."""
        sources = (s for tool in self.tools.values() for p in tool.parameters for s in p.sources)
        return {each.removeprefix("profile.") for each in sources if each.startswith("profile.")}

    @cached_property
    def argument_slots(self) -> list[str]:
        """Those whose value the state settles: the ones that tools take, and those with several.

        In free wording it settles all, as so few examples couldn't teach which mention to repeat.
        """
        several = (n for n, slot in self.slots.items() if slot.takes_several or self.worded_freely)
        return list(dict.fromkeys([*self.parameters, *several]))

    @cached_property
    def slots_of_kind(self) -> dict[str, list[int]]:
        """Those that take numbers, dates and times."""
        slots: dict[str, list[int]] = defaultdict(list)
        for number, slot in self.user_slots.items():
            if slot.kind != TEXT:
                slots[slot.kind].append(number)
        return dict(slots)

    def describe(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)} | {
            "kb": {"columns": self.kb.columns, "rows": self.kb.rows},
            "slots": {name: asdict(slot) for name, slot in self.slots.items()},
            "tools": list(map(asdict, self.tools.values())),
            "searching": asdict(self.searching),
            "habits": asdict(self.habits),
            "replies": [vars(reply) for reply in self.replies],
        }

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> Self:
        def each(name: str) -> Iterable[Any]:
            return description.get(name, ())

        built = {
            "kb": KnowledgeBase(**description["kb"]),
            "slots": {name: Slot(**slot) for name, slot in description["slots"].items()},
            "calendar": Calendar(*each("calendar")),
            "reading": WordWeights(*each("reading")),
            "tools": {tool["name"]: Tool.from_json(tool) for tool in each("tools")},
            "searching": Searching(**description["searching"]),
            "habits": Habits(**description.get("habits", {})),
            "repairs": {**REPAIRS, **description.get("repairs", {})},
            "templates": list(map(Template.from_json, each("templates"))),
            "replies": list(map(ApprovedReply.from_json, each("replies"))),
            "logged": [(Template.from_json(logged), number) for logged, number in each("logged")],
        }
        return cls(**{**description, **built})

    @cached_property
    def _replies(self) -> dict[int, ApprovedReply]:
        return {self.numbers[each.template]: r for r in self.replies for each in r.wordings}

    @cached_property
    def _slots_by_key(self) -> dict[str, int]:
        return {name_key(name): at for name, at in reversed(self.slot_numbers.items())}
