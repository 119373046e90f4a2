"""Numbers as people write them: either decimal mark, thousands separators, currencies and percentages."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MARKS = (".", ",")

_SPACE = "[ \u00a0\u202f\u2009]"
_CURRENCY = r"(?:(?:US|R|A|C)?\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF)"
# Each is a cheap test for whether any value needs the rewriting, the pattern, and its replacement.
_REWRITES = (
    ("[\u2212\u2013]", "[\u2212\u2013]", "-"),
    ("^'", "^'", ""),
    (r"^\(", r"^\((.*)\)$", r"-\1"),
    (_CURRENCY, rf"^([-+]?){_CURRENCY}{_SPACE}*|{_SPACE}*{_CURRENCY}$", r"\1"),
    ("%$", f"{_SPACE}*%$", "e-2"),
    (r"\d-$", r"^([\d.,]+)-$", r"-\1"),
    (r"\d[dD][-+]\d", r"^([-+]?\d*\.\d+)[dD]([-+]\d+)$", r"\1e\2"),
    ("∞", "∞", "inf"),
)
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def plain(cells: pa.Array) -> tuple[pa.Array, str] | None:
    """The quick way for a column of bare numbers: their values, and the decimal mark that they show."""
    head = [cell for cell in cells[:30].to_pylist() if cell is not None]
    joined = "".join(head)
    mark = "," if "," in joined else "." if "." in joined else ""
    try:
        if not mark and "x" not in joined.lower():
            return _cast(cells, pa.int64()), ""
        if any(mark in cell and not _EITHER_MARK.fullmatch(cell) for cell in head):
            if mark == "." or not pc.any(pc.match_substring(cells, ".")).as_py():
                return _cast(
                    cells if mark == "." else pc.replace_substring(cells, ",", "."), pa.float64()
                ), mark
    except pa.ArrowInvalid:
        pass
    return None


def readings(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's value with a decimal point and with a decimal comma; NaN where it has none.

    >>> point, comma = readings(pa.array(["1,234", "1.234,5", "(7)"]))
    >>> point.tolist(), comma.tolist()
    ([1234.0, nan, -7.0], [1.234, 1234.5, -7.0])
    """
    if pc.any(pc.match_substring_regex(cells, r"[^-+\d.,eE]|-$")).as_py():
        for sign, pattern, replacement in _REWRITES:
            if pc.any(pc.match_substring_regex(cells, sign)).as_py():
                cells = pc.replace_substring_regex(cells, pattern, replacement)
    return _read(cells, ".", ","), _read(cells, ",", ".")


def unit_of(cells: pa.Array) -> str:
    """The word that follows the number in every cell, as in "12 kg", or "" if there is no such word."""
    match = re.fullmatch(r"[-+]?[\d.,]+\s*([^\d\s.,%]{1,12})", cells[0].as_py())
    return match[1] if match and pc.all(pc.ends_with(cells, match[1])).as_py() else ""


def without_unit(cells: pa.Array, unit: str) -> pa.Array:
    bare = pc.utf8_rtrim_whitespace(pc.utf8_slice_codeunits(cells, 0, -len(unit)))
    return pc.if_else(pc.ends_with(cells, unit), bare, cells)


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    # Arrow pays for every cell that fails, so a column of words is found out on its first few.
    cells[:100].cast(kind)
    return cells.cast(kind)


def _read(cells: pa.Array, decimal: str, thousands: str) -> np.ndarray:
    group = f"(?:[{thousands}'\u2019]|{_SPACE})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
    if decimal == ",":
        whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    number = rf"(?i)^[-+]?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf|infinity)$"
    valid = pc.if_else(pc.match_substring_regex(cells, number), cells, None)
    if pc.any(pc.match_substring_regex(valid, group)).as_py():
        valid = pc.replace_substring_regex(valid, group, "")
    return pc.replace_substring(valid, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
