"""A knowledge base from a CSV file, as spreadsheets save it."""

import csv
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from parlai_pmem.dialogs.files import read_lines
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.errors import InputError, OnError, stop

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs"}


def read_kb(
    path: Path, on_error: OnError = stop, *, name_column: str = "", names: Collection[str] = ()
) -> KnowledgeBase:
    """Items are named by `name_column`, or the column with the most of `names`, or the first."""
    table = _read_table(path)
    for line, fault in table.faults.items():
        on_error(InputError(f"{path}:{line}: {fault}"))
    header = _read_header(table, path)
    first = _find_name_column(table, header, name_column, names)
    # Sorted, so that the order of the file's columns changes nothing.
    order = sorted(header, key=lambda at: (at != first, name_key(header[at])))
    lines_by_name: dict[str, int] = {}
    rows = []
    for line, cells in table.rows.items():
        name = cells[first]
        if not name:
            on_error(InputError(f"{path}:{line}: {header[first]!r} is empty; give the item a name"))
        elif (earlier := lines_by_name.setdefault(name_key(name), line)) != line:
            on_error(
                InputError(
                    f"{path}:{line}: {name!r} also names the item on line {earlier}; "
                    "rename or remove one of them"
                )
            )
        else:
            rows.append([cells[at] for at in order])
    return KnowledgeBase([header[at] for at in order], rows, str(path))


@dataclass
class _Table:
    """The file as one separator reads it. Rows and faults are keyed by their line."""

    separator: str
    header_line: int
    header: list[str]
    rows: dict[int, list[str]]
    faults: dict[int, str]


def _read_table(path: Path) -> _Table:
    lines = [line + "\n" for _, line in read_lines(path)]
    if lines and lines[0][:4] == "sep=" and len(lines[0]) == 6:  # Excel's hint isn't a row
        lines[0] = "\n"
    tables = [table for separator in SEPARATORS if (table := _split(lines, separator))]
    if not tables:
        raise InputError(f"{path}: is empty; it needs a header, then one item a row")
    tables = [table for table in tables if len(table.header) > 1] or tables[:1]
    # Commas can seem to split "Tea;4,5", but only by passing over the true header as a title.
    tables = [
        table
        for table in tables
        if not any(
            min(other.rows, default=inf) <= table.header_line
            and len(other.header) >= len(table.header)
            for other in tables
        )
    ]
    consistent = [table for table in tables if not table.faults]
    if len(consistent) > 1:
        both = " and ".join(SEPARATORS[table.separator] for table in consistent)
        raise InputError(f"{path}: {both} each give a table; put the cells in double quotes")
    return max(consistent or tables, key=lambda table: len(table.rows) * len(table.header))


def _split(lines: Sequence[str], separator: str) -> _Table | None:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")
    rows: dict[int, list[str]] = {}
    faults = {}
    line = 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith("\n") and reader.line_num == len(lines):
                faults[line] = "a double quote is opened and never closed"
            elif any(cells := [cell.strip() for cell in cells]):
                rows[line] = cells
            line = reader.line_num + 1
    except csv.Error as error:
        faults[line] = f"{error}; is a double quote left open?"
    if not rows:
        return None

    header_line = _find_header(rows, lines)
    header = rows[header_line]
    width = max(_used(cells) for line, cells in rows.items() if line >= header_line)
    del header[width:]  # the empty columns that a spreadsheet leaves
    body = {}
    for line, cells in rows.items():
        if line <= header_line:
            continue
        if len(cells) < len(header) or any(cells[len(header) :]):
            faults[line] = (
                f"has {len(cells)} cells, but the header on line {header_line} has {len(header)}; "
                f"give each column a cell, and quote those that hold {SEPARATORS[separator]}"
            )
        else:
            body[line] = cells
    return _Table(separator, header_line, header, body, dict(sorted(faults.items())))


def _find_header(rows: dict[int, list[str]], lines: Sequence[str]) -> int:
    """The header's line. A title or a date above it has fewer cells, or leaves half empty."""
    lengths = Counter(map(len, rows.values()))
    usual = max(lengths, key=lambda length: (lengths[length], length))
    if usual == 1:
        return next(line for line, cells in rows.items() if len(cells) == 1)
    typical = [cells for cells in rows.values() if len(cells) == usual]
    width, fullest = max(map(_used, typical)), max(map(_filled, typical))
    numbers = list(rows)
    at = next(
        at
        for at, cells in enumerate(rows.values())
        if len(cells) >= width and _filled(cells) * 2 > fullest
    )
    above, found = rows[numbers[at - 1]] if at else [], rows[numbers[at]]
    if at + 2 < len(rows) and _has_number(found) and not _has_number(rows[numbers[at + 1]]):
        return numbers[at + 1]  # what we found was a title, such as "Hotels,2027"
    # Or it is the first item, under a header that doesn't fit: the rows will be faulted for that.
    looks_like_header = _filled(above) * 2 > width and ", " not in lines[numbers[at - 1] - 1]
    if any(above[1:]) and (_has_number(found) or looks_like_header):
        return numbers[at - 1]
    return numbers[at]


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def _used(cells: Sequence[str]) -> int:
    return max((at for at, cell in enumerate(cells, 1) if cell), default=0)


def _has_number(cells: Sequence[str]) -> bool:
    return any(cell.replace(".", "").replace(",", "").isdigit() for cell in cells)


def _read_header(table: _Table, path: Path) -> dict[int, str]:
    """The headings by position, without the empty columns that spreadsheets leave."""
    place = f"{path}:{table.header_line}"
    header: dict[int, str] = {}
    for at, heading in enumerate(table.header):
        if name_key(heading) in map(name_key, header.values()):
            raise InputError(f"{place}: two columns are headed {heading!r}; rename one")
        if heading:
            header[at] = heading
        elif any(cells[at] for cells in table.rows.values()):
            raise InputError(f"{place}: column {at + 1} has values but no heading; give it one")
    return header


def _find_name_column(
    table: _Table, header: dict[int, str], name_column: str, names: Collection[str]
) -> int:
    keys = set(map(name_key, names))

    def evidence(at: int) -> tuple[bool, int]:
        held = keys and keys.intersection(name_key(cells[at]) for cells in table.rows.values())
        return name_key(header[at]) == name_key(name_column), len(held)

    return max(header, key=evidence)
