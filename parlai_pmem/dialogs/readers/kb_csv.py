"""A knowledge base from a table, as spreadsheets save it."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from math import inf
from operator import itemgetter
from pathlib import Path

from parlai_pmem.bulk import without_collections
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.dialogs.readers.lines import format_of, read_lines
from parlai_pmem.dialogs.readers.totals import is_total
from parlai_pmem.dialogs.readers.workbook import WORKBOOKS, read_sheet
from parlai_pmem.errors import InputError, OnError, stop

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs"}
_SAMPLE = 1000  # lines that rule separators out, so that a large file is split only once


@without_collections()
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
                    f"{path}:{line}: {name!r:.80} also names the item on line {earlier}; "
                    "rename or remove one of them"
                )
            )
        else:
            cells[:] = [cells[at] for at in order]  # in place, as a copy would be large
            rows.append(cells)
    if rows and is_total(rows[-1], rows[:-1]) and name_key(rows[-1][0]) not in map(name_key, names):
        name = rows.pop()[0]
        on_error(
            InputError(
                f"{path}:{lines_by_name[name_key(name)]}: {name!r:.80} adds up the rows above; "
                "delete it, or if it is an item, move it up"
            )
        )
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
    if format_of(path) in WORKBOOKS:
        lines = list(map(_with_tabs, read_sheet(path)))
    else:
        lines = [line + "\n" for _, line in read_lines(path)]
    if lines and lines[0][:4] == "sep=" and len(lines[0]) == 6:  # Excel's hint isn't a row
        lines[0] = "\n"
    sample = list(islice(filter(str.strip, lines), _SAMPLE))
    possible = "\t" if format_of(path) in (".tsv", *WORKBOOKS) else SEPARATORS
    separators = [table.separator for table in _plausible_tables(sample, possible)]
    tables = _plausible_tables(lines, separators or possible)
    if not tables:
        raise InputError(f"{path}: is empty; it needs a header, then one item a row")
    consistent = [table for table in tables if not table.faults]
    if len(consistent) > 1:
        both = " and ".join(SEPARATORS[table.separator] for table in consistent)
        raise InputError(f"{path}: {both} each give a table; put the cells in double quotes")
    return max(consistent or tables, key=lambda table: len(table.rows) * len(table.header))


def _with_tabs(cells: Sequence[str]) -> str:
    csv.writer(line := io.StringIO(), delimiter="\t").writerow(cells)
    return line.getvalue()


def _plausible_tables(lines: Sequence[str], separators: Iterable[str]) -> list[_Table]:
    tables = [table for separator in separators if (table := _split(lines, separator))]
    tables = [table for table in tables if len(table.header) > 1] or tables[:1]
    # Commas can seem to split "Tea;4,5", but only by passing over the true header as a title.
    return [
        table
        for table in tables
        if not any(
            min(other.rows, default=inf) <= table.header_line
            and len(other.header) >= len(table.header)
            for other in tables
        )
    ]


def _split(lines: Sequence[str], separator: str) -> _Table | None:
    padded = chain(lines, ["\n"])  # only a quote that is left open reads on into this line
    reader = csv.reader(padded, delimiter=separator, skipinitialspace=separator != "\t")
    rows: dict[int, list[str]] = {}
    faults = {}
    line = 1
    try:
        for cells in reader:
            if cells and reader.line_num > len(lines):
                faults[line] = "a double quote is opened and never closed"
            elif reader.line_num > line and (lost := _holds_row(cells, separator)):
                faults[line] = f"a double quote takes in the next rows, as {lost!r:.40}; double it"
            elif any(cells := [cell.strip() for cell in cells]):
                rows[line] = cells
            line = reader.line_num + 1
    except csv.Error as error:
        faults[line] = f"{error}; is a double quote left open?"
    if not rows:
        return None

    header_line = _find_header(rows, lines)
    for title in list(takewhile(lambda line: line < header_line, rows)):
        del rows[title]
    del rows[header_line][_width(rows.values()) :]  # the empty columns that a spreadsheet leaves
    header = rows.pop(header_line)
    width = len(header)
    for line in [line for line, cells in rows.items() if len(cells) < width or any(cells[width:])]:
        faults[line] = (
            f"has {len(rows.pop(line))} cells, but the header on line {header_line} has {width}; "
            f"give each column a cell, and quote those that hold {SEPARATORS[separator]}"
        )
    return _Table(separator, header_line, header, rows, dict(sorted(faults.items())))


def _holds_row(cells: Sequence[str], separator: str) -> str:
    """A stray quote makes one cell of the rows up to the next one."""
    lines = (line for cell in cells for line in cell.split("\n")[1:])
    least = max(len(cells) - 1, 2 if separator == "," else 1)
    return next((each for each in lines if each.count(separator) >= least and ", " not in each), "")


def _find_header(rows: dict[int, list[str]], lines: Sequence[str]) -> int:
    """The header's line. A title or a date above it has fewer cells, or leaves half empty."""
    lengths = Counter(map(len, rows.values()))
    usual = max(lengths, key=lambda length: (lengths[length], length))
    if usual == 1:
        return next(line for line, cells in rows.items() if len(cells) == 1)
    typical = [cells for cells in rows.values() if len(cells) == usual]
    width, fullest = _width(typical), max(map(_filled, typical))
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


def _width(rows: Iterable[Sequence[str]]) -> int:
    """How many columns there are up to the last that has a value."""
    width = 0
    for cells in rows:
        if len(cells) > width and any(cells[width:]):
            width = max(at for at, cell in enumerate(cells, 1) if cell)
    return width


def _has_number(cells: Sequence[str]) -> bool:
    return any(cell.replace(".", "").replace(",", "").isdigit() for cell in cells)


def _read_header(table: _Table, path: Path) -> dict[int, str]:
    """The headings by position, without the empty columns that spreadsheets leave."""
    place = f"{path}:{table.header_line}"
    header: dict[int, str] = {}
    taken = set()
    for at, heading in enumerate(table.header):
        if name_key(heading) in taken:
            raise InputError(f"{place}: two columns are headed {heading!r}; rename one")
        if heading:
            header[at] = heading
            taken.add(name_key(heading))
        elif any(cells[at] for cells in table.rows.values()):
            raise InputError(f"{place}: column {at + 1} has values but no heading; give it one")
    return header


def _find_name_column(
    table: _Table, header: dict[int, str], name_column: str, names: Collection[str]
) -> int:
    for at, heading in header.items():
        if name_key(heading) == name_key(name_column):
            return at
    keys = set(map(name_key, names))
    held = {}
    for at in header:
        column = map(itemgetter(at), table.rows.values())
        held[at] = len(keys.intersection(map(name_key, column))) if keys else 0
        if held[at] == len(keys):  # no later column can hold more
            break
    return max(held, key=held.__getitem__)
