"""Estimates with their intervals on one axis, for the page's bars and the notebook's plot alike."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple


class Bar(NamedTuple):
    middle: float | None
    low: float | None = None
    high: float | None = None


class Axis(NamedTuple):
    """A range that holds zero."""

    start: float
    end: float

    @staticmethod
    def around(intervals: Iterable[Bar]) -> "Axis":
        """It ends at eight times the usual reach, so that one failed loss does not flatten the others."""
        known = [[bound for bound in interval if bound is not None] for interval in intervals]
        reaches = sorted(reach for bounds in known if (reach := max(map(abs, bounds), default=0)))
        if not reaches:
            return Axis(-1, 1)
        most = 8 * reaches[len(reaches) // 2]
        bounds = [0, *(bound for each in known for bound in each)]
        start, end = max(min(bounds), -most), min(max(bounds), most)
        margin = (end - start) / 16
        return Axis(start - margin, end + margin)

    def clamp(self, value: float) -> float:
        return min(max(value, self.start), self.end)

    def percent(self, value: float) -> float:
        """How far along the axis a value lies."""
        return round(100 * (self.clamp(value) - self.start) / (self.end - self.start), 1)


def differences(summary: Mapping[str, Any]) -> tuple[dict[str, Bar], dict[str, Bar]]:
    """Each loss's difference from the baseline, best first; and each reference's."""
    losses, references = (
        {each[key]: Bar(each["diff"], each["diff_low"], each["diff_high"]) for each in summary[part]}
        for part, key in (("results", "loss"), ("references", "model"))
    )
    return losses, references


def total_correlations(summary: Mapping[str, Any]) -> dict[str, Bar]:
    """Each model's total correlation on held-out rows."""
    return {
        each["model"]: Bar(each["total_correlation"], each["low"], each["high"])
        for each in summary["results"]
    }
