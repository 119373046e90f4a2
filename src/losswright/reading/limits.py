"""How large a table may be. Each limit is checked before the memory that it guards is taken."""

from losswright.errors import InputError

MIN_ROWS = 10
MAX_BYTES = 2_000_000_000
MAX_ROWS = 10_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 500_000_000
MAX_CLASSES = 1_000
MAX_LEVELS = 100


def check_size(what: str, rows: int, columns: int) -> None:
    """Refuse a table, raw or encoded, that is past the limits."""
    for count, limit, unit, remedy in (
        (rows, MAX_ROWS, "rows", "Use a sample of the rows."),
        (columns, MAX_COLUMNS, "columns", "Leave some columns out."),
        (rows * columns, MAX_CELLS, "cells", "Use a sample of the rows, or leave some columns out."),
    ):
        if count > limit:
            raise InputError(f"{what} has {count:,} {unit}, and the limit is {limit:,}. {remedy}")
