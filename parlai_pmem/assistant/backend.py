"""Answers a conversation's look-ups and calls: from the knowledge base, or by a builder's code."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from parlai_pmem.assistant.model import AssistantModel
from parlai_pmem.demo.tools import SHIPPED_TOOLS
from parlai_pmem.dialogs.events import Call, Fields, Result
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.errors import InputError
from parlai_pmem.replies.templates import Action
from parlai_pmem.tools import running
from parlai_pmem.tools.running import MAX_RESULTS, TIMEOUT, Functions, ToolError
from parlai_pmem.tools.search import search
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.tracking.look_ups import look_up_arguments
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.values.dialog_values import cell_text
from parlai_pmem.values.gazetteer import NAME

# From each argument's slot to its value; to the items, as rows or as the names of stored ones.
LookUp = Callable[[dict[str, str]], Iterable[Mapping[str, Any] | str]]
Given = Sequence[tuple[int, str]]  # each (slot, value) of a search

log = logging.getLogger(__name__)

UNUSABLE = Result(error="no usable result")  # so nobody knows what the call has done


class Backend:
    def __init__(
        self,
        model: AssistantModel,
        tools: Functions | None = None,
        look_up: LookUp | None = None,
        timeout: float | None = TIMEOUT,
    ) -> None:
        domain = model.domain
        if look_up and (not domain.grounded or domain.searching.is_implied):
            cause = "its dialogs have no look-ups" if domain.grounded else "it has no grounding"
            raise InputError(f"look_up: this model can't take one, as {cause}")
        if not isinstance(tools := tools or {}, Mapping):
            raise InputError(f"tools: must map each tool's name to its function, not {tools!r:.60}")
        self.model, self.look_up, self.timeout = model, look_up, timeout
        self.functions = {**SHIPPED_TOOLS.get(domain.shipped_tools, {}), **tools}
        self.may_wait = bool(tools or look_up)  # for a database, say
        self._is_checked = False

    def check(self) -> None:
        if not self._is_checked:
            tools = self.model.domain.tools.values()
            running.check_functions(filter(self.needs_function, tools), self.functions)
        self._is_checked = True

    def needs_function(self, tool: Tool) -> bool:
        return tool.name in self.functions or not (
            tool.searches_kb or (tool.is_search and self.look_up)
        )

    def fetch(self, action: Action, state: DialogState) -> Result:
        """For an `api_call`, or a reply such as "Let me check"."""
        return self._search(look_up_arguments(action, state), state)

    def run(self, call: Call, state: DialogState, key: str) -> Result:
        tool = state.domain.tools[call.name]
        if not self.needs_function(tool):
            arguments, slots = state.read_arguments(tool, call.arguments), state.domain.slot_numbers
            given = [(slots[p.slot], v) for p in tool.parameters for v in arguments.get(p.name, ())]
            return self._search(given, state)
        try:
            result = running.run(tool, self.functions[tool.name], call, key, self.timeout)
            return result._replace(items=tuple(map(self._checked, result.items)))
        except (ToolError, InputError) as error:
            log.error(f"The tool {tool.name} failed: {error}")
            return UNUSABLE

    def _search(self, given: Given, state: DialogState) -> Result:
        if self.look_up:
            try:
                return Result(self._ask(self.look_up, given, state.domain.gazetteer.slots))
            except InputError as error:
                raise InputError(f"look_up: {error}") from None
        by_slot = {slot: tuple(value for n, value in given if n == slot) for slot, _ in given}
        gazetteer = state.domain.gazetteer
        return Result(gazetteer.names(search(gazetteer, state.criteria(by_slot))))

    def _ask(self, look_up: LookUp, given: Given, slots: Sequence[str]) -> tuple[str | Fields, ...]:
        arguments, seen = {}, Counter[int]()
        for slot, value in given:
            seen[slot] += 1
            arguments[slots[slot] + f" {seen[slot]}" * (seen[slot] > 1)] = value
        found = look_up(arguments)
        if isinstance(found, str | Mapping) or not isinstance(found, Iterable):
            raise InputError(f"must return a list of items, not {found!r:.60}")
        items = []
        for item in found:
            items.append(self._checked(self._whole(item)))
            if len(items) > MAX_RESULTS:
                raise InputError(f"returned more than {MAX_RESULTS:,} items")
        return tuple(items)

    def _whole(self, item: Any) -> str | Fields:
        if isinstance(item, str):
            return item
        if not isinstance(item, Mapping):
            raise InputError(f"an item is a dict of its columns or a name, not {item!r:.60}")
        cells = {name_key(str(key)): cell_text(value) for key, value in item.items()}
        columns = self.model.domain.kb.columns
        if missing := [column for column in columns if name_key(column) not in cells]:
            raise InputError(f"an item lacks {', '.join(map(repr, missing))}")
        if not cells[name_key(columns[NAME])]:
            raise InputError(f"an item has an empty {columns[NAME]!r}")
        return {column: cells[name_key(column)] for column in columns}

    def _checked(self, item: str | Fields) -> str | Fields:
        kb = self.model.domain.kb
        if isinstance(item, str):
            if kb.find(item) is None:
                raise InputError(f"the model has no item {item!r:.60}; return its whole row")
            return item
        names = {name_key(name): name for name in item}
        fields = [names.get(name_key(column), "") for column in kb.columns]
        row = [cell_text(item.get(name)) for name in fields]
        (linked,) = self.model.item_checker.rows([row])
        changed = zip(fields, row, linked, strict=True)
        return {**item, **{name: new for name, old, new in changed if new != old}}
