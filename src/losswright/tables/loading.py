"""Whatever a user hands over, be it a path, an array or a DataFrame, as a `Table`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from losswright.reading import Layout, Table, read_file
from losswright.reading.frames import as_frame as as_frame
from losswright.reading.frames import find_column as find_column
from losswright.reading.limits import MAX_TARGETS
from losswright.reading_options import ReadOptions


class TableFrame(pd.DataFrame):
    """A DataFrame that knows how its file was read. Its slices and copies know it too."""

    _metadata: ClassVar[list[str]] = ["layout", "notes"]
    layout: Layout = Layout()
    notes: tuple[str, ...] = ()

    @property
    def _constructor(self) -> type["TableFrame"]:
        return TableFrame

    @classmethod
    def of(cls, table: Table) -> "TableFrame":
        frame = cls(table.frame)
        frame.layout, frame.notes = table.layout, table.notes
        return frame


def as_table(
    X: Any,
    options: ReadOptions = ReadOptions(),
    *,
    like: Any = None,
    target: Any = None,
    keep_empty_rows: bool = False,
) -> Table:
    """`X` as a table. The other arguments say how to read it if it is a path: see `read_table`.

    `keep_empty_rows` is for files whose rows are paired by position.
    """
    if isinstance(X, Table):
        return replace(X, frame=as_frame(X.frame))
    if isinstance(X, TableFrame):
        return Table(as_frame(pd.DataFrame(X)), X.layout, X.notes)
    if not isinstance(X, str | os.PathLike):
        return Table(as_frame(X))
    encoder = getattr(like, "encoder", like)
    target = str(target) if isinstance(target, int) else target
    given = target if isinstance(target, list | tuple) and len(target) <= MAX_TARGETS else [target]
    names = tuple({str(name): None for name in given if isinstance(name, str)})
    table = read_file(Path(X), options, encoder and encoder.template, names, keep_empty_rows)
    return replace(table, notes=(*table.notes, *encoder.unseen_categories(table.frame))) if encoder else table


def read_table(
    path: str | os.PathLike[str], *, like: Any = None, target: str | None = None, **options: Any
) -> TableFrame:
    """Read delimited text (gzip too), a workbook, Parquet or a .npy matrix. `frame.notes` says how.

    Args:
        path: The file. Its format is told from its content.
        like: The `Encoder` or `Dataset` of a training table. The file is then typed as that table was,
            and keeps its rows with no values, so that predictions line up with it.
        target: The column of labels, which are then kept as written.
        **options: The fields of `ReadOptions`.

    Raises:
        InputError: If the file cannot be read, or can be read in two ways. The message names the option.
    """
    return TableFrame.of(as_table(Path(path), ReadOptions(**options), like=like, target=target))
