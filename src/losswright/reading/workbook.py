"""One sheet of a workbook as a grid."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from datetime import date, time, timedelta
from typing import Any
from xml.etree.ElementTree import ParseError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from losswright.errors import InputError
from losswright.phrases import listed, quoted
from losswright.reading.frames import matching_names, suggestion
from losswright.reading.grid import Grid
from losswright.reading.limits import check_padding, check_size, check_unpacked
from losswright.reading.xlsx import Extent, measure_sheets

_BYTES_A_CELL = 16  # in Python's lists and Arrow's arrays, even if it is empty


def read_sheet(file: str, raw: bytes, sheet: str | int | None) -> Grid:
    """The named sheet, or else the visible one with the most cells."""
    try:
        extents = measure_sheets(file, raw)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        if sheet is None:
            visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            names = visible or book.sheet_names
        else:
            names = [_find_sheet(book.sheet_names, str(sheet))]
        if extents:
            names = [max(names, key=lambda name: extents[name].cells if name in extents else -1)]
        if names[0] in extents:
            _check_extent(file, len(raw), extents[names[0]])
        has_merges = b"opendocument" not in raw[:100]  # calamine cannot list those of an ODS file
        sheets = (book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names)
        chosen = max(sheets, key=lambda each: each.height * each.width)
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, KeyError) as error:
        raise InputError(
            f"{file} is not a workbook that can be opened ({error}). Save it as XLSX, or unzip it."
        ) from None
    last_row, last_column = chosen.end or (0, 0)
    check_size(file, last_row, last_column + 1)
    check_unpacked(file, len(raw), _BYTES_A_CELL * (last_row + 1) * (last_column + 1))
    description = f"sheet {quoted(chosen.name)}"
    if sheet is None and len(book.sheet_names) > 1:
        description += f", the largest of {listed(book.sheet_names)} (--sheet picks another)"
    cells = chosen.to_python(skip_empty_area=False, preserve_errors=True)
    if has_merges:
        _fill_merged(file, len(raw), chosen, cells)
    rows = ([_as_text(cell) for cell in row] for row in cells)
    return replace(Grid.from_rows(file, rows), description=description)


def _check_extent(file: str, size: int, extent: Extent) -> None:
    cause = f"its cells reach row {extent.last_row} and column {extent.last_column}"
    check_padding(file, extent.last_row, extent.columns, extent.cells, cause)
    check_unpacked(file, size, extent.shared_text)


def _fill_merged(file: str, size: int, sheet: CalamineSheet, cells: list[list[Any]]) -> None:
    """Give a merged cell's value to each of its rows. Filled sideways too, a title would pass for a header."""
    copied = 0
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        if top < len(cells) and column < len(cells[top]):
            value, below = cells[top][column], cells[top + 1 : bottom + 1]
            copied += len(below) * len(_as_text(value))
            check_unpacked(file, size, copied)
            for row in below:
                row[column] = value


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
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, date | time):
        return cell.isoformat()
    return str(cell.total_seconds() if isinstance(cell, timedelta) else cell)
