"""One sheet of a workbook as a grid."""

import io
import re
from dataclasses import replace
from datetime import date, time, timedelta

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from losswright.errors import InputError
from losswright.phrases import listed, quoted
from losswright.reading.frames import matching_names, suggestion
from losswright.reading.grid import Grid
from losswright.reading.limits import check_size


def read_sheet(file: str, raw: bytes, sheet: str | int | None) -> Grid:
    """The named sheet, or else the visible one with the most cells."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        if sheet is None:
            visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            names = visible or book.sheet_names
        else:
            names = [_find_sheet(book.sheet_names, str(sheet))]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        chosen = max(sheets, key=lambda each: each.height * each.width)
    except CalamineError as error:
        raise InputError(
            f"{file} is not a workbook that can be opened ({error}). Save it as XLSX, or unzip it."
        ) from None
    last_row, last_column = chosen.end or (0, 0)
    check_size(file, last_row, last_column + 1)
    description = f"sheet {quoted(chosen.name)}"
    if sheet is None and len(book.sheet_names) > 1:
        description += f", the largest of {listed(book.sheet_names)} (--sheet picks another)"
    rows = ([_as_text(cell) for cell in row] for row in chosen.to_python(skip_empty_area=False))
    return replace(Grid.from_rows(file, rows), description=description)


def _find_sheet(names: list[str], sheet: str) -> str:
    if matches := matching_names(names, sheet):
        return matches[0]
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(f"--sheet {quoted(sheet)} is not a sheet. {suggestion(names, sheet)}")


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A stored number is never ambiguous: a fourth decimal keeps 1.234 from passing for thousands.
        return text + "0" if text[-4:-3] == "." and re.fullmatch(r"-?[1-9]\d{0,2}\.\d+", text) else text
    if isinstance(cell, date | time):
        return cell.isoformat()
    return str(cell.total_seconds() if isinstance(cell, timedelta) else cell)
