"""Delimited text as a grid: chardet decodes it, CleverCSV finds its dialect, Arrow splits it."""

import codecs
import csv
import io
import re
from collections.abc import Iterable

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect
from pyarrow import csv as arrow_csv

from losswright.errors import InputError
from losswright.phrases import quoted
from losswright.reading.grid import Grid
from losswright.reading.limits import check_size
from losswright.reading_options import ReadOptions

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# A table has too few letters to choose among one-byte encodings: given more, chardet takes many a
# Western file for Cyrillic or Central European.
_LEGACY = ("cp1252", "cp932", "gb18030", "cp949")
_QUOTED_CELL = re.compile(r'(?<![^\t;|, \r\n])"[^"]*(?:""[^"]*)*"(?![^\t;|, \r\n])')
_NO_SEPARATOR = "\x1f"
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "none": _NO_SEPARATOR}
_DESCRIPTIONS = {
    ",": "comma-separated",
    ";": "semicolon-separated",
    "\t": "tab-separated",
    " ": "whitespace-separated",
    _NO_SEPARATOR: "one-column",
}


def decode(file: str, raw: bytes, encoding: str | None, usual: str = "") -> tuple[str, str]:
    """The text and the name of its encoding. `usual` is that of the training file, if there is one."""
    candidates = [*_UNICODE, *(_LEGACY if usual in ("", *_UNICODE) else [usual])]
    encoding = encoding or chardet.detect(raw, max_bytes=len(raw), include_encodings=candidates)["encoding"]
    if encoding is None:
        raise InputError(f"{file} is not text, a workbook or Parquet. If it is text, pass --encoding.")
    try:
        return raw.decode(encoding).removeprefix("\ufeff"), codecs.lookup(encoding).name
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{file} cannot be read as {encoding} ({error}). Pass --encoding.") from None


def split(file: str, text: str, encoding: str, options: ReadOptions) -> Grid:
    """Cut text into cells."""
    if text.endswith(("\n\n", "\n\r\n")):
        text = text.rstrip("\r\n")
    separator, quote = dialect(text, options)
    quote = quote if quote in text else ""
    if not quote:
        check_size(file, text.count("\n") - 1, 1)
    grid = _split_even(file, text, separator, quote) or Grid.from_rows(file, _rows(text, separator, quote))
    grid.separator, grid.encoding = separator, encoding
    grid.description = f"{_DESCRIPTIONS.get(separator, f'{quoted(separator)}-separated')} {encoding} text"
    if encoding not in _UNICODE and not options.encoding:
        grid.description += " (if letters look wrong, pass --encoding)"
    if quote:
        _refuse_open_quote(file, grid, quote)
    if grid.columns:
        # A file that a spreadsheet re-saved under another separator has runs of that one at its line ends.
        last = grid.columns[-1]
        grid.columns[-1] = pc.if_else(pc.equal(pc.utf8_trim(last, ",;"), ""), "", last)
    return grid


def dialect(text: str, options: ReadOptions) -> tuple[str, str]:
    separator = _SEPARATORS.get(options.separator or "", options.separator)
    quote = "" if options.quote == "none" else options.quote
    if any(len(mark) > 1 or not mark.isascii() or mark in "\r\n" for mark in (separator, quote) if mark):
        raise InputError("--separator and --quote each take one ASCII character, or 'none'.")
    if separator and separator == quote:
        raise InputError("--separator and --quote must differ.")
    found_separator, found_quote = _sniff(text, separator or "\t;|, ")
    return separator or found_separator, found_quote if quote is None else quote


def _sniff(text: str, separators: str) -> tuple[str, str]:
    """The separator and the quote under which CleverCSV finds the first lines most consistent."""
    head = _QUOTED_CELL.sub(lambda cell: " ".join(cell[0].splitlines()), text[:500_000].replace("\0", ""))
    lines = re.split("[\r\n]+", head, maxsplit=200)[:200]
    lines = lines[:10] + lines[10:][-60:]
    # Spaces that only align or set off cells would pass for separators, or for empty cells.
    lines = [re.sub(" ?([\t;|,]) ?", r"\1", re.sub(" +", " ", line)).strip(" ") for line in lines]
    lines = [line for line in lines if line]
    sample = "\n".join(lines[: max(8, 30_000 * len(lines) // (1 + sum(map(len, lines))))])
    # Any split scores above none, so a comma in a few lines would cut up a file of one column.
    bare = [_QUOTED_CELL.sub("x", line) for line in lines]
    frequent = [mark for mark in separators if 2 * sum(mark in line for line in bare) > len(bare)]
    # Spaces occur within cells, so they separate only where nothing else can but decimal commas.
    if 2 * sum(bool(re.search(r"[\t;|]|\D,|,\D", line)) for line in bare) > len(bare):
        frequent = [mark for mark in frequent if mark != " "] or frequent
    quotes = "\"'" if '"' not in sample and re.search(r"(?m)(^|[\t;|, ])'.*'([\t;|, ]|$)", sample) else '"'
    dialects = [SimpleDialect(mark, quote, "") for mark in frequent for quote in quotes]
    if not dialects:
        return _NO_SEPARATOR, '"'
    scores = ConsistencyDetector(skip=False).compute_consistency_scores(sample, dialects)
    best = max(dialects, key=lambda dialect: scores[dialect].Q or 0.0)
    return best.delimiter or _NO_SEPARATOR, best.quotechar or '"'


def _rows(text: str, separator: str, quote: str) -> Iterable[list[str]]:
    lines: Iterable[str] = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    return csv.reader(lines, delimiter=separator, quotechar=quote or None, skipinitialspace=True)


def _split_even(file: str, text: str, separator: str, quote: str) -> Grid | None:
    """Arrow's reader, which is several times faster than Python's but takes only rows of one length."""
    is_spaced = separator == " " or (quote and f"{separator} {quote}" in text)
    if is_spaced or separator == _NO_SEPARATOR:
        return None
    width = len(next(iter(_rows(text[:5_000_000], separator, quote)), []))
    if width < 2:
        return None
    check_size(file, text.count(separator) // (width - 1) - 1 if not quote else 0, width)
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
    grid = Grid.from_columns(chunked, lengths)
    # Arrow gives a blank line as a row of empty cells, and only the text can tell the two apart.
    if not grid.filled().any(1).all():
        lengths[:] = [len(row) for row in _rows(text, separator, quote)]
    return grid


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
