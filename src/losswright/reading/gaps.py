"""The words and numbers that stand for no value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N")
# Numbers that stand for no value if they lie far from the rest of their column.
MISSING_CODES = (
    -100,
    -200,
    *(-int(digit * length) for digit in "789" for length in range(1 if digit == "9" else 2, 10)),
    *(-digit * 10**zeros for digit in range(1, 10) for zeros in range(3, 10)),
    *(10**length - 1 for length in range(3, 10)),
)
# These mean "no value" among numbers and dates, but may be real categories among words.
_PLACEHOLDER = (
    "(?i)^(?:[-\u2013\u2014.…?*_]+|-?nan|nat|n[./]?[ad][.]?|k[.]a[.]|(?-i:None)|null|missing|#[^ ]+[!?]|#nv)$"
)
_SPREADSHEET_ERROR = r"^#(?:[^ \p{Ll}]+[!?]|N/A|NV)$"


def are_placeholders(cells: pa.Array) -> np.ndarray:
    return pc.match_substring_regex(cells, _PLACEHOLDER).to_numpy(zero_copy_only=False)


def are_gaps(cells: pa.Array) -> np.ndarray:
    """Which cells would have no value if they stood among numbers."""
    return are_placeholders(cells) | pc.is_in(cells, pa.array(MISSING, cells.type)).to_numpy(
        zero_copy_only=False
    )


def spreadsheet_errors(cells: pa.Array) -> list[str]:
    """The distinct errors of failed formulas, such as #DIV/0!, in any language."""
    marked = cells.filter(pc.starts_with(cells, "#")).unique()
    return marked.filter(pc.match_substring_regex(marked, _SPREADSHEET_ERROR)).to_pylist()
