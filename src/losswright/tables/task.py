"""Guessing whether a column of numbers holds class codes, ordered levels or amounts."""

import re

import numpy as np

from losswright.reading.limits import MAX_CLASSES
from losswright.tables.scaler import Scaler
from losswright.tables.targets import Classes, Levels, Number, Target

_MAX_ORDINAL_LEVELS = 30
_SAMPLE_ROWS, _SAMPLE_COLUMNS, _TRIPLES = 5_000, 1_000, 4_000
_ORDERED = 0.7
# A few hundred texts are too few to show the order of their ratings.
_RATING_NAME = re.compile(r"(?i)(?<![a-z])(stars|rating)$")


def guess_task(values: np.ndarray, features: np.ndarray | None, name: str = "") -> tuple[type[Target], str]:
    """The kind of a numeric target, and the reason as a phrase."""
    levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    count = len(levels)
    if count <= 2:
        return Classes, "it has two values"
    is_whole = not (levels % 1).any()
    is_repeated = len(values) >= 3 * count
    if not is_whole:
        if count <= _MAX_ORDINAL_LEVELS and is_repeated and not (levels * 4 % 1).any():
            return Levels, f"it has {count} levels on a scale with fractions"
        return Number, f"it has {count:,} different numbers, not all whole"
    if count == 3:
        return Classes, "it has three whole-number levels, too few to tell an order from chance"
    if count > MAX_CLASSES or not is_repeated:
        return Number, f"it has {count:,} different numbers"
    order, separation = (0.0, np.inf) if features is None else _resemblance(features, codes)
    described = f"it has {count} whole-number levels"
    if order >= _ORDERED:
        if count > _MAX_ORDINAL_LEVELS:
            return Number, f"it has {count} different numbers"
        return Levels, f"{described}, and neighbouring ones resemble each other in the features"
    if count <= _MAX_ORDINAL_LEVELS and _RATING_NAME.search(name):
        return Levels, f"{described}, and its name is that of a rating"
    is_numbering = levels[0] in (0, 1) and levels[-1] - levels[0] < 1.1 * count and np.median(counts) >= 5
    if count <= 12 or (separation > 3 and (is_numbering or (features is not None and order < 0.45))):
        if features is None:
            return Classes, f"{described} that look like class codes"
        return Classes, f"{described}, and the features do not put them in that order"
    return Number, f"it has {count} different numbers"


def _resemblance(features: np.ndarray, codes: np.ndarray) -> tuple[float, float]:
    """How well the levels' mean features follow the levels' order, and how far apart those means are.

    The first is the share of triples of levels whose outer two lie furthest apart: 1/3 by chance, 1 along
    a line. The second is the spread of the means over what noise alone would give.
    """
    random = np.random.default_rng(0)
    rows, columns = (
        np.sort(random.choice(size, min(size, most), replace=False))
        for size, most in zip(features.shape, (_SAMPLE_ROWS, _SAMPLE_COLUMNS), strict=True)
    )
    sample = features[np.ix_(rows, columns)]
    sample = Scaler.fit(sample).transform(sample).astype(np.float64)
    _, codes, counts = np.unique(codes[rows], return_inverse=True, return_counts=True)
    means = np.zeros((len(counts), sample.shape[1]))
    np.add.at(means, codes, sample / counts[codes, None])
    noise = np.square(sample - means[codes]).sum() / max(1, len(rows) - len(counts))
    norms = np.square(means).sum(1)
    separation = counts @ norms / max(1, len(counts) - 1) / max(noise, 1e-12)
    # A rare level's mean is far from every other by noise alone, so that part is taken off.
    own = norms - noise / counts
    distance = own[:, None] + own - 2 * means @ means.T
    weights = np.sqrt(counts) / np.sqrt(counts).sum()
    low, middle, high = np.sort(random.choice(len(counts), (3, _TRIPLES), p=weights), axis=0)
    in_order = distance[low, high] > np.maximum(distance[low, middle], distance[middle, high])
    distinct = (low < middle) & (middle < high)
    return float(in_order[distinct].sum() / max(1, distinct.sum())), float(separation)
