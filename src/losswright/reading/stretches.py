"""A file that is too large to hold, as one stretch of rows after another. The cells are not yet typed."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from losswright.errors import InputError
from losswright.reading import delimited, limits
from losswright.reading.body import extract_body
from losswright.reading.columns import TEXT
from losswright.reading.files import GZIP, PARQUET, WORKBOOKS, options_for_text
from losswright.reading.folders import is_picture
from losswright.reading.json_lines import is_json_lines
from losswright.reading.label_studio import is_json_list
from losswright.reading.layout import Template
from losswright.reading.parquet import as_named_frame, unpacked_size
from losswright.reading_options import ReadOptions

STRETCH_BYTES = 4_000_000
_START_BYTES = 1_000_000
_ROWS_ABOVE, _ROWS_BELOW = 250, 30  # more than it takes to find a header, and a footer
_LINES_TO_DECODE_BY = 5000
_CONTENT = re.compile(r"[^\s,;|\"']")


class Stretch(NamedTuple):
    cells: pd.DataFrame  # its index is each row's number in the file
    description: str
    separator: str = ""
    notes: tuple[str, ...] = ()


def stretches_of(path: Path, options: ReadOptions, like: Template) -> Callable[[], Iterator[Stretch]] | None:
    """What goes through a large file of delimited text or Parquet. None for any other, which is read whole."""
    try:
        if not path.is_file() or path.suffix.lower() in (".npy", ".npz") or is_picture(path):
            return None
        with path.open("rb") as file:
            mark, size = file.read(4), path.stat().st_size
        if mark == PARQUET:
            shape = parquet.read_metadata(path)
            rows = STRETCH_BYTES * shape.num_rows // (unpacked_size(path.name, path, size, shape) + 1) + 1
            return partial(_of_parquet, path, rows) if shape.num_rows > 2 * rows else None
        opened: Any = partial(gzip.open if mark.startswith(GZIP) else open, path, "rb")
        with opened() as file:
            start = file.read(_START_BYTES)
            if mark.startswith(GZIP):
                packed, size = size, file.seek(max(limits.SMALL_BYTES, limits.MAX_EXPANSION * size) + 1)
                limits.check_unpacked(path.name, packed, size)
            if size <= 2 * STRETCH_BYTES or start.startswith((*WORKBOOKS, PARQUET)):
                return None
            if b"\0" not in start:  # in UTF-16, a line's end is more than one byte
                file.seek(len(start))
                start += file.readline(STRETCH_BYTES)
                start += b"".join(islice((line for line in file if not line.isascii()), _LINES_TO_DECODE_BY))
    except (OSError, EOFError, zlib.error, pa.ArrowException):
        return None  # reading it whole names the fault
    text, encoding = delimited.decode(path.name, start, options.encoding, like.layout.encoding)
    if is_json_list(text) or is_json_lines(path.name, text):
        return None
    options = options_for_text(text, options, like)
    return partial(_of_text, path.name, opened, encoding, delimited.dialect(text, options), options, like)


def _of_parquet(path: Path, rows: int) -> Iterator[Stretch]:
    try:
        with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            for number, batch in enumerate(file.iter_batches(rows)):
                frame = as_named_frame(pa.Table.from_batches([batch]))
                yield Stretch(frame.set_axis(number * rows + 1 + np.arange(len(frame))), "Parquet")
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path.name} is a damaged Parquet file ({error}). Write it again.") from None


def _of_text(
    file: str,
    opened: Callable[[], IO[bytes]],
    encoding: str,
    dialect: tuple[str, str],
    options: ReadOptions,
    like: Template,
) -> Iterator[Stretch]:
    """Each stretch is read between the file's first rows and the rows that follow it, as a small file would be."""
    try:
        with io.TextIOWrapper(opened(), encoding, newline="") as lines:
            rows = _rows(file, lines, *dialect)
            above = list(islice(rows, _ROWS_ABOVE + (options.skip_rows or 0)))
            skipped, below = 0, list[str]()
            while below or not skipped:
                own, below = _next_rows(below, rows, max(STRETCH_BYTES, sum(map(len, above))))
                text, notes = "".join([*above, *own, *below]).removeprefix("\ufeff"), list[str]()
                renumbered = partial(_renumbered, above=len(above), skipped=skipped)
                try:
                    grid = delimited.split(file, text, encoding, options)
                    body = extract_body(file, grid, options, like, False, notes)
                except InputError as error:
                    raise InputError(renumbered(str(error))) from None
                cells = pd.DataFrame({name: pd.array(column, TEXT) for name, column in body.columns.items()})
                is_own = (body.rows > len(above) * bool(skipped)) & (body.rows <= len(above) + len(own))
                cells = cells.set_axis(body.rows + skipped)[is_own]
                yield Stretch(cells, grid.description, grid.separator, tuple(map(renumbered, notes)))
                skipped += len(own) or 1
    except UnicodeError as error:
        raise InputError(f"{file} cannot be read as {encoding} ({error}). Pass --encoding.") from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from None


def _rows(file: str, lines: Iterable[str], separator: str, quote: str) -> Iterator[str]:
    """Each row as it is written. A cell in quotes may hold line breaks."""
    taken, count = list[str](), 0
    csv.field_size_limit(max(csv.field_size_limit(), STRETCH_BYTES))

    def tapped() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    try:
        for _ in csv.reader(tapped(), delimiter=separator, quotechar=quote or None, skipinitialspace=True):
            count += 1
            yield "".join(taken)
            taken.clear()
    except csv.Error:
        raise InputError(
            f"{file}, row {count + 1}: a quote is not closed, so the cell takes in the rows below. "
            "Close it, or pass --quote none."
        ) from None


def _next_rows(own: list[str], rows: Iterator[str], most: int) -> tuple[list[str], list[str]]:
    """A stretch that starts with ``own``, and rows that follow it. The last takes those too, so it has the footer."""
    size, filled, below = 0, 0, []
    for row in rows:
        if size < most:
            own.append(row)
            size += len(row)
            continue
        below.append(row)
        if (filled := filled + bool(_CONTENT.search(row))) == _ROWS_BELOW:
            return own, below
    return own + below, []


def _renumbered(message: str, above: int, skipped: int) -> str:
    """A message about a stretch, with the rows' numbers in the whole file."""
    return re.sub(r"(?<=\brow )\d+", lambda row: str(int(row[0]) + skipped * (int(row[0]) > above)), message)
