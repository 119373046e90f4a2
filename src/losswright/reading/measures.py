"""Numbers with a unit after them, as in "12 kg"."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from losswright.reading import numbers

# Only units of one meaning: a ton, a gallon and a month each have several sizes.
_QUANTITIES: tuple[dict[str, float], ...] = (
    {"mg": 1e-3, "g": 1, "kg": 1e3, "lb": 453.59237, "lbs": 453.59237},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600},
    {"ml": 1, "mL": 1, "cl": 10, "l": 1e3, "L": 1e3},
)


def unit_of(cells: pa.Array) -> str:
    """The word that follows the number in most of these distinct cells, or else "".

    Units that convert into each other count together, as the commonest of them.
    """
    # What follows a point at once is a file's suffix, as in 12.png.
    pattern = r"[-+]?\d([\d.,]*)(?:(?<=\d)|\s+)([^-+/:\d\s.,%][^\d\s]{0,11}[23]?)"
    found = [match for cell in cells.to_pylist() if (match := re.fullmatch(pattern, cell))]
    if not found:
        return ""
    counts = Counter(match[2] for match in found)
    unit = counts.most_common(1)[0][0]
    count = sum(counts[other] for other in _factors(unit))
    # A few whole numbers with a word, such as "36 months" and "60 months", are better left as categories.
    are_amounts = count > 12 or (count > 4 and any("." in match[1] or "," in match[1] for match in found))
    return unit if are_amounts and count > 0.8 * len(cells) else ""


def readings(cells: pa.Array, unit: str) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's value in this unit, with a decimal point and with a decimal comma.

    >>> readings(pa.array(["1.5 kg", "250 g", "7", "3 m"]), "kg")[0].tolist()
    [1.5, 0.25, 7.0, nan]
    """
    if not unit:
        return numbers.readings(cells)
    factors = np.ones(len(cells))
    for other, factor in _factors(unit).items():
        if (is_other := _are_in(cells, other)).any():
            bare = pc.utf8_rtrim_whitespace(pc.utf8_slice_codeunits(cells, 0, -len(other)))
            cells, factors[is_other] = pc.if_else(is_other, bare, cells), factor
    point, comma = numbers.readings(cells)
    return point * factors, comma * factors


def other_units(cells: pa.Array, unit: str) -> list[str]:
    """The units among these cells that `readings` converts."""
    return [other for other, factor in _factors(unit).items() if factor != 1 and _are_in(cells, other).any()]


def _factors(unit: str) -> dict[str, float]:
    sizes = next((quantity for quantity in _QUANTITIES if unit in quantity), {unit: 1})
    return {other: size / sizes[unit] for other, size in sizes.items()}


def _are_in(cells: pa.Array, unit: str) -> np.ndarray:
    return pc.match_substring_regex(cells, rf"[\d\s\pZ.,]\Q{unit}\E$").to_numpy(zero_copy_only=False)
