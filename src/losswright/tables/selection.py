"""Which columns a network cannot learn from, and why."""

import re
from collections.abc import Mapping
from itertools import islice

import numpy as np

from losswright.reading.limits import MAX_LEVELS

_NEARLY_ALL = 0.95
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z]{2}I[dD]$|(?i:^(unnamed: 0|#|index|idx|row)$)"
)
_COUNTER_NAME = re.compile(r"(?i)(^|[\W_])(no|nr|number|index|idx|row|key)\.?$")
_CALENDAR_NAME = re.compile(r"(?i)(^|[\W_])(year|age)s?($|[\W_])")


def objection_to_numbers(name: str, values: np.ndarray) -> str | None:
    """Why a column with at least one number is no feature, if it is none."""
    present = values[np.isfinite(values)]
    if present.min() == present.max():
        return "constant" if len(present) >= _NEARLY_ALL * len(values) else None
    if len(present) < 5 or (present[:100] % 1).any():
        return None
    is_id, is_counter = _ID_NAME.search(name), _COUNTER_NAME.search(name)
    counts_up = (np.diff(present) == 1).mean() >= 0.8
    span = present.max() - present.min() + 1
    could_be_shuffled = span == len(present) >= 30 and present.min() in (0, 1)
    if not (is_id or is_counter or counts_up or could_be_shuffled):
        return None
    distinct = len(np.unique(present))
    if is_id:
        is_row_id = distinct >= 0.9 * len(present) or (counts_up and distinct > 60)
    elif is_counter:
        # A price index is named like a counter, but measurements this close together would repeat by chance.
        expected_repeats = len(present) ** 2 / (2 * span)
        is_unique = distinct == len(present) and expected_repeats > 10
        is_row_id = is_unique or (counts_up and (distinct >= 0.9 * len(present) or distinct > 60))
    else:
        is_row_id = distinct == len(present) >= 10 and not _CALENDAR_NAME.search(name)
    return "row id" if is_row_id else "id" if is_id and distinct > MAX_LEVELS else None


def objection_to_text(name: str, counts: Mapping[str, int], rows: int) -> str | None:
    """Why a column of text is no feature, if it is none. `counts` has the rows of each distinct value."""
    present, distinct = sum(counts.values()), len(counts)
    if distinct <= 1:
        return "empty" if not distinct else "constant" if present >= _NEARLY_ALL * rows else None
    sample = islice(counts, 200)
    words = np.mean([len(text.split()) for text in sample])
    singles = sum(count == 1 for count in counts.values())
    if distinct == present >= 10 or (distinct > 20 and distinct > present / 2):
        return "free text" if words >= 2 else "row id" if distinct == rows else "values that seldom repeat"
    if words >= 5 and singles >= max(3, distinct / 3):
        return "free text"
    if distinct > MAX_LEVELS and _ID_NAME.search(name):
        return "id"
    # Such as the item in a table of crowd labels, which has a few rows for each.
    return "values that seldom repeat" if distinct > MAX_LEVELS and max(counts.values()) < 10 else None
