"""Where a table starts: which row names the columns, if any, and which row is the first of data."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from losswright.errors import InputError
from losswright.reading import dates, numbers
from losswright.reading.frames import fold
from losswright.reading.gaps import are_gaps

TOP_ROWS = 120


class TableStart(NamedTuple):
    """Positions among the rows that were looked at."""

    header: int | None
    data: int


class TopRows:
    """The first non-empty rows, and how each cell compares with the column below it."""

    def __init__(self, cells: np.ndarray, rows: np.ndarray, missing: Collection[str]) -> None:
        self.cells, self.rows = cells, rows
        flat = pa.array(cells.ravel(), pa.string())
        self.numbers = np.fmin(*numbers.readings(flat)).reshape(cells.shape)
        is_truth = np.isin(cells, ["true", "false", "True", "False", "TRUE", "FALSE"])
        self.value = ~np.isnan(self.numbers) | dates.look_dated(flat).reshape(cells.shape) | is_truth
        self.filled = cells != ""
        absent = np.isin(cells, list(missing)) | are_gaps(flat).reshape(cells.shape)
        self.word = ~absent & ~self.value
        body = np.arange(max(len(cells) // 3, min(1, len(cells) - 1)), len(cells))
        # Among rows with numbers, one without any is a remark or a repeated header, and says nothing.
        has_values = self.value[body].any(1)
        body = body[has_values] if has_values.mean() > 0.5 else body
        self.typed = self.value[body].sum(0) > 5 * np.maximum(self.word[body].sum(0) - 1, 0.1)
        self.typed &= self.value[body].sum(0) > self.word[body].sum(0)
        self.width = float(np.median(self.filled[body].sum(1)))

    def is_full(self, row: int) -> bool:
        return bool(self.filled[row].sum() > self.width / 2 and self.filled[row].sum() >= min(2, self.width))

    def misfits(self, row: int) -> int:
        """How many words the row has above numbers or dates."""
        return int((self.word[row] & self.typed).sum())

    def fits(self, row: int) -> int:
        return int((self.value[row] & self.typed).sum())

    def recurrences(self, row: int) -> list[bool]:
        """For each column of categories, whether the row's cell is one of them."""
        found, rest = [], self.cells[row + 1 :]
        if self.misfits(row):
            # Files that were joined end to end repeat their header.
            rest = rest[(rest != self.cells[row]).any(1)]
        for column in np.flatnonzero(self.word[row] & ~self.typed):
            below = Counter(rest[:, column])
            if self.cells[row, column] in below or 2 * len(below) <= below.total() > 0:
                found.append(self.cells[row, column] in below)
        return found

    def is_wordy(self, row: int) -> bool:
        """Whether the row is plainly no data."""
        misfits = self.misfits(row)
        return misfits > self.fits(row) and (misfits > 1 or not any(self.recurrences(row)))

    def may_be_header(self, row: int) -> bool:
        """Whether the row is wordy, or has a name among numbers, as in "country, 1990, 2000"."""
        words = self.cells[row, self.word[row] & self.typed]
        has_name = any(not re.search(r"\d", word) for word in words) and not any(self.recurrences(row))
        # pandas leaves its index unnamed, and that may be the only column of numbers.
        is_indexed = not self.filled[row, 0] and self.word[row, 1:].all() and not any(self.recurrences(row))
        return self.is_wordy(row) or has_name or bool(is_indexed and self.typed[0])

    def has_numbered_names(self, row: int) -> bool:
        """Whether the row counts up, as 0, 1, 2 or 2019, 2020, 2021 do, above values of another sort."""
        numeric = ~np.isnan(self.numbers[row])
        names, below = self.numbers[row, numeric], self.numbers[row + 1 :, numeric]
        if len(names) < 2 or not len(below) or any(self.recurrences(row)) or np.isinf(names).any():
            return False
        steps = np.diff(names)
        if (steps <= 0).any():
            return False
        if len(names) >= 8 and not (np.diff(below) > 0).all(1).any():
            return True
        if (steps != steps[0]).any() or (np.diff(below[0]) == steps).all():
            return False
        is_counter = len(names) >= 3 and names[0] in (0, 1) and steps[0] == 1
        unseen = (below != names).all(0)
        inside = (below <= names).any(0) & (below >= names).any(0)
        return bool(
            (is_counter and (len(names) > 4 or unseen.any())) or (len(below) > 4 and not inside.any())
        )


def find_start(file: str, head: TopRows, has_header: bool | None) -> TableStart:
    """Tell titles, the header and a row of units from the data, by how they differ from the rows below."""
    count = len(head.cells)
    first = next((row for row in range(count) if head.is_full(row)), 0)
    data = next((row for row in range(first, count) if _is_data(head, row)), None)
    if data is None or not head.typed.any():
        recurrences = head.recurrences(first)
        is_named = not head.fits(first) and 2 * sum(recurrences) <= len(recurrences)
        header = first if is_named or head.may_be_header(first) else None
        data = first + 1
    else:
        candidates = [row for row in range(data) if head.may_be_header(row) and head.is_full(row)]
        header = max(candidates, key=lambda row: _rank(head, row, data), default=None)
        if head.has_numbered_names(data) and (header is None or head.filled[header].sum() < head.width):
            header = data
    if has_header is False or (header is None and not has_header):
        top = first if header is None else header
        while top and head.fits(top - 1) and not head.misfits(top - 1):
            top -= 1
        return TableStart(None, top)
    header = first if header is None else header
    extra = [row for row in range(header + 1, data) if head.is_wordy(row)]
    if len(extra) > 1 or (extra and head.filled[header].sum() < head.width):
        top = next((row for row in range(header) if head.filled[row].sum() > 1), header)
        raise InputError(
            f"{file}: the header spans several rows ({head.rows[top] + 1} to {head.rows[extra[-1]] + 1}). "
            f"Save it with one row of names, or pass --skip-rows {head.rows[extra[-1]] + 1} --no-header."
        )
    return TableStart(header, header + 2 if extra == [header + 1] else header + 1)


def find_names(head: TopRows, names: Collection[str]) -> int | None:
    """The row that holds most of the names that a training file had, if any does."""
    wanted = {fold(name) for name in names}
    best, most = None, 0
    for row, cells in enumerate(head.cells[:30]):
        found = {fold(cell): is_word for cell, is_word in zip(cells, head.word[row], strict=True)}
        shared = wanted & found.keys()
        # Numbers can match by chance, so they count only if they nearly all do.
        is_telling = any(found[name] for name in shared) or len(shared) >= max(2, len(wanted) - 1)
        if is_telling and len(shared) > most:
            best, most = row, len(shared)
    return best


def _is_data(head: TopRows, row: int) -> bool:
    is_title = head.filled[row].sum() < head.width or head.cells[row, 0].endswith(":")
    has_header_below = is_title and any(
        head.is_wordy(below) and head.filled[below].sum() >= head.width
        for below in range(row + 1, min(row + 15, len(head.cells) // 2))
    )
    return head.is_full(row) and head.fits(row) > 0 and not head.may_be_header(row) and not has_header_below


def _rank(head: TopRows, row: int, data: int) -> tuple[bool, float, bool]:
    """The header is the fullest row of words. Among equals it is the first below the last blank row."""
    is_joined = head.rows[data] - head.rows[row] == data - row
    return head.is_wordy(row), min(head.filled[row].sum(), head.width), bool(is_joined)
