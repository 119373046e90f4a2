"""What an audit finds."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

LEVEL = 0.9  # of every interval
TAIL = (1 - LEVEL) / 2
Z = float(ndtri(1 - TAIL))


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Findings:
    given: np.ndarray  # an item's label, or its votes' plurality or mean. -1 or NaN if it has no vote
    label: np.ndarray  # the best estimate
    doubt: np.ndarray  # the chance that ``given`` is wrong; NaN if there is none
    certainty: dict[str, np.ndarray]  # of ``label``: confidence, or low and high
    target: np.ndarray  # what a model should train on: probabilities (items, classes), or numbers
    wrong: Interval  # how many given labels are wrong
    lower_bound: bool  # whether ``wrong`` leaves out the mistakes that sources and features share
    sources: dict[str, np.ndarray]
    tolerance: float | None = None  # how far from the truth a number must be to count as wrong
    notes: tuple[str, ...] = field(default=())

    @property
    def flagged(self) -> np.ndarray:
        """The items whose given label is more likely wrong than right."""
        return self.doubt > 0.5


def expected_count(doubt: np.ndarray, least: float, most: float) -> Interval:
    """The sum of the doubts. ``least`` and ``most`` are that sum under other models that fit the data."""
    total, chance = np.nansum(doubt), Z**2 * np.nansum(doubt * (1 - doubt))
    below, above = np.sqrt(chance + np.maximum([total - least, most - total], 0) ** 2)
    return Interval(total, max(total - below, 0), min(total + above, int(np.sum(doubt > 0))))
