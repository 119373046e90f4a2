"""Which rows belong together: those of one group, and those with identical features."""

import math
from typing import NamedTuple

import numpy as np

from losswright.phrases import counted
from losswright.tables.dataset import Dataset
from losswright.tables.near_copies import linked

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
    groups, copies = dataset.groups, copy_codes(dataset, dataset.features, dataset.near_copies)
    repeated = len(copies) - copies.max() - 1
    are_natural = repeated and repeats_are_natural(dataset, copies)
    if dataset.time is not None:
        # A row that recurs later may be no leak: the past will be at hand when the model is used, too.
        note = "With both --time and --group, a split trains on no earlier row of the groups that it tests."
        return Related(groups, None if are_natural else copies, None if groups is None else note)
    if not repeated:
        return Related(groups)
    what = "the features" if dataset.near_copies is None else "the text, picture or features"
    repeats = f"{counted(repeated, 'row')} repeat {what} of another"
    if are_natural:
        return Related(
            groups, None, f"{repeats}. The features form a small grid, so such rows may be split up."
        )
    joined = copies if groups is None else linked(copies, groups)
    if groups is not None and joined.max() + 1 < min(_FEWEST_GROUPS, groups.max() + 1):
        return Related(
            groups, copies, f"{repeats}, across most groups. Splits keep only the groups together."
        )
    return Related(joined, copies, f"{repeats}. Such rows stay on one side of every split.")


def copy_codes(dataset: Dataset, features: np.ndarray, near_copies: np.ndarray | None) -> np.ndarray:
    """The same number for rows whose features are the same, their dates aside, and for ``near_copies``."""
    if spans := _times(dataset).values():
        features = np.delete(features, np.r_[tuple(spans)], axis=1)
    flat = np.ascontiguousarray(features.reshape(len(features), -1) + 0)  # adding 0 makes -0.0 equal 0.0
    codes = np.unique(flat.view(f"V{flat[0].nbytes}").ravel(), return_inverse=True)[1]
    return codes if near_copies is None else linked(codes, near_copies)


def repeats_are_natural(dataset: Dataset, copies: np.ndarray) -> bool:
    """Whether the features take so few combinations of values that strangers share them."""
    if copies.max() + 1 < _FEWEST_GROUPS or dataset.encoder is None:
        return bool(copies.max() + 1 < _FEWEST_GROUPS)
    points, times = 1.0, _times(dataset)
    for column, span in dataset.encoder.blocks:
        if column.name in times:
            continue
        if (values := column.as_number(dataset.features[:, span])) is None:
            return False
        levels = len(column.levels or np.unique(values))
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
