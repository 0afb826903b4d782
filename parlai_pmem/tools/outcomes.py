"""What came of a call, as its result tells."""

from datetime import date
from typing import Final

from parlai_pmem.dialogs.events import Call, Result
from parlai_pmem.text import english
from parlai_pmem.text.tokens import name_words, phrase
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.values.dates import Calendar
from parlai_pmem.values.dialog_values import Values, as_values, cell_text, same
from parlai_pmem.values.quantities import ANY_DAY, DATE, as_quantity, find_quantities, normal

SUCCEEDED: Final = "succeeded"
EMPTY: Final = "empty"  # a tool that returns items returned none
DIFFERS: Final = "differs"  # a committing tool's result contradicts an argument
FAILED: Final = "failed"
OUTCOMES = (SUCCEEDED, EMPTY, DIFFERS, FAILED)


def outcome_of(tool: Tool, call: Call) -> str:
    """A log that leaves a result out has a call that succeeded."""
    if not call.result:
        return SUCCEEDED
    if reports_failure(call.result, tool.name, commits=tool.commits):
        return FAILED
    items, fields, _ = call.result
    if tool.returns_items and not items:
        return EMPTY
    told = items[0] if items and not isinstance(items[0], str) else fields
    differs = tool.commits and any(
        name in told and _contradicts(as_values(told[name]), as_values(value))
        for name, value in call.arguments.items()
    )
    return DIFFERS if differs else SUCCEEDED


def reports_failure(result: Result, tool: str, *, commits: bool) -> bool:
    """The status of a tool that only reads is that of what it read, as of a declined payment."""
    for name, value in result.fields.items():
        kind, text = name_words(name)[-1], cell_text(value)
        is_status = commits and kind in ("status", "result", "state")
        is_done = commits and kind.endswith("ed") and kind.startswith(name_words(tool)[0])
        if normal(text) == "false" and (is_status or is_done or kind in ("ok", "success")):
            return True
        if is_status and not english.FAILURE.isdisjoint(name_words(text)):
            return True
        if name == "errors" and value:
            return True
    return bool(result.error)


def _contradicts(told: Values, asked: Values) -> bool:
    """An echo in more words doesn't: "Nora's Bistro" for "Nora's", or "2 adults" for 2."""
    if not told or same(told, asked):
        return False
    if len(told) != 1 or len(asked) != 1:
        return True
    if not (quantity := as_quantity(asked[0])):
        return f" {phrase(asked[0])} " not in f" {phrase(told[0])} "
    day = date.fromisoformat(quantity.value) if quantity.kind == DATE else ANY_DAY
    echoed = find_quantities(told[0], day, Calendar(weekday_may_be_today=True))
    return {each.value for each in echoed if each.kind == quantity.kind} != {quantity.value}
