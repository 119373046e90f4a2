"""A file's cells as text, before anything is known about headers or types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from losswright.tables.limits import check_size


@dataclass
class Grid:
    """Columns of trimmed text, in which row i is row i + 1 of the file as a spreadsheet shows it."""

    columns: list[pa.Array]
    lengths: np.ndarray  # how many cells each row was written with: 0 for a blank line
    description: str
    separator: str = ""

    @classmethod
    def from_rows(cls, file: str, rows: Iterable[Sequence[str]], description: str) -> "Grid":
        """Pad rows of any length, a batch at a time, since Python's strings cost ten times Arrow's."""
        lengths: list[int] = []
        batches: list[list[pa.Array]] = []
        width, remaining = 0, iter(rows)
        while batch := list(islice(remaining, max(100, 50_000 // (width or 500)))):
            lengths.extend(map(len, batch))
            width = max(width, *map(len, batch))
            check_size(file, len(lengths), width)
            cells = list(zip_longest(*batch, fillvalue="")) or [("",) * len(batch)]
            batches.append([trimmed(pa.array(column, pa.string())) for column in cells])
        columns = [
            pa.concat_arrays([part[i] if i < len(part) else pa.repeat("", len(part[0])) for part in batches])
            for i in range(width)
        ]
        return cls(columns, np.array(lengths, dtype=np.int64), description)

    def filled(self) -> np.ndarray:
        """Which cells hold anything, as (rows, columns)."""
        return np.array([pc.binary_length(column).to_numpy() > 0 for column in self.columns]).T

    def cells(self, rows: np.ndarray) -> np.ndarray:
        """The text of a few rows, as (rows, columns)."""
        chosen = pa.array(rows)
        return np.array([column.take(chosen).to_pylist() for column in self.columns], dtype=object).T


def trimmed(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, " \t\r\n\u00a0\u202f\u3000\u200b\ufeff\x1a")
