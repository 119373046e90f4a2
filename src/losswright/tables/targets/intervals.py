"""Intervals around predicted numbers, by conformal prediction with a width for each row.

A small forest learns from held-out errors how large a row's error tends to be. The held-out errors, each
divided by that size, then say how many such sizes an interval must reach below and above the prediction.
"""

from typing import NamedTuple, Self

import numpy as np

from losswright.metrics import effective_rows
from losswright.tables.scaler import Scaler

COVERAGE = 0.9
_PARTS, _TREES_A_PART, _DEPTH = 5, 10, 8
_ROWS_A_LEAF, _ROWS_A_TREE = 15, 4000
_MOST_ROWS, _MOST_COLUMNS, _ROWS_TO_CHOOSE_BY = 30_000, 128, 1000
_LEAST_SIZE = 0.02  # of the mean size, so that a run of perfect predictions divides nothing by zero


class Forest(NamedTuple):
    """Trees whose nodes lie end to end. A leaf is its own child."""

    roots: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  # (nodes, 2): at most the threshold, and above it
    value: np.ndarray

    @classmethod
    def grown(cls, x: np.ndarray, y: np.ndarray, samples: list[np.ndarray], seed: int) -> Self:
        """An extremely randomised tree for each sample of the rows."""
        from sklearn.tree import ExtraTreeRegressor

        trees = [
            ExtraTreeRegressor(
                max_depth=_DEPTH, min_samples_leaf=_ROWS_A_LEAF, random_state=(seed + n) % 2**32
            )
            .fit(x[rows], y[rows], check_input=False)
            .tree_
            for n, rows in enumerate(samples)
        ]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum(sizes) - sizes
        column, threshold, left, right, value = (
            np.concatenate([getattr(tree, name).ravel() for tree in trees])
            for name in ("feature", "threshold", "children_left", "children_right", "value")
        )
        below = np.stack([left, right], 1) + np.repeat(roots, sizes)[:, None]
        children = np.where(left[:, None] < 0, np.arange(len(left))[:, None], below)
        return cls(roots, column.clip(0), threshold, children, value)

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Each tree's answer, ``(rows, trees)``."""
        nodes, starts = np.tile(self.roots, (len(x), 1)), np.arange(0, x.size, x.shape[1])[:, None]
        for _ in range(_DEPTH):
            is_above = x.take(starts + self.column.take(nodes)) > self.threshold.take(nodes)
            nodes = self.children.take(2 * nodes + is_above)
        return self.value.take(nodes)


def fit_intervals(
    features: np.ndarray,
    rows: np.ndarray,
    predicted: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    seed: int,
) -> dict[str, np.ndarray]:
    """What :func:`intervals` needs, from the held-out predictions of those ``rows``, one fold after another."""
    random = np.random.default_rng([seed, 3])
    floor = 0.0 if truth.min() >= 0 else -np.inf
    some = np.sort(random.permutation(len(truth))[:_MOST_ROWS])
    rows, predicted, errors, weights = (each[some] for each in (rows, predicted, truth - predicted, weights))
    features = features.reshape(len(features), -1)
    # Square roots, capped, keep a few wild errors from deciding the trees' splits.
    root_errors = np.sqrt(np.abs(errors))
    root_errors = np.minimum(root_errors, np.quantile(root_errors, 0.99, method="lower"))
    unit = root_errors.mean() or 1.0
    columns = _telling_columns(features, rows, predicted)
    scaler = Scaler.fit(raw := np.column_stack([predicted, features[np.ix_(rows, columns)]]))
    x = scaler.transform(raw)

    # No row's size comes from a tree that saw its error, or those of its neighbours in time or in a group.
    part = np.arange(len(x)) * _PARTS // len(x)
    left_out = np.repeat(np.arange(_PARTS), _TREES_A_PART)
    others = [np.flatnonzero((part != n) | (len(x) == 1)) for n in left_out]
    forest = Forest.grown(x, root_errors / unit, [random.permutation(o)[:_ROWS_A_TREE] for o in others], seed)
    sizes = _sizes((forest.predict(x) * (part[:, None] == left_out)).sum(1) / _TREES_A_PART)
    fitted = {"columns": columns, "center": scaler.center, "scale": scaler.scale}
    return fitted | forest._asdict() | {"reach": _reach(errors / sizes, weights), "floor": np.array([floor])}


def intervals(fitted: dict[str, np.ndarray], features: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Each row's low and high end. What was never negative in training does not reach below 0."""
    raw = np.column_stack([predicted, features.reshape(len(features), -1)[:, fitted["columns"]]])
    x = np.ascontiguousarray(Scaler(fitted["center"], fitted["scale"]).transform(raw))
    sizes = _sizes(Forest(*(fitted[name] for name in Forest._fields)).predict(x).mean(1))
    ends = predicted[:, None] + sizes[:, None] * fitted["reach"]
    return np.maximum(ends, np.minimum(fitted["floor"], predicted)[:, None])


def _sizes(root_errors: np.ndarray) -> np.ndarray:
    return np.square(root_errors) + _LEAST_SIZE


def _reach(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The errors that a new row falls below, and above, one time in twenty. They enclose 0."""
    # The new row counts as one more, beyond all the others.
    level = (1 + COVERAGE) / 2 * (1 + 1 / effective_rows(weights))
    if level > 1:
        return np.abs(errors).max() * np.array([-1.0, 1.0])
    ends = [np.quantile(side * errors, level, weights=weights, method="inverted_cdf") for side in (-1, 1)]
    return np.maximum(ends, 0) * [-1.0, 1.0]


def _telling_columns(features: np.ndarray, rows: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Of a wide table, those that go most with the prediction. To choose by the errors would flatter them."""
    if features.shape[1] <= _MOST_COLUMNS:
        return np.arange(features.shape[1])
    some = slice(None, None, -(-len(rows) // _ROWS_TO_CHOOSE_BY))
    both = np.column_stack([predicted[some], features[rows[some]]])
    both = Scaler.fit(both).transform(both)
    return np.sort(np.argsort(-np.abs(both[:, 0] @ both[:, 1:]), kind="stable")[:_MOST_COLUMNS])
