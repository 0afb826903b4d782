"""What one dialog has established so far: the belief state, its items, and its calls."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple, Self

from parlai_pmem.dialogs.events import LOOK_UP, NOTHING, Call, Fields, Profile, Result
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.replies import inventory
from parlai_pmem.replies.templates import ARGUMENT, ITEM, RESULT, STATED, Action, Template
from parlai_pmem.text import english
from parlai_pmem.text.moves import HESITANT, YES
from parlai_pmem.text.tokens import phrase
from parlai_pmem.text.word_weights import stems, with_pairs
from parlai_pmem.tools.outcomes import SUCCEEDED, outcome_of
from parlai_pmem.tools.search import EQUALS, Criterion, search
from parlai_pmem.tools.signatures import Arguments, Parameter, Tool, same_arguments
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.heard import Belief, Heard
from parlai_pmem.values.dialog_values import NO_SLOT, DialogValues, Values, as_values, same
from parlai_pmem.values.gazetteer import NAME, profile_slot
from parlai_pmem.values.quantities import DATE, TEXT, as_quantity, normal

# What can be true of a known item, as bits.
RETURNED, NAMED_BY_USER, NAMED_BY_SYSTEM, OFFERED, IN_FOCUS = ITEM_FLAGS = (1, 2, 4, 8, 16)

MAX_IMPLIED_RESULTS = 256  # of a search that the logs only imply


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
    is_live = False  # logs take a yes with a question for consent, and the live loop doesn't
    pending = ""  # a tool that the live loop has asked consent for in its own words
    awaited: tuple[str, ...] = ()  # a slot that the live loop has asked for in its own words

    beliefs: Mapping[int, Belief] = NOTHING  # type: ignore[assignment]
    changed: frozenset[int] = frozenset()  # the slots that changed since the last search
    ruled_out: frozenset[int] = frozenset()  # keys
    limits: tuple[Criterion, ...] = ()

    items: Mapping[int, int] = NOTHING  # type: ignore[assignment]  # their flags, results first
    results: int | None = None  # how many items the last search returned
    focus = 0  # the item that was named last
    focused_at = 0
    listed: tuple[int, ...] = ()  # the items of the system's last list
    searched_at = -1
    requested: tuple[str, ...] = ()  # the columns that the user has just asked about
    answered: tuple[str, ...] = ()  # and those of the turn before
    knows_all_items = True  # false when someone else answers the look-ups

    calls: Mapping[str, Completed] = NOTHING
    last_call = ""  # since the user last spoke
    shown: Mapping[str, Values] = NOTHING  # the latest that the system said for each slot or field
    proposed: Mapping[str, Arguments] = NOTHING  # the calls that the last reply asked consent for
    agreed: Mapping[str, Arguments] = NOTHING  # and those that the user then said yes to
    declined = ""  # or the one that got no yes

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
        if self.proposed or self.agreed or self.declined:
            self.agreed = {t: given for t, given in self.proposed.items() if self._is_yes(heard, t)}
            self.declined = "" if self.agreed else next(iter(self.proposed), "")
        self.proposed, self.pending, self.last_call = NOTHING, "", ""
        if self.domain.requests:
            self.requested = self._requested_in(heard)
        for belief in heard.beliefs:
            self._update(belief)
        for item in heard.items:
            self._name(item, NAMED_BY_USER)
        ruled_out = {key for each in heard.findings if each.is_ruled_out for key in each.keys}
        if ruled_out or heard.limits:
            self._narrow(ruled_out, heard.limits)
        searching = self.domain.searching
        is_new = any(slot in self.changed for slot, _, _ in searching.filters)
        if searching.is_implied and (is_new or ruled_out or heard.limits):
            self._search_unasked()

    def say(self, action: Action) -> None:
        domain = self.domain
        self.time += 1
        self.asked, self.awaited = domain.number(action.template), ()
        self.answered, self.requested = self.requested, ()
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
                self._propose(reply.confirms)
            elif action.template.is_question:
                self.proposed = NOTHING  # a yes would now answer this

    def ask_consent(self, tool: Tool) -> None:
        """The live loop has asked for it in its own words, which show each argument."""
        self.shown = {**self.shown, **{each.slot: self.argument(each) for each in tool.parameters}}
        self._propose([tool.name])
        self.pending = tool.name

    def ask_for(self, slot: str) -> None:
        """Likewise, for a value."""
        self.awaited, self.proposed = (slot,), NOTHING

    def look_up(self, result: Result) -> None:
        """An api_call's results have come."""
        self.last_call = LOOK_UP
        if not self.domain.searching.is_implied:
            self._receive(result.items)

    def call(self, call: Call) -> None:
        self.time += 1
        self.proposed, self.declined = NOTHING, ""
        if not (tool := self.domain.tools.get(call.name)):
            return
        self.agreed = {name: given for name, given in self.agreed.items() if name != tool.name}
        arguments, result = self.read_arguments(tool, call.arguments), call.result or Result()
        self._believe(tool, arguments)
        fields = {name: as_values(value) for name, value in result.fields.items()}
        for value in (value for values in fields.values() for value in values):
            self.values.key(NO_SLOT, value)
        outcome = outcome_of(tool, call)
        self.asked, self.awaited = self.domain.number(Template.of_call(tool.name)), ()
        self.calls = {**self.calls, tool.name: Completed(arguments, outcome, fields, self.time)}
        self.last_call = tool.name
        if tool.is_search:
            self._receive(result.items)
            self.results = None if result.error else self.results
        elif result.items and (item := self.values.item(result.items[0])):
            self._name(item, OFFERED)
        if tool.commits and outcome == SUCCEEDED:
            slots = self.domain.user_slots
            self.beliefs = {
                n: w for n, w in self.beliefs.items() if not (n in slots and slots[n].accumulates)
            }

    # What follows from them.

    @property
    def today(self) -> date:
        return (self.now or datetime.now()).date()

    @property
    def left(self) -> int:
        """How many results haven't been offered."""
        return sum(flags & (RETURNED | OFFERED) == RETURNED for flags in self.items.values())

    @property
    def just_called(self) -> str:
        """The tool whose call is the latest event, or ""."""
        call = self.calls.get(self.last_call)
        return self.last_call if call and call.time == self.time else ""

    @property
    def has_just_searched(self) -> bool:
        return 0 < self.searched_at == self.time

    @property
    def asked_slots(self) -> Sequence[str]:
        """Those that the open question is about."""
        reply = self.domain.reply_of(self.asked)
        return self.awaited or (reply.asks if reply else ())

    @property
    def last_search(self) -> Tool | None:
        searches = (tool for name in self.calls if (tool := self.domain.tools[name]).is_search)
        return max(searches, key=lambda tool: self.calls[tool.name].time, default=None)

    def believed(self, slot: int) -> Values:
        belief = self.beliefs.get(slot)
        return tuple(map(self.values.spell, belief.keys)) if belief else ()

    def takes_any(self, slots: Sequence[int]) -> bool:
        """Whether the user has said of each that anything will do."""
        return bool(slots) and all(n in self.beliefs and not self.beliefs[n].keys for n in slots)

    def argument(self, parameter: Parameter) -> Values:
        """The latest value that one of its sources gave, or else the default."""
        given = [found for source in parameter.sources if (found := self.given(source, parameter))]
        if values := max(given, default=(0, ()), key=lambda found: found[0])[1]:
            return values if parameter.takes(values) else ()
        if (default := parameter.default) is None or self._is_ruled_out(parameter, default):
            return ()
        if default[:1] == "+" and self.domain.kind_of(parameter.slot) == DATE:
            return ((self.today + timedelta(int(default))).isoformat(),)
        return (default,)

    def given(self, source: str, parameter: Parameter) -> tuple[int, Values] | None:
        """When one source gave a value, and which."""
        if source == "user":
            belief = self.beliefs.get(slot := self.domain.slot_numbers[parameter.slot])
            return (belief.time, self.believed(slot)) if belief else None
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

    def is_current(self, tool: Tool) -> bool:
        """Whether it has been called with the arguments as they stand."""
        call = self.calls.get(tool.name)
        return bool(call and same_arguments(call.arguments, self.arguments(tool)))

    def slot_value(self, name: str) -> Values:
        parameter = self.domain.parameters.get(name)
        return (
            self.argument(parameter) if parameter else self.believed(self.domain.slot_numbers[name])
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
        if name == inventory.DECLINED:
            return "" if self.declined in self.calls else self.declined  # a denial would be false
        if name == inventory.OUTCOME:
            return self.calls[self.last_call].outcome if self.last_call in self.calls else ""
        if name in (inventory.COUNTED, inventory.LEFT):
            amount = self.results if name == inventory.COUNTED else self.left
            return (
                "" if self.results is None or amount is None else inventory.AMOUNTS[min(amount, 2)]
            )
        if name == inventory.WHICH_ITEM:
            return inventory.FOCUSED if self.focus and item in (0, self.focus) else ""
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
        """What a search asks of an item, by these slots' values or else by the belief state."""
        return [
            Criterion(column, comparison, values)
            for slot, column, comparison in filters or self.domain.searching.filters
            if (values := self.believed(slot) if given is None else given.get(slot))
        ]

    def can_match(self) -> bool:
        filters = self.domain.searching.filters
        if self.knows_all_items and self.domain.lists_items:
            return len(self._matches()) > 0
        return self.results != 0 or any(slot in self.changed for slot, _, _ in filters)

    def read_arguments(self, tool: Tool, arguments: Fields) -> Arguments:
        """A call's, as canonical text."""

        def canonical(value: str, slot: str) -> str:
            is_text = self.domain.kind_of(slot) == TEXT
            quantity = None if is_text else as_quantity(value, self.domain.calendar)
            return quantity.value if quantity else value

        return {
            each.name: tuple(canonical(value, each.slot) for value in values)
            for each in tool.parameters
            if (values := as_values(arguments.get(each.name)))
        }

    def _requested_in(self, heard: Heard) -> tuple[str, ...]:
        """ "And Casa Nova?" asks the same of another item."""
        words = set(with_pairs(stems(english.asking_words(heard.words))))
        asked = tuple(
            column
            for column, cues in self.domain.requests.items()
            if not words.isdisjoint(cues) or self.domain.slot_numbers[column] in heard.asked_about
        )
        is_another = heard.items and self.focus not in heard.items and "?" in heard.text
        return asked or (self.answered if is_another else ())

    def _propose(self, tools: Iterable[str]) -> None:
        """The system has asked whether to call these, with the arguments as they stand."""
        self.proposed = {name: self.arguments(self.domain.tools[name]) for name in tools}

    def _is_yes(self, heard: Heard, tool: str) -> bool:
        may_be_yes = heard.move not in HESITANT or not self.is_live
        is_yes = (heard.move == YES or (may_be_yes and english.is_yes(heard.text))) or (
            phrase(heard.text) in self.domain.tools[tool].yeses
        )
        is_yes = is_yes or english.commands(heard.text, self.domain.tools[tool].verb)
        has_doubts = heard.contested or any(each.is_ruled_out for each in heard.findings)
        return is_yes and not has_doubts

    def _is_ruled_out(self, parameter: Parameter, value: str) -> bool:
        slot = self.domain.slot_numbers[parameter.slot]
        return bool(self.ruled_out) and self.values.key(slot, value) in self.ruled_out

    def _update(self, belief: Belief) -> None:
        earlier, slot = self.beliefs.get(belief.slot), self.domain.user_slots.get(belief.slot)
        keys = belief.keys
        if earlier and keys and slot and slot.accumulates:
            keys = tuple(dict.fromkeys(earlier.keys + keys))
        if not earlier or earlier.keys != keys:
            self.changed |= {belief.slot}
        self.beliefs = {
            **self.beliefs,
            belief.slot: Belief(belief.slot, keys, belief.said, self.time),
        }
        if self.ruled_out:
            self.ruled_out -= {*keys}
        if (
            belief.slot == NAME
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
                self.beliefs = {n: belief for n, belief in self.beliefs.items() if n != slot}
                if values:
                    self._update(
                        Belief(slot, tuple(self.values.key(slot, value) for value in values))
                    )

    def _show(self, action: Action) -> None:
        shown, keys, slots = dict(self.shown), iter(action.keys), self.domain.gazetteer.slots
        for slot, key in action.shown:
            if key and not same(self.slot_value(slots[slot]), [self.values.spell(key)]):
                self._update(Belief(slot, (key,)))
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
        for slot, belief in self.beliefs.items():
            if not keys.isdisjoint(belief.keys):
                kept = belief._replace(keys=tuple(key for key in belief.keys if key not in keys))
                others = {n: each for n, each in self.beliefs.items() if n != slot}
                self.beliefs = {**others, slot: kept} if kept.keys else others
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
        believed = [
            (self.beliefs[s].keys, s == c and how == EQUALS)
            for s, c, how in filters
            if s in self.beliefs
        ]
        if all(len(keys) == 1 and is_own_column for keys, is_own_column in believed):
            return gazetteer.matching(tuple(keys[0] for keys, _ in believed))  # which is cached
        return search(gazetteer, self.criteria())

    def _search_unasked(self) -> None:
        matches = self._matches()
        if self.ruled_out or self.limits:
            matches = list(filter(self._suits, matches))
        self._know(matches[:MAX_IMPLIED_RESULTS])
        self.results = len(matches)

    def _receive(self, results: Iterable[str | Fields]) -> None:
        """Names that the knowledge base lacks are passed over: those items aren't on offer."""
        has_items = self.domain.lists_items or self.domain.result_columns
        self._know([item for item in map(self.values.item, results if has_items else ()) if item])

    def _know(self, results: Sequence[int]) -> None:
        """A search's results replace the last one's. Items that were named may stay known."""
        if self.ruled_out or self.limits:
            results = list(filter(self._suits, results))
        named = {item: flags & ~(RETURNED | OFFERED) for item, flags in self.items.items()}
        items = {item: named.pop(item, 0) | RETURNED for item in results}
        if self.domain.searching.recalls_items:
            items |= {item: flags for item, flags in named.items() if flags}
        self.items, self.results, self.changed, self.listed = items, len(results), frozenset(), ()
        self.searched_at = self.time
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
