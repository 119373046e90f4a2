"""How much the rows that share a value resemble each other, in their labels and in their features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from losswright.tables.encoder import Encoder

_COMMONEST_CLASSES = 10
_SIGNIFICANT_Z = 4.0  # strict, because a table is tested in many ways


@dataclass(frozen=True, eq=False)
class Rows:
    """An encoded table as the searches for leaks see it. Nothing here depends on the order of the rows."""

    features: np.ndarray
    encoder: Encoder
    y: np.ndarray | None = None
    is_classification: bool = False

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """One number a row for each feature that has one: its value, or its category's number."""
        numbers = {each.name: each.as_number(self.features[:, span]) for each, span in self.encoder.blocks}
        return {name: values for name, values in numbers.items() if values is not None}

    @cached_property
    def outcomes(self) -> np.ndarray:
        """The target as columns of bounded numbers: one for each common class, or else its ranks."""
        assert self.y is not None
        if not self.is_classification:
            return pd.Series(self.y).rank(pct=True).to_numpy()[:, None]
        commonest = np.argsort(-np.bincount(self.y), kind="stable")[:_COMMONEST_CLASSES]
        return (self.y[:, None] == commonest).astype(np.float64)

    @cached_property
    def feature_hashes(self) -> np.ndarray:
        # Integer arithmetic, since a sum of floats may round differently from one row to the next.
        bits = np.ascontiguousarray(self.features).view(np.uint32)
        weights = np.random.default_rng(0).integers(2**63, size=bits.shape[1], dtype=np.uint64)
        return np.einsum("ij,j->i", bits, weights)

    @cached_property
    def hashes(self) -> np.ndarray:
        """Equal for rows with the same features and label."""
        return self.feature_hashes if self.y is None else self.feature_hashes ^ pd.util.hash_array(self.y)

    @cached_property
    def shuffled(self) -> np.ndarray:
        """The rows in a random order that their contents alone decide. Any start of it is a fair sample."""
        copy_number = pd.Series(self.hashes).groupby(self.hashes, sort=False).cumcount().to_numpy(np.uint64)
        return np.argsort(pd.util.hash_array(self.hashes + copy_number))

    @cached_property
    def without_copies(self) -> np.ndarray:
        """`shuffled`, less the rows that copy another. Where equal features have different labels, none does."""
        is_first = ~pd.Series(self.hashes[self.shuffled]).duplicated().to_numpy()
        are_copies = len(pd.unique(self.feature_hashes)) >= 0.95 * is_first.sum()
        return self.shuffled[is_first] if are_copies else self.shuffled


def sums_by_code(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The (codes, columns) sums of the rows of `values` that have each code."""
    return np.column_stack([np.bincount(codes, column) for column in values.T])


def intraclass_correlation(values: np.ndarray, codes: np.ndarray, *, significant: bool = False) -> float:
    """The share of the variance of `values` that rows with one code have in common, beyond chance.

    With `significant`, it is 0 unless an F test leaves no doubt.

    >>> intraclass_correlation(np.array([[1.0], [1.0], [5.0], [5.0]]), np.array([0, 0, 1, 1]))
    1.0
    """
    sizes = np.bincount(codes)
    between_df, within_df = np.count_nonzero(sizes) - 1, len(codes) - np.count_nonzero(sizes)
    if between_df < 1 or within_df < 1:
        return 0.0
    centered = values - values.mean(0)
    total = np.square(centered).sum()
    between = (np.square(sums_by_code(centered, codes)).sum(1) / np.maximum(sizes, 1)).sum()
    within_variance = max(total - between, 0.0) / within_df
    # Paulson's normal approximation to the F test, since scipy takes long to import.
    a, b = 2 / (9 * between_df), 2 / (9 * within_df)
    top, bottom = np.cbrt(between / between_df), np.cbrt(within_variance)
    is_certain = (1 - b) * top - (1 - a) * bottom > _SIGNIFICANT_Z * np.sqrt(a * bottom**2 + b * top**2)
    if total < 1e-12 or top <= bottom or (significant and not is_certain):
        return 0.0
    return float(1 - within_variance / (total / (len(codes) - 1)))


def neighbour_agreement(points: np.ndarray, codes: np.ndarray) -> float:
    """How often a point's nearest neighbour has its code: 0 by chance, and 1 if always."""
    squares = np.square(points).sum(1)
    distances = squares[:, None] + squares - 2 * points @ points.T
    np.fill_diagonal(distances, np.inf)
    nearest, same = distances <= distances.min(1, keepdims=True) + 1e-6, codes[:, None] == codes
    chance = (same.sum(1) - 1).mean() / (len(codes) - 1)
    return float((((nearest & same).sum(1) / nearest.sum(1)).mean() - chance) / (1 - chance))
