"""Dates and times of day as people write them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

ORDERS = ("dmy", "mdy")

_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_TAIL = rf"(?:(?:t|,? +){_CLOCK}(?: ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?))?)?$"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR_FIRST = rf"(?i)^(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TAIL}|(?:19|20)\d\d-(?:0\d|1[0-2])$)"
# Dots need a full year or padded parts, which sets dates apart from version numbers.
_YEAR_LAST = rf"(?i)^(?:\d\d?[-/]\d\d?[-/](?:\d\d)?|\d\d?\.\d\d?\.\d\d|\d\d\.\d\d\.)\d\d{_TAIL}"
_NAMED_MONTH = (
    rf"(?i)^(?:[a-z]{{3,9}},? )?(?:{_DAY}[-. ]+{_MONTH}[-, ]+(?:\d\d)?|{_MONTH}[- ]{_DAY}[-, ]+\d\d"
    rf"|{_MONTH}[- ]\d\d)\d\d{_TAIL}"
)
_PARTS = (
    rf"(?i)^(?P<day>.*?)(?:(?:t|,? +)(?P<clock>{_CLOCK}) ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d*))?)?$"
)
_TIME = rf"(?i)^(?:{_CLOCK}|\d\d\.\d\d\.\d\d)$"


def readings(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's moment with the day first and with the month first; NaT where it has none.

    Moments with a time zone are given in UTC.
    """
    dated = pc.if_else(_matches(cells, "|".join((_YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH))), cells, None)
    day, clock, sign, hours, minutes = pc.extract_regex(dated, _PARTS).flatten()
    # Days repeat even where moments do not, so the slow parsing is done once for each.
    days = day.fill_null("").dictionary_encode()
    shift = np.where(_matches(clock, "."), times(clock), np.timedelta64(0, "us"))
    zone = (60 * _number(hours) + _number(minutes)) * np.where(_matches(sign, "-"), -1, 1)
    shift -= zone.astype("timedelta64[m]")
    day_first, month_first = (values[days.indices.to_numpy()] + shift for values in _days(days.dictionary))
    return day_first, month_first


def _days(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    cells = pc.replace_substring_regex(cells, r"^(\d\d?\D\d+\D)(69|[7-9]\d)$", r"\119\2")
    cells = pc.replace_substring_regex(cells, r"^(\d\d?\D\d+\D)(\d\d)$", r"\120\2")
    day_first, month_first = (
        _parse(pc.replace_substring_regex(cells, r"^(\d\d?)\D(\d+)\D(\d{4})$", year_first))
        for year_first in (r"\3-\2-\1", r"\3-\1-\2")
    )
    # Nobody who writes dates with dots puts the month first.
    month_first[_matches(cells, r"^\d\d?\.\d") & ~np.isnat(day_first)] = np.datetime64("NaT")
    return day_first, month_first


def times(cells: pa.Array) -> np.ndarray:
    """Each cell's time since midnight; NaT where it has none."""
    result = np.full(len(cells), np.timedelta64("NaT"), dtype="timedelta64[us]")
    found = _matches(cells, _TIME)
    if found.any():
        clock = pc.replace_substring_regex(cells.filter(found), r"^(\d\d)\.(\d\d)\.", r"\1:\2:")
        pattern = r"(?P<h>\d+):(?P<m>\d+):?(?P<s>[\d.]*) ?(?P<half>[ap]?)"
        hours, minutes, seconds, half = pc.extract_regex(
            pc.replace_substring(pc.utf8_lower(clock), ",", "."), pattern
        ).flatten()
        hour, minute, second = map(_number, (hours, minutes, seconds))
        hour = np.where(_matches(half, "."), hour % 12 + 12 * _matches(half, "p"), hour)
        total = np.where((minute < 60) & (second < 61), hour * 3600 + minute * 60 + second, np.nan)
        result[found] = np.round(total * 1e6).astype("timedelta64[us]")
    return result


def look_dated(cells: pa.Array) -> np.ndarray:
    """Which cells have the shape of a date or a time."""
    return _matches(cells, "|".join((_YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH, _TIME)))


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _number(digits: pa.Array) -> np.ndarray:
    return pc.utf8_lpad(digits.fill_null(""), 1, "0").cast(pa.float64()).to_numpy()


def _parse(days: pa.Array) -> np.ndarray:
    # pandas would swap the day with a month that is past 12.
    days = pc.if_else(_matches(days, r"^\d{4}\D(?:1[3-9]|[2-9]\d)\D"), None, days)
    parsed = pd.to_datetime(days.to_pandas(), format="mixed", errors="coerce", cache=False)
    return parsed.to_numpy("datetime64[us]", copy=True)
