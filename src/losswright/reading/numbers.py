"""Numbers as people write them: either decimal mark, thousands separators, currencies and percentages."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MARKS = (".", ",")

_CODES = "USD EUR GBP CHF JPY CNY INR KRW CAD AUD NZD HKD SGD SEK NOK DKK PLN CZK HUF RUB TRY BRL MXN ZAR"
_CURRENCY = rf"(?:(?:US|R|AU?|CA?|NZ|HK|S|MX)?\$|\p{{Sc}}|{_CODES.replace(' ', '|')}|zł|Kč|kr\b)"
_SAME_CURRENCY = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", "INR": "₹", "KRW": "₩", "RUB": "₽"}
# Each is a cheap test for whether any value needs the rewriting, the pattern, and its replacement.
_REWRITES = (
    ("[\u2212\u2013]", "[\u2212\u2013]", "-"),
    ("^'", "^'", ""),
    (r"^\(", r"^\((.*)\)$", r"-\1"),
    (_CURRENCY, rf"^([-+]?){_CURRENCY} *| *{_CURRENCY}$", r"\1"),
    ("%$", " *%$", "e-2"),
    (r"\d-$", r"^([\d.,]+)-$", r"-\1"),
    (r"\d[dD][-+]\d", r"^([-+]?\d*\.\d+)[dD]([-+]\d+)$", r"\1e\2"),
    ("∞", "∞", "inf"),
)
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def plain(cells: pa.Array) -> tuple[pa.Array, str] | None:
    """The quick way for a column of bare numbers: their values, and the decimal mark that they show."""
    sample = [cell for cell in spread_sample(cells).to_pylist() if cell is not None]
    joined = "".join(sample)
    mark = "," if "," in joined else "." if "." in joined else ""
    is_shown = any(mark in cell and not _EITHER_MARK.fullmatch(cell) for cell in sample)
    if "x" in joined.lower() or (mark and not is_shown):
        return None
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    kind = pa.float64() if mark else pa.int64()
    try:
        # Arrow pays for every cell that fails, so a column of words is found out on its first few.
        cells[:100].cast(kind)
        return cells.cast(kind), mark
    except pa.ArrowInvalid:
        return None


def spread_sample(cells: pa.Array) -> pa.Array:
    """The cells that :func:`plain` takes the decimal mark from."""
    return cells.take(np.arange(0, len(cells), len(cells) // 40 + 1))


def readings(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's value with a decimal point and with a decimal comma; NaN where it has none.

    >>> point, comma = readings(pa.array(["1,234", "1.234,5", "(7)"]))
    >>> point.tolist(), comma.tolist()
    ([1234.0, nan, -7.0], [1.234, 1234.5, -7.0])
    """
    if pc.any(pc.match_substring_regex(cells, r"[^-+\d.,eE]|-$")).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")
        for sign, pattern, replacement in _REWRITES:
            if pc.any(pc.match_substring_regex(cells, sign)).as_py():
                cells = pc.replace_substring_regex(cells, pattern, replacement)
    return _read(cells, ".", ","), _read(cells, ",", ".")


def symbols(cells: pa.Array) -> np.ndarray:
    """Each cell's percent sign or currency, or "" if it has none.

    >>> symbols(pa.array(["5 %", "-$3", "7 EUR", "2"])).tolist()
    ['%', '$', '€', '']
    """
    if not pc.any(pc.match_substring_regex(cells, r"[^-+\d.,eE]")).as_py():
        return np.full(len(cells), "")
    found = pc.extract_regex(pc.utf8_normalize(cells, "NFKC"), f"(?P<symbol>%|{_CURRENCY})").flatten()[0]
    encoded = found.fill_null("").dictionary_encode()
    names = [_SAME_CURRENCY.get(symbol, symbol) for symbol in encoded.dictionary.to_pylist()]
    return np.array(names)[encoded.indices.to_numpy()]


def differ_by_zeros(cells: pa.Array) -> bool:
    """Whether only leading zeros tell some of these distinct cells apart, as with the codes 1 and 01."""
    digits = cells.filter(pc.ascii_is_decimal(cells))
    return len(pc.utf8_ltrim(digits, "0").unique()) < len(digits)


def _read(cells: pa.Array, decimal: str, thousands: str) -> np.ndarray:
    group = f"[{thousands}'\u2019 ]"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal == "." else ""
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+{lakhs})"
    number = rf"(?i)^[-+]?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf|infinity)$"
    valid = pc.if_else(pc.match_substring_regex(cells, number), cells, None)
    if pc.any(pc.match_substring_regex(valid, group)).as_py():
        valid = pc.replace_substring_regex(valid, group, "")
    return pc.replace_substring(valid, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
