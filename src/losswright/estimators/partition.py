"""Dealing rows into parts, so that each part holds every kind of label and related rows stay together."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from losswright.errors import InputError

_HOLDOUT_PARTS = 7
_STRATA_OF_NUMBERS = 10
_TRUSTED_ROWS_TO_CHOOSE_BY = 10


class Split(NamedTuple):
    """Rows to learn from, rows that pick the epoch and the setting, and rows that only score."""

    train: np.ndarray
    holdout: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Dealer:
    """What a split must respect. Each field has one value a row."""

    strata: np.ndarray
    scored: np.ndarray  # whether the row's label is believed
    units: np.ndarray | None = None  # rows of one unit are never parted
    time: np.ndarray | None = None

    @staticmethod
    def of(y: np.ndarray, scored: np.ndarray, units: np.ndarray | None, time: np.ndarray | None) -> "Dealer":
        """Stratify by class, or by the decile of a numeric target, and by trust."""
        if y.dtype.kind == "f":
            y = np.searchsorted(np.sort(y), y) * _STRATA_OF_NUMBERS // len(y)
        return Dealer(y + (y.max() + 1) * scored, scored, units, time)

    @staticmethod
    def unlabelled(rows: int, units: np.ndarray | None) -> "Dealer":
        return Dealer(np.zeros(rows, dtype=np.int64), np.ones(rows, dtype=bool), units)

    def deal(self, rows: np.ndarray, parts: int, random: np.random.Generator) -> np.ndarray:
        """Each row's part. Unlike scikit-learn's splitters, this takes classes rarer than ``parts``."""
        if self.units is None:
            shuffled = random.permutation(len(rows))
            part = np.empty(len(rows), dtype=np.int64)
            part[shuffled[np.argsort(self.strata[rows[shuffled]], kind="stable")]] = (
                np.arange(len(rows)) % parts
            )
            return part
        _, first, unit, sizes = np.unique(self.units[rows], True, True, True)
        order = np.lexsort((random.random(len(sizes)), -sizes, self.strata[rows[first]]))
        # Each round gives every part one unit, in a new order: sorting by size alone would repeat the deal.
        rounds = random.permuted(np.tile(np.arange(parts), (len(order) // parts + 1, 1)), axis=1)
        part = np.empty(len(order), dtype=np.int64)
        part[order] = rounds.ravel()[: len(order)]
        return part[unit]

    def one_part(self, rows: np.ndarray, parts: int, random: np.random.Generator) -> np.ndarray:
        """Whether each row is in the one of ``parts`` that is set aside."""
        part = self.deal(rows, parts, random)
        chosen, modest = part[random.integers(len(part))], _modest_parts(part, parts)
        return part == (chosen if chosen in modest else random.choice(modest))

    def split(self, rows: np.ndarray, test: np.ndarray, random: np.random.Generator) -> Split:
        """Set a hold-out aside from the training ``rows``: the latest, if they have times."""
        if self.time is None:
            held = self.one_part(rows, _HOLDOUT_PARTS, random)
            return self.checked(rows[~held], rows[held], test)
        times = self.time[rows]
        cut = np.sort(times)[-max(1, len(rows) // _HOLDOUT_PARTS)]
        held = times >= cut if cut > times.min() else times > cut
        return self.checked(self.apart(rows[~held], rows[held]), rows[held], test)

    def holdouts(self, rows: np.ndarray, count: int, random: np.random.Generator) -> list[Split]:
        """Splits of all ``rows`` whose hold-outs overlap as little as they can. The hold-out is also the test."""
        part = self.deal(rows, _HOLDOUT_PARTS, random)
        held = [part == number for number in np.resize(_modest_parts(part, _HOLDOUT_PARTS), count)]
        return [self.checked(rows[~chosen], rows[chosen], rows[chosen]) for chosen in held]

    def apart(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Those of ``rows`` whose unit has no row among ``others``."""
        return rows if self.units is None else rows[~np.isin(self.units[rows], self.units[others])]

    def checked(self, train: np.ndarray, holdout: np.ndarray, test: np.ndarray) -> Split:
        """The split, judged by trusted rows wherever there are enough."""
        if not len(train) or not len(holdout):
            raise InputError(
                "A training part has too few rows, groups or different times to set a hold-out aside. "
                "Give more data, or check --folds, --group and --time."
            )
        trusted = holdout[self.scored[holdout]]
        enough = len(trusted) >= _TRUSTED_ROWS_TO_CHOOSE_BY
        return Split(train, trusted if enough else holdout, test)


def _modest_parts(part: np.ndarray, parts: int) -> np.ndarray:
    """The parts that may be set aside. One huge group must not take most rows away from training."""
    names, sizes = np.unique(part, return_counts=True)
    return names[sizes <= max(sizes.min(), 2 * len(part) / parts)]
