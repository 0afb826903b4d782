"""Runs a builder's functions, and takes from them only what a reply can rely on."""

import asyncio
import inspect
import json
import runpy
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from parlai_pmem.dialogs.events import Call, Fields, Result
from parlai_pmem.dialogs.readers.records import parse_result
from parlai_pmem.errors import InputError, did_you_mean
from parlai_pmem.tools.outcomes import reports_failure
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.tools.threads import within
from parlai_pmem.values.columns import read_numbers
from parlai_pmem.values.dialog_values import cell_text

Functions = Mapping[str, Callable[..., Any]]

TIMEOUT = 10.0  # seconds
MAX_RESULTS = 1000
KEY = "idempotency_key"  # the parameter by which a function asks for its call's key


class ToolError(Exception):
    """A tool raised, hung or returned something unusable, so nobody knows what it has done."""


def load_functions(path: str | Path) -> Functions:
    """Runs a Python file, as `python FILE` would but for its `__main__` part."""
    if not (path := Path(path).expanduser()).is_file():
        raise InputError(f"{path}: no such file; it should define a function for each tool")
    sys.path.insert(0, str(path.resolve().parent))
    try:
        defined = runpy.run_path(str(path), run_name=path.stem)
    except Exception as error:
        raise InputError(f"{path}: can't be run: {type(error).__name__}: {error}") from error
    return {name: value for name, value in defined.items() if callable(value)}


def check_functions(tools: Iterable[Tool], functions: Functions) -> None:
    """Each tool has a function that takes its arguments, with or without the optional ones."""
    for tool in tools:
        if tool.name not in functions:
            raise InputError(
                f"the tool {tool.name!r} has no function: give it in tools= or in --tools FILE.py"
                + did_you_mean(tool.name, functions, likeness=0.8)
            )
        if not callable(function := functions[tool.name]):
            raise InputError(f"the tool {tool.name!r} needs a function, not {function!r:.40}")
        for given in (tool.parameters, [each for each in tool.parameters if each.is_required]):
            names = nested(dict.fromkeys(each.name for each in given))
            try:
                inspect.signature(function).bind(**_with_key(function, names, ""))
            except TypeError as error:
                called = f"{tool.name}({', '.join(names)})"
                raise InputError(f"the function can't be called as {called}: {error}") from None


def run(
    tool: Tool, function: Callable[..., Any], call: Call, key: str, timeout: float | None
) -> Result:
    arguments = _with_key(function, nested(call.arguments), key)
    try:
        returned = within(timeout, lambda: completed(function(**arguments)))
        result = parse_result(json.loads(json.dumps(returned, default=_as_json, allow_nan=False)))
    except Exception as error:
        raise ToolError(f"{type(error).__name__}: {error}") from error
    if reports_failure(result, tool.name, commits=tool.commits):
        return result
    if tool.returns_items and returned is None:
        raise ToolError("it returned None, where the logs have a list")
    if tool.returns_items and not result.items and not set(tool.fields).isdisjoint(result.fields):
        result = Result((result.fields,))  # one object, where the logs have a list of them
    elif not tool.returns_items and len(result.items) == 1 and not result.names:
        result = Result(fields=dict(result.items[0]))  # type: ignore[arg-type]
    if fault := next(_faults(tool, result), ""):
        raise ToolError(fault)
    return result


def _with_key(function: Callable[..., Any], arguments: Fields, key: str) -> Fields:
    return {**arguments, KEY: key} if KEY in inspect.signature(function).parameters else arguments


def completed(returned: Any) -> Any:
    """A coroutine or a generator has yet to do its work."""
    returned = asyncio.run(returned) if inspect.iscoroutine(returned) else returned
    return list(islice(returned, MAX_RESULTS + 1)) if isinstance(returned, Iterator) else returned


def _as_json(value: Any) -> Any:
    """A database's row, an object with attributes, or else a date, a decimal and the like."""
    if hasattr(value, "keys"):
        return dict(value)
    return vars(value) if hasattr(value, "__dict__") else str(value)


def _faults(tool: Tool, result: Result) -> Iterator[str]:
    if len(result.items) > MAX_RESULTS:
        yield f"it returned more than {MAX_RESULTS:,} items"
    if tool.returns_items and not result.items and result.fields.keys() - tool.envelope:
        yield f"it returned {', '.join(result.fields)}, where the logs have a list of items"
    for record in result.items if tool.returns_items else [result.fields]:
        if isinstance(record, str):
            continue
        cells = {name: text for name, value in record.items() if (text := cell_text(value))}
        if tool.fields and cells.keys().isdisjoint(tool.fields):
            yield f"it returned none of the fields {', '.join(tool.fields)}"
        for name in cells.keys() & tool.numbers:
            if read_numbers([cells[name]]) == [None]:
                yield f"its {name} is no number"


def nested(arguments: Fields) -> dict[str, Any]:
    """`{"address.city": …}` as the logs had it."""
    whole: dict[str, Any] = {}
    for name, value in arguments.items():
        *path, last = name.split(".")
        inner = whole
        for step in path:
            inner = inner.setdefault(step, {})
        inner[last] = value
    return whole
