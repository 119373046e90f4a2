"""Whether the target changes with a date in ways that the features do not explain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from losswright.tables.linear import residuals, separates_classes, strongest_inputs
from losswright.tables.resemblance import Rows, intraclass_correlation, sums_by_code

_SAMPLED_ROWS = 20_000
_MOST_SLOPES, _MOST_SERIES = 12, 6
_LEAST_SHARE = 0.02
_LIFETIME_DAYS = 25 * 365


class Drift(NamedTuple):
    """The largest share of the unexplained variance that rows close in time have in common, or 0."""

    share: float
    has_trend: bool  # whether whole thirds of the period differ


def measure_drift(
    rows: Rows, name: str, days: np.ndarray, series: Sequence[np.ndarray], groups: np.ndarray | None = None
) -> Drift:
    """Compare a linear model's errors within stretches of `days`, from the column `name`, and between them.

    Errors that rows close in time share are what random folds let a model copy from a test row's
    neighbours. They are sought over the whole table, in each feature's slope, and within each of `series`
    (such as the stores of a panel). With `groups`, one row stands for each group.
    """
    sample = rows.without_copies[np.isfinite(days[rows.without_copies])]
    if groups is not None:
        sample = sample[np.sort(np.unique(groups[sample], return_index=True)[1])]
    sample = sample[:_SAMPLED_ROWS]
    days = days[sample]
    if len(sample) < 20 or not np.ptp(days):
        return Drift(0.0, False)
    own = np.arange(rows.encoder.width)[rows.encoder.spans.get(name, slice(0))]
    # A date's first input is its trend. The others are its cycles, which will come round again.
    inputs = strongest_inputs(rows, sample, left_out=own if name in rows.encoder.categorical else own[:1])
    if rows.is_classification and separates_classes(inputs, rows.outcomes[sample]):
        return Drift(0.0, False)
    errors = residuals(inputs, _outcomes(rows, sample))
    whole = np.zeros(len(sample), dtype=np.int64)
    slopes = [errors[:, :1] * column[:, None] for column in inputs.T[:_MOST_SLOPES]]
    tests = [(whole, [errors, *slopes]), *((codes[sample], [errors]) for codes in series[:_MOST_SERIES])]
    has_trend = any(_shared(values, days, codes, [3]) for codes, values in tests)
    if np.ptp(days) > _LIFETIME_DAYS:
        # Over decades, a smooth change is most likely the effect of age, which holds for new rows as well.
        smooth = np.vander((days - days.mean()) / days.std(), 6)
        tests = [(codes, [residuals(smooth, each) for each in values]) for codes, values in tests]
    # A slope is too noisy to measure on the few rows of a short stretch.
    coarse = [_shared(values, days, codes, [3, 12]) for codes, values in tests]
    fine = [_shared(values[:1], days, codes, [60, len(days) // 3]) for codes, values in tests]
    return Drift(max(*coarse, *fine), has_trend)


def _outcomes(rows: Rows, sample: np.ndarray) -> np.ndarray:
    """Amounts without their few extremes. Ranks would bend effects that a linear model could have fitted."""
    if rows.is_classification or rows.y is None:
        return rows.outcomes[sample]
    low, high = np.quantile(rows.y, [0.005, 0.995])
    return rows.y[sample, None].clip(low, high) / (high - low) if low < high else rows.outcomes[sample]


def _shared(values: list[np.ndarray], days: np.ndarray, codes: np.ndarray, counts: list[int]) -> float:
    """The largest intraclass correlation of any of `values`, with each series cut into `counts` stretches."""
    _, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    _, date, per_date = np.unique(days, return_inverse=True, return_counts=True)
    position = (np.cumsum(per_date) - per_date / 2)[date] / len(days)
    centered = [each - (sums_by_code(each, codes) / sizes[:, None])[codes] for each in values]
    cuts = [pd.factorize(codes * count + (position * count).astype(np.int64))[0] for count in counts]
    share = max(intraclass_correlation(each, cut, significant=True) for each in centered for cut in cuts)
    return share if share >= _LEAST_SHARE else 0.0
