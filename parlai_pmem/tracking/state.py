"""What one dialog has established so far: the belief state, its items, and its calls."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple, Self

from parlai_pmem.dialogs.events import LOOK_UP, NOTHING, Call, Fields, Profile, Result
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.replies import inventory
from parlai_pmem.replies.templates import ARGUMENT, ITEM, RESULT, STATED, Action, Template
from parlai_pmem.text import english
from parlai_pmem.text.tokens import phrase
from parlai_pmem.tools import signatures
from parlai_pmem.tools.search import EQUALS, Criterion, search
from parlai_pmem.tools.signatures import Arguments, Parameter, Tool
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.heard import Heard, Wish
from parlai_pmem.values.dialog_values import NO_SLOT, DialogValues, cell_text
from parlai_pmem.values.gazetteer import NAME, profile_slot
from parlai_pmem.values.quantities import DATE, TEXT, as_quantity, normal

# What can be true of a known item, as bits.
RETURNED, NAMED_BY_USER, NAMED_BY_SYSTEM, OFFERED, IN_FOCUS = ITEM_FLAGS = (1, 2, 4, 8, 16)

MAX_IMPLIED_RESULTS = 256  # of a search that the logs only imply

Values = tuple[str, ...]


class Completed(NamedTuple):
    """A tool's latest call."""

    arguments: Arguments
    outcome: str
    fields: Mapping[str, Values]
    time: int


class DialogState:
    """Its containers are replaced and never changed, so a snapshot costs one shallow copy."""

    time = 0  # how many events it has taken in
    asked = -1  # the number of the system's last template
    pending = ""  # a tool that the live loop has asked consent for in its own words
    awaited: tuple[str, ...] = ()  # a slot that the live loop has asked for in its own words

    wishes: Mapping[int, Wish] = NOTHING  # type: ignore[assignment]
    changed: frozenset[int] = frozenset()  # the slots that changed since the last search
    ruled_out: frozenset[int] = frozenset()  # keys
    limits: tuple[Criterion, ...] = ()

    items: Mapping[int, int] = NOTHING  # type: ignore[assignment]  # their flags, results first
    results: int | None = None  # how many items the last search returned
    focus = 0  # the item that was named last
    focused_at = 0
    listed: tuple[int, ...] = ()  # the items of the system's last list
    knows_all_items = True  # false when someone else answers the look-ups

    calls: Mapping[str, Completed] = NOTHING
    last_call = ""  # since the user last spoke
    shown: Mapping[str, Values] = NOTHING  # the latest that the system said for each slot or field
    proposed: Mapping[str, Arguments] = NOTHING  # the calls that the last reply asked consent for
    agreed: Mapping[str, Arguments] = NOTHING  # and those that the user then said yes to

    def __init__(
        self,
        domain: Domain,
        profile: Profile = NOTHING,
        known: Iterable[str] = (),
        now: datetime | None = None,
    ) -> None:
        self.domain, self.now = domain, now
        self.values = DialogValues(domain.gazetteer)
        self.profile = {name_key(attribute): value for attribute, value in profile.items()}
        for attribute, value in self.profile.items() if domain.profile_slots else ():
            if (slot := profile_slot(attribute)) in domain.profile_slots:
                self.values.key(domain.slot_numbers[slot], value)
        if known:
            self._receive(known)
        elif domain.searching.is_implied:
            self._search_unasked()

    def snapshot(self) -> Self:
        """For reading only: it shares our values, which only grow."""
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        return twin

    def fork(self) -> Self:
        """A copy that can go on without changing this one."""
        twin = self.snapshot()
        twin.values = self.values.fork()
        return twin

    # Events.

    def hear(self, heard: Heard) -> None:
        self.time += 1
        if self.proposed or self.agreed:
            self.agreed = {t: given for t, given in self.proposed.items() if self._is_yes(heard, t)}
        self.proposed, self.last_call = NOTHING, ""
        for wish in heard.wishes:
            self._wish(wish)
        for item in heard.items:
            self._name(item, NAMED_BY_USER)
        ruled_out = {key for each in heard.findings if each.is_ruled_out for key in each.keys}
        if ruled_out or heard.limits:
            self._narrow(ruled_out, heard.limits)
        searching = self.domain.searching
        if searching.is_implied and any(slot in self.changed for slot, _, _ in searching.filters):
            self._search_unasked()

    def say(self, action: Action) -> None:
        domain = self.domain
        self.time += 1
        self.asked, self.awaited = domain.number(action.template), ()
        if len(action.items) > 1:
            self.listed = action.items
            for item in action.items:
                self._name(item, NAMED_BY_SYSTEM | OFFERED)
            self._name(0, 0)  # none of them is in focus until the user picks one
        elif action.items:
            self._name(action.item, NAMED_BY_SYSTEM | OFFERED)
        if domain.tools:
            self._show(action)
            if (reply := domain.reply_of(self.asked)) and reply.confirms:
                self.propose(reply.confirms)

    def propose(self, tools: Iterable[str]) -> None:
        """The system has asked whether to call these, with the arguments as they stand."""
        self.proposed = {name: self.arguments(self.domain.tools[name]) for name in tools}

    def show_arguments(self, tool: Tool) -> None:
        shown = {each.slot: self.argument(each) for each in tool.parameters}
        self.shown = {**self.shown, **shown}

    def look_up(self, result: Result) -> None:
        """An api_call's results have come."""
        self.last_call = LOOK_UP
        if not self.domain.searching.is_implied:
            self._receive(result.items)

    def call(self, call: Call) -> None:
        self.time += 1
        self.proposed = NOTHING
        if not (tool := self.domain.tools.get(call.name)):
            return
        self.agreed = {name: given for name, given in self.agreed.items() if name != tool.name}
        arguments, result = self.read_arguments(tool, call.arguments), call.result or Result()
        self._believe(tool, arguments)
        fields = {name: as_values(value) for name, value in result.fields.items()}
        for value in (value for values in fields.values() for value in values):
            self.values.key(NO_SLOT, value)
        outcome = _outcome(tool, call) if call.result else signatures.SUCCEEDED
        self.asked, self.awaited = self.domain.number(Template.of_call(tool.name)), ()
        self.calls = {**self.calls, tool.name: Completed(arguments, outcome, fields, self.time)}
        self.last_call = tool.name
        if not tool.commits and tool.returns_items:
            self._receive(result.items)
            self.results = None if result.error else self.results
        elif result.items and (item := self.values.item(result.items[0])):
            self._name(item, OFFERED)
        if tool.commits and outcome == signatures.SUCCEEDED:
            slots = self.domain.user_slots
            self.wishes = {
                n: w for n, w in self.wishes.items() if not (n in slots and slots[n].accumulates)
            }

    # What follows from them.

    @property
    def today(self) -> date:
        return (self.now or datetime.now()).date()

    @property
    def left(self) -> int:
        """How many results haven't been offered."""
        return sum(flags & (RETURNED | OFFERED) == RETURNED for flags in self.items.values())

    def wished(self, slot: int) -> Values:
        wish = self.wishes.get(slot)
        return tuple(map(self.values.spell, wish.keys)) if wish else ()

    def argument(self, parameter: Parameter) -> Values:
        """The latest value that one of its sources gave, or else the default."""
        given = [found for source in parameter.sources if (found := self.given(source, parameter))]
        if values := max(given, default=(0, ()), key=lambda found: found[0])[1]:
            return values
        if (default := parameter.default) is None or self._is_ruled_out(parameter, default):
            return ()
        if default[:1] == "+" and self._kind(parameter.slot) == DATE:
            return ((self.today + timedelta(int(default))).isoformat(),)
        return (default,)

    def given(self, source: str, parameter: Parameter) -> tuple[int, Values] | None:
        """When one source gave a value, and which."""
        if source == "user":
            wish = self.wishes.get(slot := self.domain.slot_numbers[parameter.slot])
            return (wish.time, self.wished(slot)) if wish else None
        owner, _, name = source.partition(".")
        if owner == ITEM:
            item = self.focus or (next(iter(self.items), 0) if self.results == 1 else 0)
            time, cell = self.focused_at, self.values.row(item)[self.domain.slot_numbers[name]]
        elif owner == "profile":
            time, cell = 0, self.profile.get(name, "")
        else:
            values = self.field(source)
            return (self.calls[owner].time, values) if values else None
        return (time, (cell,)) if cell else None

    def arguments(self, tool: Tool) -> Arguments:
        return {each.name: values for each in tool.parameters if (values := self.argument(each))}

    def missing(self, tool: Tool) -> list[Parameter]:
        return [each for each in tool.parameters if each.is_required and not self.argument(each)]

    def unshown(self, tool: Tool) -> list[Parameter]:
        """The arguments that the user hasn't been told. Ids and the like needn't be."""
        return [
            each
            for each in tool.parameters
            if each.is_users
            or (each.type != "str" and each.sources)
            or self._kind(each.slot) != TEXT
            if (values := self.argument(each))
            and not any(
                same(self.shown.get(name, ()), values) for name in (each.slot, *each.sources)
            )
        ] or [each for each in tool.parameters if self._is_of_unnamed_item(each)]

    def has_agreed(self, tool: Tool) -> bool:
        """The last question was whether to call it, and got a yes that changed no value."""
        return tool.name in self.agreed and same_arguments(
            self.agreed[tool.name], self.arguments(tool)
        )

    def is_current(self, tool: Tool) -> bool:
        """Whether it has been called with the arguments as they stand."""
        call = self.calls.get(tool.name)
        return bool(call and same_arguments(call.arguments, self.arguments(tool)))

    def has_just_done(self, tool: Tool) -> bool:
        """The latest committing call was this very one, and it succeeded."""
        times = {name: c.time for name, c in self.calls.items() if self.domain.tools[name].commits}
        is_latest = tool.name == max(times, key=times.__getitem__, default="")
        return is_latest and self.is_current(tool) and self.fact(tool.name) == signatures.SUCCEEDED

    def slot_value(self, name: str) -> Values:
        parameter = self.domain.parameters.get(name)
        return (
            self.argument(parameter) if parameter else self.wished(self.domain.slot_numbers[name])
        )

    def field(self, name: str) -> Values:
        """As `book.reference`. What a tool only read is void once the user wants something else."""
        owner, _, field = name.partition(".")
        if not (call := self.calls.get(owner)) or not (values := call.fields.get(field)):
            return ()
        tool = self.domain.tools[owner]
        is_stale = not tool.commits and any(
            found and found[0] > call.time and not same(found[1], call.arguments.get(each.name, ()))
            for each in tool.parameters
            for source in each.sources
            if source == "user" or source.startswith(f"{ITEM}.")
            for found in [self.given(source, each)]
        )
        return () if is_stale else values

    def fact(self, name: str, item: int = 0) -> str:
        """What a reply's condition may ask about, or "" where there is nothing to tell."""
        if name == inventory.AFTER:
            return self.last_call
        if name == inventory.OUTCOME:
            return self.calls[self.last_call].outcome if self.last_call in self.calls else ""
        if name in (inventory.COUNTED, inventory.LEFT):
            amount = self.results if name == inventory.COUNTED else self.left
            return (
                "" if self.results is None or amount is None else inventory.AMOUNTS[min(amount, 2)]
            )
        if name == inventory.WHICH_ITEM:
            return inventory.IN_FOCUS if self.focus and item in (0, self.focus) else ""
        owner, _, field = name.partition(".")
        if not field:
            return self.calls[name].outcome if name in self.calls else ""
        if owner == ITEM:
            return normal(self.values.row(item or self.focus)[self.domain.slot_numbers[field]])
        return normal(
            self.profile.get(field, "") if owner == "profile" else ", ".join(self.field(name))
        )

    def criteria(
        self,
        given: Mapping[int, Values] | None = None,
        filters: Sequence[tuple[int, int, str]] = (),
    ) -> list[Criterion]:
        """What a search asks of an item, by these slots' values or else by the user's wishes."""
        return [
            Criterion(column, comparison, values)
            for slot, column, comparison in filters or self.domain.searching.filters
            if (values := self.wished(slot) if given is None else given.get(slot))
        ]

    def can_match(self) -> bool:
        filters = self.domain.searching.filters
        if self.knows_all_items and self.domain.lists_items:
            return len(self._matches()) > 0
        return self.results != 0 or any(slot in self.changed for slot, _, _ in filters)

    def read_arguments(self, tool: Tool, arguments: Fields) -> Arguments:
        """A call's, as canonical text."""

        def canonical(value: str, slot: str) -> str:
            is_text = self._kind(slot) == TEXT
            quantity = None if is_text else as_quantity(value, self.domain.calendar)
            return quantity.value if quantity else value

        return {
            each.name: tuple(canonical(value, each.slot) for value in values)
            for each in tool.parameters
            if (values := as_values(arguments.get(each.name)))
        }

    def _kind(self, slot: str) -> str:
        return self.domain.slots[slot].kind if slot in self.domain.slots else TEXT

    def _is_yes(self, heard: Heard, tool: str) -> bool:
        is_yes = english.is_yes(heard.text) or phrase(heard.text) in self.domain.tools[tool].yeses
        has_doubts = heard.contested or any(each.is_ruled_out for each in heard.findings)
        return is_yes and not has_doubts

    def _is_ruled_out(self, parameter: Parameter, value: str) -> bool:
        slot = self.domain.slot_numbers[parameter.slot]
        return bool(self.ruled_out) and self.values.key(slot, value) in self.ruled_out

    def _is_of_unnamed_item(self, parameter: Parameter) -> bool:
        is_items = any(source.startswith(f"{ITEM}.") for source in parameter.sources)
        is_named = self.items.get(self.focus, 0) & NAMED_BY_SYSTEM
        return is_items and not parameter.is_users and not is_named

    def _wish(self, wish: Wish) -> None:
        earlier, slot = self.wishes.get(wish.slot), self.domain.user_slots.get(wish.slot)
        keys = wish.keys
        if earlier and keys and slot and slot.accumulates:
            keys = tuple(dict.fromkeys(earlier.keys + keys))
        if not earlier or earlier.keys != keys:
            self.changed |= {wish.slot}
        self.wishes = {**self.wishes, wish.slot: Wish(wish.slot, keys, wish.said, self.time)}
        if self.ruled_out:
            self.ruled_out -= {*keys}
        if (
            wish.slot == NAME
            and self.domain.tools
            and self.values.cells(self.focus)[NAME] not in keys
        ):
            self._name(0, 0)  # the user has moved on to an item that we may not know

    def _believe(self, tool: Tool, arguments: Arguments) -> None:
        """A logged call knows better than we had understood."""
        for each in tool.parameters:
            values = arguments.get(each.name, ())
            if each.is_users and not same(values, self.argument(each)):
                slot = self.domain.slot_numbers[each.slot]
                self.wishes = {n: wish for n, wish in self.wishes.items() if n != slot}
                if values:
                    self._wish(Wish(slot, tuple(self.values.key(slot, value) for value in values)))

    def _show(self, action: Action) -> None:
        shown, keys, slots = dict(self.shown), iter(action.keys), self.domain.gazetteer.slots
        for slot, key in action.shown:
            if key and not same(self.slot_value(slots[slot]), [self.values.spell(key)]):
                self._wish(Wish(slot, (key,)))
            shown[slots[slot]] = self.slot_value(slots[slot])
        for source, name, _, place in action.template.placeholders:
            if source == ARGUMENT:
                shown[name] = self.slot_value(name)
            elif source == RESULT:
                shown[name] = self.field(name)
            elif source == STATED:
                shown[name] = (self.values.spell(next(keys)),)
            elif source == ITEM and not place:
                cell = self.values.row(action.item)[self.domain.slot_numbers[name]]
                shown[name] = shown[f"{ITEM}.{name}"] = (cell,)
        self.shown = shown

    def _narrow(self, keys: set[int], limits: Sequence[Criterion]) -> None:
        self.ruled_out |= keys
        self.limits = tuple({each[:2]: each for each in (*self.limits, *limits)}.values())
        for slot, wish in self.wishes.items():
            if not keys.isdisjoint(wish.keys):
                kept = wish._replace(keys=tuple(key for key in wish.keys if key not in keys))
                others = {n: each for n, each in self.wishes.items() if n != slot}
                self.wishes = {**others, slot: kept} if kept.keys else others
                self.changed |= {slot}
        self.items = {item: flags for item, flags in self.items.items() if self._suits(item)}
        self.focus *= self.focus in self.items
        if self.results:
            self.results = sum(bool(flags & RETURNED) for flags in self.items.values())

    def _suits(self, item: int) -> bool:
        return self.ruled_out.isdisjoint(self.values.cells(item)) and all(
            limit.admits(self.values.row(item)) for limit in self.limits
        )

    def _matches(self) -> Sequence[int]:
        gazetteer, filters = self.domain.gazetteer, self.domain.searching.filters
        wished = [
            (self.wishes[s].keys, s == c and how == EQUALS)
            for s, c, how in filters
            if s in self.wishes
        ]
        if all(len(keys) == 1 and is_own_column for keys, is_own_column in wished):
            return gazetteer.matching(tuple(keys[0] for keys, _ in wished))  # which is cached
        return search(gazetteer, self.criteria())

    def _search_unasked(self) -> None:
        self._know(self._matches()[:MAX_IMPLIED_RESULTS])

    def _receive(self, results: Iterable[str | Fields]) -> None:
        """Names that the knowledge base lacks are passed over: those items aren't on offer."""
        self._know([item for item in map(self.values.item, results) if item])

    def _know(self, results: Sequence[int]) -> None:
        """A search's results replace the last one's. Items that were named may stay known."""
        if self.ruled_out or self.limits:
            results = list(filter(self._suits, results))
        named = {item: flags & ~(RETURNED | OFFERED) for item, flags in self.items.items()}
        items = {item: named.pop(item, 0) | RETURNED for item in results}
        if self.domain.searching.recalls_items:
            items |= {item: flags for item, flags in named.items() if flags}
        self.items, self.results, self.changed, self.listed = items, len(results), frozenset(), ()
        if self.focus not in items or (self.domain.tools and not items[self.focus] & RETURNED):
            self._name(0, 0)

    def _name(self, item: int, flags: int) -> None:
        """Puts an item in focus, or with 0, none."""
        items = dict(self.items)
        if self.focus in items:
            items[self.focus] &= ~IN_FOCUS
        if item:
            items[item] = items.get(item, 0) | flags | IN_FOCUS
        if item != self.focus or flags & NAMED_BY_USER:
            self.focused_at = self.time
        self.items, self.focus = items, item


def as_values(value: object) -> Values:
    return tuple(filter(None, map(cell_text, value if isinstance(value, list) else [value])))


def same(values: Sequence[str], others: Sequence[str]) -> bool:
    return values == others or sorted(map(normal, values)) == sorted(map(normal, others))


def same_arguments(one: Arguments, other: Arguments) -> bool:
    return one.keys() == other.keys() and all(same(one[name], other[name]) for name in one)


def _contradicts(told: Values, asked: Values) -> bool:
    """Another spelling of a name doesn't, as "Nora's Bistro" for "Nora's"."""
    if len(told) != 1 or len(asked) != 1:
        return bool(told) and not same(told, asked)
    is_worded = not as_quantity(told[0]) and not as_quantity(asked[0])
    return not same(told, asked) and not (
        is_worded and f" {phrase(asked[0])} " in f" {phrase(told[0])} "
    )


def _outcome(tool: Tool, call: Call) -> str:
    assert call.result
    items, fields, error = call.result
    if error:
        return signatures.FAILED
    if tool.returns_items and not items:
        return signatures.EMPTY
    told = items[0] if items and not isinstance(items[0], str) else fields
    differs = tool.commits and any(
        name in told and _contradicts(as_values(told[name]), as_values(value))
        for name, value in call.arguments.items()
    )
    return signatures.DIFFERS if differs else signatures.SUCCEEDED
