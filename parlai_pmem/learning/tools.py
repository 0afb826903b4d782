"""Learns each tool's signature from the logs' calls."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import Any

from parlai_pmem.dialogs.events import Call, Dialog, UserTurn
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.dialogs.people import support
from parlai_pmem.replies.styles import styles_between
from parlai_pmem.replies.templates import ITEM
from parlai_pmem.text import english
from parlai_pmem.text.tokens import has_letters, name_words, phrase
from parlai_pmem.tools.outcomes import reports_failure
from parlai_pmem.tools.signatures import Arguments, Parameter, Tool, same_arguments
from parlai_pmem.tracking.consent import has_agreed
from parlai_pmem.tracking.replay import Moment
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.values.dates import Calendar
from parlai_pmem.values.dialog_values import Values, as_values, same
from parlai_pmem.values.gazetteer import NAME
from parlai_pmem.values.quantities import DATE, NUMBER, TEXT, Kind, as_quantity, normal

NEARLY_ALWAYS, USUALLY = 0.95, 0.8
_LEAST_GAIN, _LEAST_GAIN_OF_DEFAULT = 0.02, 0.08  # as shares of a tool's calls

Asked = tuple[DialogState, Values]  # the state before a call, and one argument as it was logged


def draft_tools(dialogs: Sequence[Dialog], items: KnowledgeBase) -> dict[str, Tool]:
    """All but where the arguments come from. `items` has those of the results too."""
    calls: dict[str, list[tuple[Call, bool]]] = defaultdict(list)
    for dialog in dialogs:
        said = ""
        for turn in dialog.turns:
            if isinstance(turn, UserTurn):
                said = turn.text
            elif isinstance(turn, Call):
                calls[turn.name].append((turn, english.is_yes(said)))
    return {name: _tool(name, calls[name], items) for name in sorted(calls)}


def kind_of(values: Iterable[str], calendar: Calendar = Calendar()) -> Kind:  # noqa: B008
    kinds = Counter(q.kind if (q := as_quantity(value, calendar)) else TEXT for value in values)
    kind, count = kinds.most_common(1)[0] if kinds else (TEXT, 0)
    return kind if count >= USUALLY * kinds.total() else TEXT


def with_styles(tool: Tool, calls: Sequence[Call], calendar: Calendar) -> Tool:
    """Dates, times and numbers that the logs pass as text keep the logs' spelling."""

    def style(parameter: Parameter) -> str:
        logged = [v for call in calls for v in as_values(call.arguments.get(parameter.name))]
        if parameter.type != "str" or kind_of(logged, calendar) == TEXT:
            return ""
        spelt = [(q.value, value) for value in logged if (q := as_quantity(value, calendar))]
        votes = Counter(style for pair in spelt for style in styles_between(*pair))
        return max(votes, key=votes.__getitem__, default="")

    return replace(tool, parameters=[each._replace(style=style(each)) for each in tool.parameters])


def with_sources(
    tool: Tool, moments: Sequence[Moment], user_slots: Iterable[str], least: int
) -> Tool:
    """For each parameter, the sources and the default that would have made the most calls right."""
    calls = _calls(tool, moments)
    passed = support(
        dict.fromkeys(each.dialog for each in moments),
        lambda d: (normal(v) for c in d.calls for a in c.arguments.values() for v in as_values(a)),
    )
    shared = {value for value, people in passed.items() if people >= least}
    parameters = [
        _explain(
            each._replace(sources=["user"] * (each.slot in user_slots)),
            [(state, arguments.get(each.name, ())) for state, arguments in calls],
            shared,
        )
        for each in tool.parameters
    ]
    return replace(tool, parameters=parameters)


def count_right_calls(tool: Tool, moments: Sequence[Moment]) -> int:
    return sum(
        same_arguments(state.arguments(tool), logged) for state, logged in _calls(tool, moments)
    )


def follows_yes(tool: Tool, moments: Sequence[Moment]) -> bool:
    calls = _calls(tool, moments)
    return sum(has_agreed(tool, state) for state, _ in calls) >= USUALLY * len(calls)


def _calls(tool: Tool, moments: Sequence[Moment]) -> list[tuple[DialogState, Arguments]]:
    turns = ((each.state, each.turn) for each in moments)
    return [
        (state, state.read_arguments(tool, t.arguments))
        for state, t in turns
        if isinstance(t, Call) and t.name == tool.name
    ]


def count_right(parameter: Parameter, cases: Iterable[Asked]) -> int:
    return sum(same(state.argument(parameter), logged) for state, logged in cases)


def _explain(parameter: Parameter, cases: Sequence[Asked], shared: Container[str]) -> Parameter:
    right = count_right(parameter, cases)
    while wrong := [
        case for case in cases if case[1] and not same(case[0].argument(parameter), case[1])
    ]:
        sources = Counter(source for case in wrong for source in _sources_of(*case))
        options = [
            (parameter._replace(sources=[*parameter.sources, source]), _LEAST_GAIN)
            for source, _ in sources.most_common(4)
            if source not in parameter.sources
        ]
        unsaid = [case for case in wrong if not case[0].argument(parameter)]
        if default := _default(parameter, unsaid, shared):
            options.append((parameter._replace(default=default), _LEAST_GAIN_OF_DEFAULT))
        scored = [(count_right(option, cases), option, gain) for option, gain in options]
        better = [each for each in scored if each[0] - right >= max(each[2] * len(cases), 1)]
        if not better:
            break
        right, parameter, _ = max(better, key=lambda each: each[0])
    # What users only happen to say, such as a price, mustn't become theirs to set.
    without = parameter._replace(sources=[each for each in parameter.sources if each != "user"])
    return without if without.sources and count_right(without, cases) >= right else parameter


def _sources_of(state: DialogState, logged: Values) -> Iterator[str]:
    item = state.focus or next(iter(state.items), 0)
    cells = zip(state.domain.kb.columns, state.values.row(item), strict=True)
    yield from (f"{ITEM}.{column}" for column, cell in cells if same([cell], logged))
    yield from (f"profile.{name}" for name, value in state.profile.items() if same([value], logged))
    for tool, call in state.calls.items():
        yield from (
            f"{tool}.{name}" for name, values in call.fields.items() if same(values, logged)
        )


def _default(parameter: Parameter, unsaid: Sequence[Asked], shared: Container[str]) -> str | None:
    """The one value that calls mostly have when nobody gave any, unless it is one user's own."""

    def as_default(state: DialogState, value: str) -> str:
        quantity = as_quantity(value)
        is_date = state.now and quantity and quantity.kind == DATE
        return f"{(date.fromisoformat(value) - state.today).days:+}" if is_date else value

    if not parameter.is_required or parameter.default or not unsaid:
        return None
    value, count = Counter(as_default(state, logged[0]) for state, logged in unsaid).most_common(1)[
        0
    ]
    is_days = count > 1 and value not in (logged[0] for _, logged in unsaid)
    return value if (is_days or normal(value) in shared) and count >= 0.7 * len(unsaid) else None


def _tool(name: str, logged: Sequence[tuple[Call, bool]], items: KnowledgeBase) -> Tool:
    calls = [call for call, _ in logged]
    given: dict[str, list[Any]] = defaultdict(list)
    for call in calls:
        for parameter, value in call.arguments.items():
            given[parameter].append(value)
    slots = _slots(given, items)
    parameters = [
        Parameter(
            parameter,
            slots[parameter],
            sources=(),
            is_required=len(values) >= NEARLY_ALWAYS * len(calls),
            type=_type(values),
            is_list=any(isinstance(value, list) for value in values),
        )
        for parameter, values in given.items()
    ]
    words = name_words(name)
    commits = _commits(words, calls, sum(is_yes for _, is_yes in logged) / len(calls))
    results = [
        c.result for c in calls if c.result and not reports_failure(c.result, name, commits=commits)
    ]
    returns_items = any(result.items for result in results) or (
        not results and bool(items.rows) and not english.READING.isdisjoint(words)
    )
    returned = [
        each
        for r in results
        for each in (r.items if returns_items else [r.fields])
        if isinstance(each, Mapping)
    ]
    fields = Counter(
        field for each in returned for field, value in each.items() if value is not None
    )
    return Tool(
        name,
        parameters,
        commits=commits,
        returns_items=returns_items,
        fields=[field for field, count in fields.items() if count == len(returned)],
        envelope=sorted({name for each in results if returns_items for name in each.fields}),
        numbers=[
            f
            for f in fields
            if all(_is_number(each[f]) for each in returned if each.get(f) is not None)
        ],
    )


def _commits(words: Sequence[str], calls: Sequence[Call], share_after_yes: float) -> bool:
    """A tool of unknown kind does. Its lists, its name or its repeats show that it only reads."""
    verbs = [words[0], *(word for before, word in pairwise(words) if before in ("and", "then"))]
    # `order_status` reads, and `update_status` doesn't.
    is_noun_first = (
        len(verbs) == 1 and words[0] in english.ALSO_NOUNS and words[-1] in english.READING
    )
    if not english.CHANGING.isdisjoint(verbs) and not is_noun_first:
        return True
    if words[0] in english.READING and words[-1] not in ("in", "out"):
        return False
    if share_after_yes >= USUALLY or not (is_noun_first or english.CHANGING.isdisjoint(words)):
        return True
    if any(call.result and call.result.items[1:] for call in calls):
        return False
    answers: dict[str, list[str]] = defaultdict(list)
    for call in calls:
        answers[call.text] += [repr(call.result)] * bool(call.result)
    repeated = [set(each) for each in answers.values() if each[1:]]
    is_function = len(set().union(*repeated)) == len(repeated) >= 3  # the same for the same alone
    return not (is_function or words[-1] in english.READING)


def _slots(given: Mapping[str, Sequence[Any]], items: KnowledgeBase) -> dict[str, str]:
    """A parameter is the column of its name, or the only one whose values it takes; or itself."""
    by_name = {name_key(column): column for column in items.columns}
    slots = {name: by_name.get(name_key(name), name) for name in given}
    held: dict[int, set[str]] = {}
    for name in (name for name in given if name_key(name) not in by_name):
        values = [phrase(each) for value in given[name] for each in as_values(value)]
        if kind_of(each for value in given[name] for each in as_values(value)) != TEXT:
            continue
        for at, column in enumerate(items.columns if items.rows else ()):
            cells = held[at] = held.get(at) or {phrase(row[at]) for row in items.rows}
            if (
                sum(
                    has_letters(v) and normal(v) not in ("true", "false") and v in cells
                    for v in values
                )
                >= USUALLY * len(values)
                > 0
            ):
                slots[name] = column
                if at == NAME:
                    break
    shared = [slot for slot, count in Counter(slots.values()).items() if count > 1]
    return {
        name: name if slot in shared and name_key(name) not in by_name else slot
        for name, slot in slots.items()
    }


def _type(values: Sequence[Any]) -> str:
    types = {
        type(each) for value in values for each in (value if isinstance(value, list) else [value])
    }
    if types in ({bool}, {int}):
        return types.pop().__name__
    return "float" if types and types <= {int, float} else "str"


def _is_number(value: Any) -> bool:
    if isinstance(value, str):
        return bool(
            (quantity := as_quantity(value))
            and quantity.kind == NUMBER
            and len(value) < 8
            and value[0].isdigit()
        )
    return type(value) in (int, float)
