"""The searches for leaks, made for each target on the rows that have its label."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from losswright.tables.encoder import Encoder
from losswright.tables.giveaways import find_giveaways
from losswright.tables.leaks import Found, drift_along, find_splitting
from losswright.tables.resemblance import Rows
from losswright.tables.targets.base import Part
from losswright.tables.timelines import Timeline, find_timelines, without_gaps

Some = np.ndarray | slice


@dataclass(frozen=True, eq=False)
class TargetRows:
    """What any one target calls for, the splits of all of them respect."""

    features: np.ndarray
    encoder: Encoder
    parts: list[Part]

    def find_splitting(
        self,
        columns: Mapping[str, pd.Series],
        groups: np.ndarray | None,
        times: np.ndarray | None,
        *,
        find_group: bool,
        find_time: bool,
    ) -> Found:
        """What an earlier target found is given for the later ones, as if the user had named it."""
        subject, timeline, notes = None, None, list[str]()
        for some, rows in self._each():
            own = {name: values.iloc[some].reset_index(drop=True) for name, values in columns.items()}
            found = find_splitting(
                {
                    name: own[name]
                    for name in own
                    if name not in (subject and subject.name, timeline and timeline.name)
                },
                rows,
                _of(groups, some),
                _of(times, some),
                find_group=find_group and not subject,
                find_time=find_time and not timeline,
            )
            if found.timeline:
                if not (timeline := self._whole(found.timeline.name, columns)):
                    continue
                times = without_gaps(timeline.times)
            if found.subject:
                subject = found.subject
                codes = pd.factorize(columns[subject.name])[0]
                groups = np.where(codes < 0, codes.max() + (codes < 0).cumsum(), codes)
            notes += found.notes
            if (subject or not find_group) and (timeline or not find_time):
                break
        return Found(subject, timeline, list(dict.fromkeys(notes)))

    def have_trend(self, timeline: Timeline, groups: np.ndarray | None) -> bool:
        name, times, days = timeline
        return any(
            drift_along(Timeline(name, times[some], days[some]), rows, _of(groups, some)).has_trend
            for some, rows in self._each()
        )

    def giveaways(self, groups: np.ndarray | None) -> list[str]:
        found = (name for some, rows in self._each() for name in find_giveaways(rows, _of(groups, some)))
        return list(dict.fromkeys(found))

    def _whole(self, name: str, columns: Mapping[str, pd.Series]) -> Timeline | None:
        """That timeline over all rows, if they can be split by it."""
        rows = Rows(self.features, self.encoder, np.arange(len(self.features)))
        return next(iter(find_timelines({name: columns[name]}, rows)), None)

    def _each(self) -> Iterator[tuple[Some, Rows]]:
        """Only the first is kept between searches, since each may hold a copy of the features."""
        yield self._first
        yield from map(self._rows, self.parts[1:])

    @cached_property
    def _first(self) -> tuple[Some, Rows]:
        return self._rows(self.parts[0])

    def _rows(self, part: Part) -> tuple[Some, Rows]:
        some = slice(None) if len(part.rows) == len(self.features) else part.rows
        return some, Rows(self.features[some], self.encoder, part.y, not part.target.has_distances)


def _of(values: np.ndarray | None, some: Some) -> np.ndarray | None:
    return None if values is None else values[some]
