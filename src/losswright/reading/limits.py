"""How large a table may be. Each limit is checked before the memory that it guards is taken."""

from losswright.errors import InputError

MIN_ROWS = 10
MAX_BYTES = 2_000_000_000
MAX_ROWS = 10_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 500_000_000
MAX_CLASSES = 1_000
MAX_TARGETS = 1_000
MAX_LEVELS = 100
# Past these sizes, a table must be in proportion to the file that holds it.
SMALL_BYTES, MAX_EXPANSION = 100_000_000, 500
SMALL_CELLS, MAX_PADDING = 2_000_000, 100


def check_size(what: str, rows: int, columns: int) -> None:
    """Refuse a table, raw or encoded, that is past the limits."""
    for count, limit, unit, remedy in (
        (rows, MAX_ROWS, "rows", "Use a sample of the rows."),
        (columns, MAX_COLUMNS, "columns", "Leave some columns out."),
        (rows * columns, MAX_CELLS, "cells", "Use a sample of the rows, or leave some columns out."),
    ):
        if count > limit:
            raise InputError(f"{what} has {count:,} {unit}, and the limit is {limit:,}. {remedy}")


def check_unpacked(file: str, packed: int, unpacked: int) -> None:
    """Refuse a small file whose compression, or whose repeats of one long text, would fill the memory."""
    if unpacked > max(SMALL_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"{file} would unpack to at least {unpacked:,} bytes, over {MAX_EXPANSION} times its size. "
            "Remove any stray cell or long text that repeats, or save it as uncompressed CSV."
        )


def check_padding(file: str, rows: int, columns: int, written: int, cause: str) -> None:
    """Refuse a table that a stray cell would stretch far beyond the cells that were written."""
    if rows * columns > max(SMALL_CELLS, MAX_PADDING * written):
        raise InputError(
            f"{file} has {written:,} cells spread over {rows:,} rows and {columns:,} columns, because "
            f"{cause}. Delete whatever is no part of the table."
        )
    check_size(file, rows - 1, columns)
