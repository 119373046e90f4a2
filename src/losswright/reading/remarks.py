"""The rows among and under a table that are not its data: repeated headers, comments, totals and footnotes."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from losswright.phrases import counted, quoted
from losswright.reading import measures
from losswright.reading.grid import Grid
from losswright.reading.header import TopRows
from losswright.reading.layout import Template
from losswright.reading.series import TEXT_KINDS

TOTAL = r"(?i)^(grand )?(totals?|sum|summe|gesamt|insgesamt|totale|totaal)\s*:?$"


def without_remarks(
    grid: Grid,
    rows: np.ndarray,
    filled: np.ndarray,
    head: TopRows,
    names: list[str],
    width: int,
    like: Template | None,
    notes: list[str],
) -> tuple[np.ndarray, bool]:
    """The rows of data, and whether totals or footnotes stood under them.

    A file to predict on needs stronger evidence, since each of its rows is owed a prediction.
    """
    lead, has_footer = int(filled[rows].any(0).argmax()), False
    repeats = rows if any(names) else rows[:0]
    for column, name in zip(grid.columns, names, strict=True):
        if len(repeats):
            repeats = repeats[pc.equal(column.take(repeats), name).to_numpy(zero_copy_only=False)]
    if len(repeats) and head.width > 1:
        notes.append(f"Left out {counted(len(repeats), 'repeat')} of the header, from row {repeats[0] + 1}.")
        rows = np.setdiff1d(rows, repeats, assume_unique=True)
    if head.width < 2 and sum(map(bool, names)) < 2:
        return rows, has_footer
    marked = rows[pc.starts_with(grid.columns[0], "#").to_numpy(zero_copy_only=False)[rows]]
    uneven = (
        marked[~np.isin(grid.lengths[marked], [width, np.median(grid.lengths[rows])])]
        if len(marked)
        else marked
    )
    # "#12" may be an order's number in a row that was cut short.
    remarks = [
        row
        for row, cells in zip(uneven, grid.cells(uneven) if len(uneven) else (), strict=True)
        if not like or (re.match(r"#+(\s|[^\W\d]{3}|$)", cells[0]) and not like.knows_any(cells))
    ]
    form = like.form_of(names[lead]) if like else None
    is_typed = form.kind not in TEXT_KINDS if form else head.typed[lead]
    tail = rows[-20:][1:]
    for row, cells in zip(tail[::-1], grid.cells(tail)[::-1], strict=True):
        text = next(filter(None, cells))
        is_short = grid.lengths[row] < head.width
        if re.match(TOTAL, text):
            is_alone = pc.sum(pc.equal(grid.columns[lead], text)).as_py() <= 1
            has_gaps = filled[row].sum() < min(head.width, 2 if like else np.inf)
            is_remark = is_alone and (is_typed or has_gaps or _adds_up(grid, rows[rows < row], cells, lead))
        else:
            is_below_gap = not filled[max(tail[0], row - 4) : row].any(1).all()
            is_apart = is_below_gap or (is_short and (not like or ":" in text))
            is_phrase = re.search(r"[ :]", cells[lead])
            is_prose = re.search(r"[^\W\d]{3}", cells[lead]) and (
                (is_typed and not like) or (is_phrase and (is_typed or is_apart))
            )
            most = min(2, max(1, head.width / 2), head.width - 1)
            is_sparse = filled[row].sum() <= most and not _has_number(cells)
            is_remark = is_sparse and (is_prose or re.fullmatch(r"[-=_`]{3,}", text))
        if not (row in remarks or (is_remark and not (like and like.knows_any(cells)))):
            break
        remarks.append(row)
        has_footer = True
    if remarks:
        text = next(filter(None, grid.cells(np.array([min(remarks)]))[0]))
        notes.append(
            f"Left out {counted(len(set(remarks)), 'row')} of remarks or totals, "
            f"from row {min(remarks) + 1}: {quoted(text)}."
        )
    return rows[~np.isin(rows, remarks)], has_footer


def _has_number(cells: np.ndarray) -> bool:
    return any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in cells)


def _adds_up(grid: Grid, above: np.ndarray, cells: np.ndarray, lead: int) -> bool:
    """Whether any of these cells is the sum of its column, which tells a total from a customer named Total."""
    is_total = pc.match_substring_regex(grid.columns[lead].take(above), TOTAL).to_numpy(zero_copy_only=False)
    for position in np.flatnonzero(cells != "")[:50]:
        column = grid.columns[position]
        written = pa.concat_arrays([column.take(above[~is_total]), pa.array([cells[position]], column.type)])
        for values in measures.readings(written, measures.unit_of(written[:200])):
            parts = values[:-1][np.isfinite(values[:-1]) & (values[:-1] != 0)]
            if len(parts) > 1 and np.isclose(parts.sum(), values[-1], rtol=0.002, atol=0):
                return True
    return False
