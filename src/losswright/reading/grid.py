"""A file's cells as text, before anything is known about headers or types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from losswright.reading.limits import check_padding


@dataclass
class Grid:
    """Columns of trimmed text, in which row i is row i + 1 of the file as a spreadsheet shows it."""

    columns: list[pa.Array]
    lengths: np.ndarray  # how many cells each row was written with: 0 for a blank line
    description: str = ""
    separator: str = ""
    encoding: str = ""
    spaced: set[int] = field(default_factory=set)  # the columns that had spaces to trim

    @classmethod
    def from_columns(cls, chunked: list[pa.ChunkedArray], lengths: np.ndarray) -> "Grid":
        """Trim raw columns, emptying `chunked` on the way so that the table is never held twice."""
        grid = cls([], lengths)
        while chunked:
            raw = chunked.pop(0).combine_chunks()
            tidy = trimmed(raw)
            if not tidy.equals(raw):
                grid.spaced.add(len(grid.columns))
            grid.columns.append(tidy)
        return grid

    @classmethod
    def from_rows(cls, file: str, rows: Iterable[Sequence[str]]) -> "Grid":
        """Pad rows of any length, a batch at a time, since Python's strings cost ten times Arrow's."""
        lengths: list[int] = []
        chunks: list[list[pa.Array]] = []
        remaining, written, longest = iter(rows), 0, 0
        while batch := list(islice(remaining, 500)):
            above = len(lengths)
            lengths.extend(map(len, batch))
            written += sum(lengths[above:])
            longest = max([longest, *range(above, len(lengths))], key=lengths.__getitem__)
            width = lengths[longest]
            check_padding(file, len(lengths), width, written, f"row {longest + 1} has that many cells")
            chunks.extend([pa.repeat("", above)] for _ in range(len(chunks), width))
            cells = zip_longest(*batch, fillvalue="")
            for column, part in zip_longest(chunks, cells, fillvalue=[""] * len(batch)):
                column.append(pa.array(part, pa.string()))
        chunked = [pa.chunked_array(chunks.pop(0)) for _ in range(len(chunks))]
        return cls.from_columns(chunked, np.array(lengths, dtype=np.int64))

    def filled(self) -> np.ndarray:
        """Which cells hold anything, as (rows, columns)."""
        return np.array([pc.binary_length(column).to_numpy() > 0 for column in self.columns]).T

    def cells(self, rows: np.ndarray) -> np.ndarray:
        """The text of a few rows, as (rows, columns)."""
        chosen = pa.array(rows)
        return np.array([column.take(chosen).to_pylist() for column in self.columns], dtype=object).T


def trimmed(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, " \t\r\n\u00a0\u202f\u3000\u200b\ufeff\x1a\0")
