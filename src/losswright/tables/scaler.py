"""Imputation and standardisation, fitted on one network's training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from losswright.tables.vocabulary import Vocabulary

_CLIP = 12.0
_FENCE = 20.0
_MIN_INDICATOR_SCALE = 0.25
_MOST_SCALE_RATIO = 4.0


@dataclass(frozen=True, eq=False)
class Scaler:
    """`(x - center) / scale`, clipped to ±12, with 0 for a missing value.

    Center and scale are the mean and the standard deviation, with three exceptions. Values that lie
    20 times the range of the middle 90% outside that range count for neither. A 0/1 column's scale is at
    least 0.25, so that a rare category is at most 4. A column that was constant has scale 0 and gives 0.

    >>> Scaler.fit(np.array([[1.0], [3.0]])).transform(np.array([[3.0], [np.nan], [1e300]])).tolist()
    [[1.0], [0.0], [12.0]]
    """

    center: np.ndarray
    scale: np.ndarray
    vocabularies: tuple[Vocabulary, ...] = ()  # each takes over one column of n-grams

    @classmethod
    def fit(cls, matrix: np.ndarray) -> "Scaler":
        matrix = np.asarray(matrix, dtype=np.float64)
        rows = len(matrix)
        with np.errstate(all="ignore"):
            center, variance, peak = _moments(matrix)
            is_indicator = (np.abs(variance - center * (1 - center)) <= 1e-9 * variance) & (peak <= 1)
            scale = np.sqrt(variance)
            # Comparisons with NaN are false, so gaps and overflows also take the careful way.
            is_tame = (peak < min(36, rows / 3) * variance) & (scale > 1e-9 * np.abs(center))
            careful = np.flatnonzero(~(is_tame | is_indicator))
            if len(careful):
                center[careful], scale[careful], is_indicator[careful] = _fenced_moments(matrix.T[careful])
        floor = np.where(is_indicator & (scale > 0), _MIN_INDICATOR_SCALE, 0.0)
        return cls(center, np.maximum(scale, floor))

    def sharing_scale(self, span: slice) -> "Scaler":
        """With one scale for a vector's entries, since those that vary little tend to matter little.

        No entry moves by more than a factor of 4, in case the vector holds amounts in different units.
        """
        scale, own = self.scale.copy(), self.scale[span]
        if own.any():
            scale[span] = np.clip(np.median(own[own > 0]), own / _MOST_SCALE_RATIO, own * _MOST_SCALE_RATIO)
        return replace(self, scale=scale)

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        """Finite float32 values, of the shape of `matrix`."""
        with np.errstate(all="ignore"):
            centered = np.subtract(matrix, self.center)
            centered /= np.where(self.scale > 0, self.scale, np.inf)
            scaled = centered.astype(np.float32)
        np.clip(scaled, -_CLIP, _CLIP, out=scaled)
        scaled[np.isnan(scaled)] = 0.0
        for vocabulary in self.vocabularies:
            scaled[:, vocabulary.span] = vocabulary.transform(matrix)
        return scaled

    def to_dict(self) -> dict[str, Any]:
        vocabularies = [vocabulary.to_dict() for vocabulary in self.vocabularies]
        return {"center": self.center.tolist(), "scale": self.scale.tolist(), "vocabularies": vocabularies}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Scaler":
        center, scale = (np.array(data[name], dtype=np.float64) for name in ("center", "scale"))
        return cls(center, scale, tuple(map(Vocabulary.from_dict, data.get("vocabularies", ()))))


def scale_tensor(features: Tensor, center: Tensor, scale: Tensor) -> Tensor:
    """`Scaler.transform` in torch's operations, for a module that is exported."""
    return ((features - center) / scale.where(scale > 0, np.inf)).float().clamp(-_CLIP, _CLIP).nan_to_num(0.0)


def _moments(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean, variance and largest squared deviation, in blocks that stay in the cache."""
    rows, width = matrix.shape
    ones = np.ones(rows)
    center = ones @ matrix / rows
    total, peak = np.zeros(width), np.zeros(width)
    step = max(16, 32_768 // max(1, width))
    for start in range(0, rows, step):
        squares = matrix[start : start + step] - center
        squares *= squares
        total += ones[: len(squares)] @ squares
        np.maximum(peak, squares.max(0), out=peak)
    return center, total / rows, peak


def _fenced_moments(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean, standard deviation and being 0/1 for each row of `columns`, without gaps and absurd values."""
    columns[np.isinf(columns)] = np.nan
    columns.sort(axis=1)
    center, scale, is_indicator = np.zeros(len(columns)), np.zeros(len(columns)), np.zeros(len(columns), bool)
    for index, column in enumerate(columns):
        values = column[: column.searchsorted(np.nan)]
        if not len(values) or values[0] == values[-1]:
            continue
        values = _within_fences(values)
        unit = max(-values[0], values[-1])
        shrunk = values / unit
        mean = shrunk.sum() / len(values)
        shrunk -= mean
        center[index], scale[index] = mean * unit, np.sqrt(shrunk @ shrunk / len(values)) * unit
        is_indicator[index] = values[0] == 0 and values[values.searchsorted(0, "right")] == values[-1] == 1
    return center, scale, is_indicator


def _within_fences(values: np.ndarray) -> np.ndarray:
    """The sorted `values` without those far outside the bulk. At least two distinct ones remain."""
    tail = max(1, len(values) // 20) if len(values) > 3 else 0
    low, high = values[tail], values[-1 - tail]
    spread = high - low
    if spread == 0:
        # Nearly all values are one value, so the few others say what a usual distance from it is.
        distances = np.sort(np.abs(values[values != low] - low))
        spread = distances[(len(distances) - 1) // 2]
    start, stop = (
        values.searchsorted(low - _FENCE * spread),
        values.searchsorted(high + _FENCE * spread, "right"),
    )
    return values[start:stop]
