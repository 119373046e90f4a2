"""Square tables with shaded cells, for the page and the notebook's plots alike."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from losswright.report.spelling import Scale

# Beyond this many labels, the numbers in the cells no longer fit a phone.
_MOST_SPELLED = 12


class Matrix(NamedTuple):
    """``shades`` run from 0 to 1, where 1 stands for ``darkest``."""

    labels: list[str]
    values: list[list[Any]]
    shades: np.ndarray
    darkest: str
    spell: Callable[[Any], str]

    @property
    def is_small(self) -> bool:
        return len(self.labels) <= _MOST_SPELLED

    @property
    def tints(self) -> np.ndarray:
        """The shades: paler where numbers must be read on them, else stronger so that faint cells show."""
        return 0.55 * self.shades if self.is_small else np.sqrt(self.shades)


def confusion(details: Mapping[str, Any]) -> Matrix:
    """Counts, shaded by their share of the true class, so that a rare class shows as well as a common one."""
    labels, counts = details["confusion"]["labels"], details["confusion"]["counts"]
    known = _numbers(counts)
    shares = known / np.maximum(known.sum(1, keepdims=True), 1)
    most = shares.max() or 1
    return Matrix(labels, counts, shares / most, f"{most:.0%}", _count)


def disagreement(details: Mapping[str, Any]) -> Matrix:
    """The share of rows on which two losses differ, or the mean gap between their predictions."""
    labels, gaps = details["disagreement"]["losses"], details["disagreement"]["matrix"]
    known = _numbers(gaps)
    scale = Scale.fitting(known.ravel().tolist(), percent=not details["has_distances"])
    return Matrix(labels, gaps, known / (known.max() or 1), scale(known.max()), partial(_brief, scale=scale))


def commonest_mistakes(matrix: Matrix, most: int = 10) -> list[dict[str, Any]]:
    """The largest cells off a confusion matrix's diagonal."""
    counts = _numbers(matrix.values)
    np.fill_diagonal(counts, 0)
    cells = zip(*np.divmod(np.argsort(-counts, axis=None, kind="stable")[:most], len(counts)), strict=True)
    return [
        {"true": matrix.labels[true], "predicted": matrix.labels[guess], "rows": int(counts[true, guess])}
        for true, guess in cells
        if counts[true, guess]
    ]


def _numbers(values: list[list[Any]]) -> np.ndarray:
    return np.nan_to_num(np.array(values, dtype=float))


def _count(count: int | None) -> str:
    return _brief(count, Scale(0)) if count and count >= 10_000 else str(count or "")


def _brief(value: float | None, scale: Scale) -> str:
    """A number narrow enough for a cell.

    >>> [_brief(value, Scale(0)) for value in (950, 1234, 171_404, 999_800)]
    ['950', '1.2k', '171k', '1.0M']
    """
    for unit, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value is not None and 0.9995 <= value / unit < 999.5:
            return f"{value / unit:.{int(value < 9.95 * unit)}f}{letter}"
    return scale.bare(value)
