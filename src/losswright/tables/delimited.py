"""Delimited text as a grid: chardet decodes it, the csv module finds its dialect, Arrow splits it."""

import csv
import io
import re
from collections.abc import Iterable

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from losswright.errors import InputError
from losswright.reading_options import ReadOptions
from losswright.tables.grid import Grid, trimmed
from losswright.tables.limits import check_size
from losswright.tables.phrases import quoted

_NO_SEPARATOR = "\x1f"
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "none": _NO_SEPARATOR}
_DESCRIPTIONS = {
    ",": "comma-separated",
    ";": "semicolon-separated",
    "\t": "tab-separated",
    " ": "whitespace-separated",
    _NO_SEPARATOR: "one-column",
}


def decode(file: str, raw: bytes, encoding: str | None) -> tuple[str, str]:
    """The text and the name of its encoding."""
    encoding = encoding or chardet.detect(raw, max_bytes=len(raw))["encoding"]
    if encoding is None:
        raise InputError(f"{file} is not text, a workbook or Parquet. If it is text, pass --encoding.")
    try:
        return raw.decode(encoding).removeprefix("\ufeff"), encoding.lower()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{file} cannot be read as {encoding} ({error}). Pass --encoding.") from None


def split(file: str, text: str, encoding: str, options: ReadOptions) -> Grid:
    """Cut text into cells."""
    separator, quote = _dialect(text, options)
    described = _DESCRIPTIONS.get(separator, f"{quoted(separator)}-separated")
    description = f"{described} {encoding} text"
    if not quote or quote not in text:
        check_size(file, text.count("\n") - 1, 1)
    grid = _split_even(file, text, separator, quote, description)
    if grid is None:
        grid = Grid.from_rows(file, _rows(text, separator, quote), description)
    grid.separator = separator
    if quote and quote in text:
        _refuse_open_quote(file, grid, quote)
    if grid.columns:
        # A file that a spreadsheet re-saved under another separator has runs of that one at its line ends.
        last = grid.columns[-1]
        grid.columns[-1] = pc.if_else(pc.equal(pc.utf8_trim(last, ",;"), ""), "", last)
    return grid


def _dialect(text: str, options: ReadOptions) -> tuple[str, str]:
    separator = _SEPARATORS.get(options.separator or "", options.separator)
    quote = "" if options.quote == "none" else options.quote or '"'
    if len(separator or "") > 1 or len(quote) > 1 or not f"{separator}{quote}".isascii():
        raise InputError("--separator and --quote each take one ASCII character, or 'none'.")
    return separator or _sniff(text), quote


def _sniff(text: str) -> str:
    lines = re.sub(r'"[^"]*"', "x", text[:200_000]).splitlines()[:200]
    sample = "\n".join(
        re.sub(" +", " ", line.strip(" ")) for line in lines[len(lines) // 4 :] if line.strip()
    )
    for separator in "\t;|, ":
        try:
            return csv.Sniffer().sniff(sample, separator).delimiter
        except csv.Error:
            continue
    return _NO_SEPARATOR


def _rows(text: str, separator: str, quote: str) -> Iterable[list[str]]:
    lines: Iterable[str] = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    quoting = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=separator, quotechar=quote or None, quoting=quoting, skipinitialspace=True
    )


def _split_even(file: str, text: str, separator: str, quote: str, description: str) -> Grid | None:
    """Arrow's reader, which is ten times faster than Python's but takes only rows of one length."""
    is_spaced = separator == " " or (quote and quote in text and f"{separator} {quote}" in text)
    if is_spaced or separator == _NO_SEPARATOR:
        return None
    width = len(next(iter(_rows(text[:5_000_000], separator, quote)), []))
    if width < 2:
        return None
    check_size(file, text.count(separator) // (width - 1) - 1 if quote not in text else 0, width)
    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(text.encode()),
            arrow_csv.ReadOptions(column_names=names, block_size=1 << 22),
            arrow_csv.ParseOptions(
                delimiter=separator,
                quote_char=quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    check_size(file, table.num_rows - 1, width)
    lengths, chunked = np.full(table.num_rows, width), table.columns
    del table
    grid = Grid([trimmed(chunked.pop(0).combine_chunks()) for _ in names], lengths, description)
    # Arrow gives a blank line as a row of empty cells, and only the text can tell the two apart.
    empty = np.flatnonzero(pc.binary_length(grid.columns[0]).to_numpy() == 0)
    if len(empty) and not (empty := _all_empty(grid, empty)).size:
        return grid
    if len(empty):
        lengths[:] = [len(row) for row in _rows(text, separator, quote)]
    return grid


def _all_empty(grid: Grid, rows: np.ndarray) -> np.ndarray:
    for column in grid.columns:
        rows = rows[pc.binary_length(column.take(rows)).to_numpy() == 0]
    return rows


def _refuse_open_quote(file: str, grid: Grid, quote: str) -> None:
    """A quote that is never closed swallows the rows below it without any parser objecting."""
    separators = max(1, int(np.median(grid.lengths)) - 1)
    other = f"[^\\n\\x{ord(grid.separator):02x}]*"
    whole_row = rf"\n(?:{other}\x{ord(grid.separator):02x}){{{min(separators, 200)}}}"
    for position, column in enumerate(grid.columns, start=1):
        broken = pc.indices_nonzero(pc.match_substring(column, "\n"))
        if not len(broken) or len(broken) > max(2, len(column) / 100):
            continue
        swallowed = broken.filter(pc.match_substring_regex(column.take(broken), whole_row))
        if len(swallowed):
            row = swallowed[0].as_py()
            raise InputError(
                f"{file}, row {row + 1}, column {position}: the quote before {quoted(column[row])} is not "
                f"closed, so the cell takes in the rows below. Close it, or pass --quote none."
            )
