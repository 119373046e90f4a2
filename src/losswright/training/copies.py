"""Which rows belong together: those of one group, and those with identical features."""

import math
from typing import NamedTuple

import numpy as np

from losswright.phrases import counted
from losswright.tables.dataset import Dataset

_GRID_POINTS_A_ROW = 100
_GRID_LEVELS = 20
_FEWEST_GROUPS = 10


class Related(NamedTuple):
    """The groups that a split must keep whole, each row's set of copies, and what was decided about those."""

    groups: np.ndarray | None
    copies: np.ndarray | None = None
    note: str | None = None


def related_rows(dataset: Dataset) -> Related:
    """A copy of a test row among the training rows leaks its label, unless repeats are natural."""
    groups, copies = dataset.groups, copy_codes(dataset, dataset.features)
    repeated = len(copies) - copies.max() - 1
    are_natural = repeated and repeats_are_natural(dataset, copies)
    if dataset.time is not None:
        # A row that recurs later may be no leak: the past will be at hand when the model is used, too.
        note = "With both --time and --group, a split trains on no earlier row of the groups that it tests."
        return Related(groups, None if are_natural else copies, None if groups is None else note)
    if not repeated:
        return Related(groups)
    repeats = f"{counted(repeated, 'row')} repeat the features of another"
    if are_natural:
        return Related(
            groups, None, f"{repeats}. The features form a small grid, so such rows may be split up."
        )
    linked = copies if groups is None else _linked(copies, groups)
    if groups is not None and linked.max() + 1 < min(_FEWEST_GROUPS, groups.max() + 1):
        return Related(
            groups, copies, f"{repeats}, across most groups. Splits keep only the groups together."
        )
    return Related(linked, copies, f"{repeats}. Such rows stay on one side of every split.")


def copy_codes(dataset: Dataset, features: np.ndarray) -> np.ndarray:
    """The same number for rows whose features are the same, their dates aside."""
    if spans := _times(dataset).values():
        features = np.delete(features, np.r_[tuple(spans)], axis=1)
    flat = np.ascontiguousarray(features.reshape(len(features), -1) + 0)  # adding 0 makes -0.0 equal 0.0
    return np.unique(flat.view(f"V{flat[0].nbytes}").ravel(), return_inverse=True)[1]


def repeats_are_natural(dataset: Dataset, copies: np.ndarray) -> bool:
    """Whether the features take so few combinations of values that strangers share them."""
    if copies.max() + 1 < _FEWEST_GROUPS or dataset.encoder is None:
        return bool(copies.max() + 1 < _FEWEST_GROUPS)
    points, times = 1.0, _times(dataset)
    for column, span in zip(dataset.encoder.columns, dataset.encoder.spans.values(), strict=True):
        if column.name in times:
            continue
        levels = len(column.levels or np.unique(dataset.features[:, span.start]))
        points *= levels if column.levels or levels <= _GRID_LEVELS else math.inf
        if points > _GRID_POINTS_A_ROW * len(dataset.y):
            return False
    return True


def _times(dataset: Dataset) -> dict[str, slice]:
    """Where the dates and the time lie among the features, unless there is nothing else."""
    if (encoder := dataset.encoder) is None:
        return {}
    spans, forms = encoder.spans, encoder.layout.forms
    times = {name: spans[name] for name in spans if name == dataset.time_column or forms[name].kind == "date"}
    return times if len(times) < len(spans) else {}


def _linked(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Groups such that rows which share either code share a group."""
    from scipy.sparse import coo_array, csgraph

    offset, size = first.max() + 1, first.max() + second.max() + 2
    links = coo_array((np.ones(len(first), dtype=bool), (first, offset + second)), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1][first]
