"""From a grid to named columns: the header, and the rows and columns that are no part of the table."""

import re
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pyarrow as pa

from losswright.errors import InputError
from losswright.phrases import counted, listed, quoted
from losswright.reading.frames import distinct_names, fold, numbered
from losswright.reading.grid import Grid
from losswright.reading.header import TOP_ROWS, TableStart, TopRows, find_names, find_start
from losswright.reading.layout import Template
from losswright.reading.remarks import without_remarks
from losswright.reading.series import TEXT_KINDS
from losswright.reading_options import ReadOptions


@dataclass
class Body:
    columns: dict[str, pa.Array]
    rows: np.ndarray  # each row's number in the file
    header: bool
    padded: bool
    units: dict[str, str]


def extract_body(
    file: str,
    grid: Grid,
    options: ReadOptions,
    like: Template | None,
    keep_empty_rows: bool,
    notes: list[str],
) -> Body:
    """The table within a grid. Whatever is left out is added to `notes`."""
    filled = grid.filled() if grid.columns else np.zeros((0, 0), dtype=bool)
    filled[: options.skip_rows or 0] = False
    occupied = np.flatnonzero(filled.any(1))
    if not len(occupied):
        raise InputError(f"{file} is empty{' below --skip-rows' if options.skip_rows else ''}.")
    head_rows = occupied[: max(12, min(TOP_ROWS, 100_000 // filled.shape[1]))]
    head = TopRows(grid.cells(head_rows), head_rows, {*options.missing, *(like.blanks if like else ())})
    start = _start(file, head, options, like)
    top = start.data if start.header is None else start.header
    if top:
        title = next(filter(None, head.cells[0]))
        notes.append(f"Skipped {counted(top, 'row')} above the table, starting with {quoted(title)}.")
    units = head.cells[top + 1] if start.data > top + 1 else ()
    if len(units):
        notes.append(
            f"Skipped row {head_rows[top + 1] + 1}, a second header row: {listed(filter(None, units), most=3)}."
        )

    first = head_rows[start.data - 1] + 1 if start.data else options.skip_rows or 0
    rows = occupied[occupied >= first]
    written = [""] * filled.shape[1] if start.header is None else list(head.cells[start.header])
    width = int(grid.lengths[head_rows[top]])
    rows, has_footer = without_remarks(grid, rows, filled, head, written, width, like, notes)
    if start.header is None and len(rows):
        width = int(np.bincount(grid.lengths[rows]).argmax())
    elif _has_row_names(grid, rows, filled, width):
        written, width = ["", *written[:-1]], width + 1
    rows = _without_uneven(file, grid, rows, filled, width, options, notes)
    empty = _empty_rows(grid, rows, filled, first)
    kept = empty if keep_empty_rows or like else empty[:0]
    if has_footer or (like and like.layout.padded):
        kept = kept[kept < rows.max(initial=0)]
    for what, count in (("Kept", len(kept)), ("Left out", len(empty) - len(kept))):
        if count:
            notes.append(f"{what} {counted(count, 'empty row')}.")
    rows, padded = np.union1d(rows, kept) if len(kept) else rows, bool((empty > rows.max(initial=0)).any())
    if not len(rows):
        raise InputError(f"{file} has a header but no rows. If its one row is data, pass --no-header.")

    used = np.logical_or.reduce(filled[rows])
    if like is not None and (start.header is None or not (like.layout.header or _is_numbered(written, like))):
        names = _names_by_position(file, written[:width], used[:width], like, notes)
    else:
        names = _names(written[:width], used[:width], notes)
    if spaced := [name for position, name in enumerate(names) if name and position in grid.spaced]:
        notes.append(f"Trimmed the spaces around values in {listed(spaced, most=4)}.")
    is_contiguous = rows[-1] - rows[0] + 1 == len(rows)
    columns = {
        name: column[rows[0] : rows[-1] + 1] if is_contiguous else column.take(rows)
        for name, column in zip(names, grid.columns, strict=False)
        if name
    }
    return Body(
        columns,
        rows + 1,
        start.header is not None,
        padded,
        {name: unit for name, unit in zip(names, units, strict=False) if name and unit},
    )


def _start(file: str, head: TopRows, options: ReadOptions, like: Template | None) -> TableStart:
    if options.skip_rows is not None and options.header is not None:
        return TableStart(0, 1) if options.header else TableStart(None, 0)
    if like is not None and options.header is not False:
        named = find_names(head, like.layout.forms)
        if named is not None and (like.layout.header or _is_numbered(list(head.cells[named]), like)):
            return TableStart(named, named + 1 + _has_units(file, head, named, like))
        words = head.cells[0, head.word[0]]
        may_be_names = head.is_wordy(0) and len(set(words)) == len(words) and not like.knows_any(words)
        if not like.layout.header and not options.header and not may_be_names:
            return TableStart(None, 0)
    start = find_start(file, head, options.header)
    if like is not None and start.header is None:
        # Only a row with words that training never met can be a title.
        titles = takewhile(
            lambda row: head.word[row].any() and not like.knows_any(head.cells[row]), range(start.data)
        )
        start = TableStart(None, len(list(titles)))
    if options.skip_rows is not None and start.header != 0:
        return TableStart(None, 0) if start.header is None else TableStart(0, 1)
    return start


def _has_units(file: str, head: TopRows, header: int, like: Template) -> bool:
    """Whether the row under the header of a file to predict on gives units. If in doubt, it is data."""
    row, trained = header + 1, like.layout.units
    if row + 1 >= len(head.cells) or head.value[row].any() or not head.word[row].any():
        return False
    if trained is None:
        return head.is_wordy(row) and head.typed.sum() > 1 and not like.knows_any(head.cells[row])
    given = {name: cell for name, cell in zip(head.cells[header], head.cells[row], strict=True) if cell}
    if not any((form := like.form_of(name)) and form.kind not in TEXT_KINDS for name in given):
        return False
    expected = {fold(name): form.unit or form.symbol for name, form in like.layout.forms.items()}
    expected |= {fold(name): unit for name, unit in trained.items()}
    pairs = {
        name: (cell.strip("[]()"), (expected.get(fold(name)) or "").strip("[]()"))
        for name, cell in given.items()
    }
    differing = [name for name, (unit, before) in pairs.items() if before and unit != before]
    are_bracketed = all(cell[0] + cell[-1] in ("[]", "()") for cell in given.values())
    is_units = are_bracketed or any(unit == before for unit, before in pairs.values() if before)
    if is_units and differing:
        unit, before = pairs[differing[0]]
        raise InputError(
            f"{file}, row {head.rows[row] + 1}: {quoted(differing[0])} is in {quoted(unit)}, but the model was "
            f"trained on {quoted(before)}. Convert the column."
        )
    return is_units


def _is_numbered(cells: list[str], like: Template) -> bool:
    """Whether these are the numbers that named a training table's columns, written out as a header."""
    every = list(like.layout.forms)
    return len(cells) > 2 and cells in (every, [name for name in every if name not in like.layout.targets])


def _has_row_names(grid: Grid, rows: np.ndarray, filled: np.ndarray, width: int) -> bool:
    """R writes row names without a name for their column, so its header is one cell short."""
    return bool(
        len(rows)
        and (grid.lengths[rows] == width + 1).all()
        and filled[rows, width].any()
        and len(grid.columns[0].take(rows).unique()) == len(rows)
    )


def _without_uneven(
    file: str,
    grid: Grid,
    rows: np.ndarray,
    filled: np.ndarray,
    width: int,
    options: ReadOptions,
    notes: list[str],
) -> np.ndarray:
    needed = np.flatnonzero(filled[rows, :width].any(0)).max(initial=0) + 1
    long, short = filled[rows, width:].any(1), grid.lengths[rows] < needed
    uneven = rows[long | short]
    if not len(uneven):
        return rows
    if options.skip_uneven_rows:
        notes.append(f"Left out {counted(len(uneven), 'uneven row')}, from row {uneven[0] + 1}.")
        return rows[~(long | short)]
    # Where spaces separate, a gap shifts the cells after it, so a short row cannot be filled up.
    if long.any() or grid.separator == " ":
        row = rows[long][0] if long.any() else uneven[0]
        last = int(np.flatnonzero(filled[row])[-1])
        raise InputError(
            f"{file}, row {row + 1}: {counted(last + 1, 'cell')} where the table has {width}; column "
            f"{last + 1} holds {quoted(grid.columns[last][row])}. Put quotes around cells that contain "
            "the separator, or pass --skip-uneven-rows (or --separator, if that is what is wrong)."
        )
    notes.append(
        f"Found {counted(len(uneven), 'row')} with too few cells, from row {uneven[0] + 1}, "
        "and took the last cells as missing; --skip-uneven-rows leaves such rows out."
    )
    return rows


def _empty_rows(grid: Grid, rows: np.ndarray, filled: np.ndarray, first: int) -> np.ndarray:
    """The rows of empty cells. A blank line is one only in a file of one column."""
    empty = first + np.flatnonzero(~filled[first:].any(1))
    if len(grid.columns) == 1:
        return empty[(grid.lengths[empty] > 0) | (empty < rows.max(initial=0))]
    return empty[grid.lengths[empty] > 1]


def _names(written: list[str], used: np.ndarray, notes: list[str]) -> list[str]:
    """A name for each column, or "" for one that has neither a name nor values."""
    if len(written) > 1:
        written = [re.sub(r"^# +", "", written[0]), *written[1:]]
    names = distinct_names(written)
    if not any(written):
        notes.append(f"Found no header, so the columns are named 1 to {len(names)}; --header overrides that.")
    if renamed := [
        new for old, new in zip(written, names, strict=True) if old and new.split() != old.split()
    ]:
        notes.append(f"Renamed columns whose names repeat: {listed(renamed)}.")
    return [name if old or is_used else "" for name, old, is_used in zip(names, written, used, strict=True)]


def _names_by_position(
    file: str, written: list[str], used: np.ndarray, like: Template, notes: list[str]
) -> list[str]:
    """The training file's names for a file without them, which may lack the target."""
    every = list(like.layout.forms)
    seen = {*like.features, *like.left_out}
    unlabelled = [name for name in every if name not in like.layout.targets]
    width = len(written)
    if not like.layout.header and every[-1].isdecimal() and width >= int(every[-1]):
        return numbered(width)
    for names in (every, unlabelled, [name for name in every if name in seen]):
        if len(names) in (width, np.flatnonzero(used).max(initial=0) + 1):
            notes.append(f"Took the columns to be those of the training table, in order: {listed(names)}.")
            return names
    raise InputError(
        f"{file} has {counted(width, 'column')} and none of the training table's names: {listed(every)}. "
        "Give it a header with those names."
    )
