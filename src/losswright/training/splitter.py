"""Splitting rows into parts, so that each part holds every kind of label and related rows stay together."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from losswright.errors import InputError
from losswright.tables.dataset import Dataset
from losswright.training.copies import related_rows

_HOLDOUT_PARTS = 7
_TRUSTED_ROWS_TO_CHOOSE_BY = 10


class Split(NamedTuple):
    """Rows to learn from, rows that pick the epoch and the setting, and rows that only score."""

    train: np.ndarray
    holdout: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Splitter:
    """What a split must respect. Each array has one value a row."""

    strata: np.ndarray
    is_trusted: np.ndarray
    time: np.ndarray | None = None
    groups: np.ndarray | None = None  # rows of one group are never parted
    copies: np.ndarray | None = None  # the same for rows with the same features, where that is no coincidence
    note: str | None = None

    @staticmethod
    def of(dataset: Dataset) -> "Splitter":
        """Stratified by the target and by trust. Groups and copies of a row stay together."""
        strata = dataset.target.strata(dataset.y)
        strata = strata + (strata.max() + 1) * dataset.is_trusted
        return Splitter(strata, dataset.is_trusted, dataset.time, *related_rows(dataset))

    def in_any_order(self) -> "Splitter":
        """For hold-outs from all of time. Rows of one moment stay together, unless there are few moments."""
        if self.time is None:
            return self
        moments = np.unique(self.time, return_inverse=True)[1]
        by_moment = self.groups is None and moments.max() >= 2 * _HOLDOUT_PARTS
        return replace(self, time=None, groups=moments if by_moment else self.groups)

    def partition(self, rows: np.ndarray, parts: int, random: np.random.Generator) -> np.ndarray:
        """Each row's part. Unlike scikit-learn's splitters, this takes classes rarer than ``parts``."""
        if self.groups is None:
            shuffled = random.permutation(len(rows))
            part = np.empty(len(rows), dtype=np.int64)
            part[shuffled[np.argsort(self.strata[rows[shuffled]], kind="stable")]] = (
                np.arange(len(rows)) % parts
            )
            return part
        _, first, group, sizes = np.unique(self.groups[rows], True, True, True)
        order = np.lexsort((random.random(len(sizes)), -sizes, self.strata[rows[first]]))
        # Each round gives every part one group, in a new order: sorting by size alone would repeat the partition.
        rounds = random.permuted(np.tile(np.arange(parts), (len(order) // parts + 1, 1)), axis=1)
        part = np.empty(len(order), dtype=np.int64)
        part[order] = rounds.ravel()[: len(order)]
        return part[group]

    def one_part(self, rows: np.ndarray, parts: int, random: np.random.Generator) -> np.ndarray:
        """Whether each row is in the one of ``parts`` that is set aside."""
        part = self.partition(rows, parts, random)
        chosen, modest = part[random.integers(len(part))], _modest_parts(part, parts)
        return part == (chosen if chosen in modest else random.choice(modest))

    def split(self, rows: np.ndarray, test: np.ndarray, random: np.random.Generator) -> Split:
        """Set a hold-out aside from the training ``rows``: the latest, if they have times."""
        if self.time is None:
            held = self.one_part(rows, _HOLDOUT_PARTS, random)
            return self._checked(rows[~held], rows[held], test)
        times = self.time[rows]
        cut = np.sort(times)[-max(1, len(rows) // _HOLDOUT_PARTS)]
        held = times >= cut if cut > times.min() else times > cut
        return self._checked(self.apart(rows[~held], rows[held]), rows[held], test)

    def holdouts(self, rows: np.ndarray, count: int, random: np.random.Generator) -> list[Split]:
        """Splits of all ``rows`` whose hold-outs overlap as little as they can. The hold-out is also the test."""
        part = self.partition(rows, _HOLDOUT_PARTS, random)
        held = [part == number for number in np.resize(_modest_parts(part, _HOLDOUT_PARTS), count)]
        return [self._checked(rows[~chosen], rows[chosen], rows[chosen]) for chosen in held]

    def apart(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Those of ``rows`` whose group has no row among ``others``."""
        return rows if self.groups is None else rows[~np.isin(self.groups[rows], self.groups[others])]

    def _checked(self, train: np.ndarray, holdout: np.ndarray, test: np.ndarray) -> Split:
        """The split, validated on trusted rows wherever there are enough."""
        if not len(train) or not len(holdout):
            raise InputError(
                "A training part has too few rows, groups or different times to set a hold-out aside. "
                "Give more data, or check --folds, --group and --time."
            )
        trusted = holdout[self.is_trusted[holdout]]
        enough = len(trusted) >= _TRUSTED_ROWS_TO_CHOOSE_BY
        return Split(train, trusted if enough else holdout, test)


def _modest_parts(part: np.ndarray, parts: int) -> np.ndarray:
    """The parts that may be set aside. One huge group must not take most rows away from training."""
    names, sizes = np.unique(part, return_counts=True)
    return names[sizes <= max(sizes.min(), 2 * len(part) / parts)]
