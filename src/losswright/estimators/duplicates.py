"""Which rows belong together: those of one group, and those with identical features."""

import math
from typing import NamedTuple

import numpy as np

from losswright.phrases import counted
from losswright.tables import Encoder

_GRID_POINTS_A_ROW = 100
_GRID_LEVELS = 20
_FEWEST_UNITS = 10


class Related(NamedTuple):
    """Each row's unit, or None if every row stands alone, and what was decided about repeated rows."""

    units: np.ndarray | None
    note: str | None = None


def related_rows(features: np.ndarray, encoder: Encoder | None, groups: np.ndarray | None) -> Related:
    """A copy of a test row among the training rows leaks its label, unless repeats are natural."""
    flat = np.ascontiguousarray(features.reshape(len(features), -1) + 0)  # adding 0 makes -0.0 equal 0.0
    _, copies, counts = np.unique(flat.view(f"V{flat[0].nbytes}").ravel(), False, True, True)
    if len(counts) == len(flat):
        return Related(groups)
    repeats = f"{counted(len(flat) - len(counts), 'row')} repeat the features of another"
    if len(counts) < _FEWEST_UNITS or (encoder is not None and _is_small_grid(features, encoder)):
        return Related(groups, f"{repeats}. The features form a small grid, so such rows may be split up.")
    units = copies if groups is None else _linked(copies, groups)
    if groups is not None and units.max() + 1 < min(_FEWEST_UNITS, groups.max() + 1):
        return Related(groups, f"{repeats}, across most groups. Splits keep only the groups together.")
    return Related(units, f"{repeats}. Such rows stay on one side of every split.")


def _is_small_grid(features: np.ndarray, encoder: Encoder) -> bool:
    points = 1
    for column, span in zip(encoder.columns, encoder.spans.values(), strict=True):
        levels = len(column.levels or np.unique(features[:, span.start]))
        points *= levels if column.levels or levels <= _GRID_LEVELS else math.inf  # type: ignore[assignment]
        if points > _GRID_POINTS_A_ROW * len(features):
            return False
    return True


def _linked(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Units such that rows which share either code share a unit."""
    from scipy.sparse import coo_array, csgraph

    offset, size = first.max() + 1, first.max() + second.max() + 2
    links = coo_array((np.ones(len(first), dtype=bool), (first, offset + second)), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1][first]
