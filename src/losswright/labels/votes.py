"""Who gave which label to which item."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Votes:
    """One entry for each answer of a source on an item. Items and sources are numbered from 0, and may have no vote."""

    item: np.ndarray
    source: np.ndarray
    answer: np.ndarray  # a class's number, or a number
    weight: np.ndarray  # a source's votes on one item share a weight of 1: repeating itself adds no evidence
    n_items: int
    n_sources: int

    @classmethod
    def of(cls, item: ArrayLike, source: ArrayLike, answer: ArrayLike, n_items: int = 0) -> "Votes":
        """The votes in one fixed order, so that not even rounding depends on the order of the rows.

        >>> Votes.of(item=[1, 0, 0], source=[0, 0, 0], answer=[2, 1, 0]).weight
        array([0.5, 0.5, 1. ])
        """
        item, source, answer = np.asarray(item, np.intp), np.asarray(source, np.intp), np.asarray(answer)
        n_sources = int(source.max()) + 1
        key = item * n_sources + source
        order = np.lexsort((answer, key))
        key, answer = key[order], answer[order]
        new_voter = np.diff(key, prepend=-1) != 0
        starts = np.flatnonzero(new_voter | np.append(True, answer[1:] != answer[:-1]))
        voter = np.cumsum(new_voter) - 1
        weight = np.diff(starts, append=len(key)) / np.bincount(voter)[voter[starts]]
        n_items = max(n_items, int(item.max()) + 1)
        item, source = np.divmod(key[starts], n_sources)
        return cls(item, source, answer[starts], weight, n_items, n_sources)

    def by_item(self, values: np.ndarray | float = 1.0) -> np.ndarray:
        """The weighted sum of a value of each vote, for each item."""
        return np.bincount(self.item, self.weight * values, self.n_items)

    def by_source(self, values: np.ndarray | float = 1.0) -> np.ndarray:
        return np.bincount(self.source, self.weight * values, self.n_sources)

    @cached_property
    def voters(self) -> np.ndarray:
        """How many sources labelled each item."""
        return self.by_item().round()

    def mean(self) -> np.ndarray:
        """Each item's mean answer, or NaN if it has none."""
        return self.by_item(self.answer) / np.where(self.voters > 0, self.voters, np.nan)

    def tally(self, n_classes: int) -> np.ndarray:
        """The votes for each class, ``(classes, items)``."""
        cells = self.answer * self.n_items + self.item
        return np.bincount(cells, self.weight, n_classes * self.n_items).reshape(n_classes, -1)

    def discount(self, correlation: float) -> np.ndarray:
        """What one of an item's votes is worth, if their errors are so correlated: Kish's design effect."""
        return 1 / (1 + np.maximum(self.voters - 1, 0) * correlation)


def plurality(tally: np.ndarray) -> np.ndarray:
    """Each item's commonest answer, or -1 if it has none. A tie goes to the answer that is commoner overall."""
    preferred = np.argsort(-tally.sum(1).round(6), kind="stable")
    return np.where(tally.any(0), preferred[tally[preferred].round(6).argmax(0)], -1)
