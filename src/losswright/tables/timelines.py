"""The columns that could put a table's rows in time order, and whether forward splits on one can work."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from losswright.reading.series import TEXT_KINDS, as_numbers
from losswright.tables.resemblance import Rows

_BIRTH_NAME = re.compile(r"(?i)birth|(?<![a-z])(dob|born)(?![a-z])|geburt|naissance|nacimiento")
_PERIOD = r"(19|20)\d\d(-|/|-? ?[QWMH])\d\d?"
_FEWEST_ROWS, _FEWEST_DATES, _MOST_GAPS = 40, 4, 0.1


class Timeline(NamedTuple):
    name: str
    times: np.ndarray  # as `--time` would have them, with NaN for a gap
    days: np.ndarray  # the same order, in days where that is known


def find_timelines(columns: Mapping[str, pd.Series], rows: Rows) -> list[Timeline]:
    """The dates, also those written as 20240131 or 2024-Q1, on which forward splits can be made."""
    found = []
    for name in sorted(columns):
        values, kind = columns[name], rows.encoder.layout.forms[name].kind
        if _BIRTH_NAME.search(name) or values.isna().mean() > _MOST_GAPS:
            continue
        if kind == "date":
            found.append(Timeline(name, as_numbers(values), as_numbers(values)))
        elif kind == "number" and 1900_01_01 <= values.min() <= values.max() <= 2099_12_31:
            dates = pd.to_datetime(
                values.astype("string").str.removesuffix(".0"), format="%Y%m%d", errors="coerce"
            )
            if dates.count() == values.count():
                found.append(Timeline(name, as_numbers(values), as_numbers(dates)))
        elif kind in TEXT_KINDS and re.fullmatch(_PERIOD, str(values[values.first_valid_index()])):
            text = values.astype("string")
            if text.dropna().str.fullmatch(_PERIOD).all() and text.str.len().nunique() == 1:
                ranks = as_numbers(text.rank(method="dense"))
                found.append(Timeline(name, ranks, ranks))
    return [timeline for timeline in found if _can_split(without_gaps(timeline.times), rows)]


def without_gaps(times: np.ndarray) -> np.ndarray:
    """Rows with no time count as the earliest, so they train and are never scored."""
    return np.where(np.isnan(times), np.nanmin(times), times)


def _can_split(times: np.ndarray, rows: Rows) -> bool:
    assert rows.y is not None
    distinct = np.unique(times)
    if len(times) < _FEWEST_ROWS or len(distinct) < _FEWEST_DATES:
        return False
    earlier = rows.y[times < max(np.median(times), distinct[2])]
    return _FEWEST_ROWS / 4 <= len(earlier) <= 0.9 * len(times) and earlier.min() < earlier.max()


def groups_come_and_go(groups: np.ndarray, times: np.ndarray) -> bool:
    """Whether forward splits that also keep groups apart are left with rows to train and to validate on."""
    by_group = pd.Series(times).groupby(groups)
    first, last = by_group.transform("min"), by_group.transform("max")
    quarter, half = np.quantile(times, [0.25, 0.5], method="lower")
    return bool(min((last < quarter).mean(), ((first >= quarter) & (last < half)).mean()) >= 0.05)


def is_panel(groups: np.ndarray, times: np.ndarray) -> bool:
    """Whether the same groups are seen on most dates, as a chain's stores are."""
    date, dates = pd.factorize(times)
    return len(pd.unique(groups * len(dates) + date)) >= 0.5 * len(dates) * (groups.max() + 1)
