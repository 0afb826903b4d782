"""The cells of an Excel or OpenDocument workbook, as text."""

import logging
from datetime import datetime, time
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from parlai_pmem.errors import InputError

log = logging.getLogger(__name__)

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_sheet(path: Path) -> list[list[str]]:
    """The visible one that is named kb, or else the largest."""
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            visible = (s for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible)
            sheets = [workbook.get_sheet_by_name(each.name) for each in visible]
    except (CalamineError, OSError) as error:
        raise InputError(f"{path}: can't be read as a workbook: {error}") from None
    if not (sheets := [each for each in sheets if each.height]):
        return []
    sheets.sort(key=lambda each: (each.name.lower() != "kb", -each.height * each.width))
    if others := ", ".join(repr(each.name) for each in sheets[1:]):
        log.warning(
            f"{path}: only the sheet {sheets[0].name!r} is read, and not {others}; "
            "name one kb to choose it"
        )
    return [list(map(_text, row)) for row in sheets[0].to_python(skip_empty_area=False)]


def _text(cell: object) -> str:
    match cell:
        case float():
            return f"{cell:.15g}"  # a spreadsheet's own precision
        case datetime() | time():
            return str(cell).removesuffix(":00")
    return str(cell)
