"""What a query tells the policy of the dialog's state, as named marks."""

from collections.abc import Iterator, Sequence

from parlai_pmem.replies.templates import ITEM
from parlai_pmem.text.moves import REFUSALS
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.tracking import consent
from parlai_pmem.tracking.state import DialogState


def of_move(move: str) -> Iterator[str]:
    """Logs that show one kind of refusal teach the other too."""
    yield f"move {move}"
    if move in REFUSALS:
        yield "move refusal"


def of_items(state: DialogState) -> Iterator[str]:
    if state.focus:
        yield "focus"
        columns, row = state.domain.kb.columns, state.values.row(state.focus)
        yield from (
            f"focus lacks {name}" for name, cell in zip(columns, row, strict=True) if not cell
        )
        # So that "It is furnished" can be told from "It isn't", though neither names the item.
        yield from (
            f"{name} is {state.fact(name)}"
            for name in state.domain.facts
            if name.startswith(f"{ITEM}.")
        )
    if state.results is not None:
        left = state.left
        yield from (f"results {min(state.results, 2)}", f"left {min(left, 2)}")
        yield from (
            f"left over {count}" for count in range(2, min(left, state.domain.longest_list))
        )
    if state.listed:
        yield "listed"


def of_beliefs(state: DialogState, slots: Sequence[str]) -> Iterator[str]:
    for slot in sorted(state.beliefs):
        yield f"{'wants' if state.beliefs[slot].keys else 'takes any'} {slots[slot]}"
    yield from (f"changed {slots[slot]}" for slot in sorted(state.changed))
    if not state.can_match():
        yield "no match"


def of_tools(state: DialogState) -> Iterator[str]:
    for tool in state.domain.tools.values():
        yield from (f"{tool.name} {mark}" for mark in _of_tool(state, tool))


def _of_tool(state: DialogState, tool: Tool) -> Iterator[str]:
    missing = state.missing(tool)
    yield from (f"lacks {each.name}" for each in missing) if missing else ["is ready"]
    if tool.commits and not missing:
        unshown = consent.unshown(tool, state)
        yield from (f"hides {each.name}" for each in unshown) if unshown else ["is shown"]
    if tool.name in state.agreed:
        yield "is agreed" if consent.has_agreed(tool, state) else "has changed"
    if call := state.calls.get(tool.name):
        yield from (call.outcome, "is current" if state.is_current(tool) else "is outdated")
        if state.last_call == tool.name:
            yield f"just {call.outcome}"
            names = (name for name in state.domain.facts if name.startswith(f"{tool.name}."))
            yield from (f"{name} is {state.fact(name)}" for name in names)
