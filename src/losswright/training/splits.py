"""The splits that a fit asks for: cross-validation, each with an inner hold-out, or hold-outs alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from losswright.errors import InputError
from losswright.tables.dataset import Dataset
from losswright.training.splitter import Split, Splitter

_ROWS_FOR_TEN_FOLDS = 10_000
_ROWS_FOR_REPEATS = 2_000
_PARTS_OF_ONE_SPLIT = 5

Parts = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Splits:
    """The splits in order. Within a repeat, no row is tested twice."""

    splits: list[Split]
    repeats: list[int]  # one a split
    description: str
    splitter: Splitter
    has_tests: bool = True  # whether any rows are kept back to test on

    @property
    def first_repeat(self) -> int:
        """How many splits the first repeat has. Their networks become the model."""
        return self.repeats.count(0)


def holdouts(splitter: Splitter, count: int, seed: int) -> Splits:
    """For a model of all rows: each network sets another seventh aside, and none is left to test on."""
    splitter = splitter.in_any_order()
    splits = splitter.holdouts(np.arange(len(splitter.strata)), count, np.random.default_rng(seed))
    return Splits(splits, [0] * count, "hold-outs", splitter, has_tests=False)


def cross_validation(
    dataset: Dataset, seed: int, folds: int | None = None, repeats: int | None = None, cv: Any = None
) -> Splits:
    """Repeated stratified folds; forward ones where rows have times; or the user's own."""
    splitter, rows = Splitter.of(dataset), len(dataset.y)
    if isinstance(cv, int | np.integer) and cv > 1:
        folds, cv = int(cv), None
    if cv is not None:
        outer, description = _own(cv, dataset), f"the splits of {type(cv).__name__}"
        if any(len(splitter.apart(test, train)) < len(test) for train, test in outer):
            note = "Rows with identical features lie on both sides of cv's splits, which flatters the scores."
            splitter = replace(splitter, note=note)
    elif splitter.time is not None:
        if (repeats or 1) > 1 and "time" not in dataset.found:
            raise InputError("Splits in time order cannot be repeated. Drop --repeats, or raise --folds.")
        outer, description = _forward(splitter, folds or 5), "forward splits in time order"
    elif folds == 1:
        outer = [
            _stratified(splitter, _PARTS_OF_ONE_SPLIT, seed, repeat)[0] for repeat in range(repeats or 1)
        ]
        description = "stratified splits that test on a fifth of the rows"
    else:
        most = rows if splitter.groups is None else len(np.unique(splitter.groups))
        if folds and folds > most and "group" not in dataset.found:
            noun = "rows" if splitter.groups is None else "groups of related rows"
            raise InputError(f"--folds {folds} is more than the table's {most} {noun}. Ask for fewer.")
        folds = min(most, folds or (10 if rows <= _ROWS_FOR_TEN_FOLDS else 5))
        # With one group a fold, another repeat would test the very same rows.
        repeats = repeats or (3 if rows <= _ROWS_FOR_REPEATS and folds < most else 1)
        outer = [parts for repeat in range(repeats) for parts in _stratified(splitter, folds, seed, repeat)]
        description = f"stratified {folds}-fold cross-validation" + f", repeated {repeats} times" * (
            repeats > 1
        )

    outer = [(train, test) for train, test in outer if splitter.is_trusted[test].any()]
    if not outer:
        raise InputError("No split has a row to score on. Check --trusted, --time and cv.")
    splits = [
        splitter.split(train, test, np.random.default_rng([seed, 1, number]))
        for number, (train, test) in enumerate(outer)
    ]
    return Splits(splits, list(_repeats(splits, rows)), description, splitter)


def _stratified(splitter: Splitter, folds: int, seed: int, repeat: int) -> list[Parts]:
    """The training and test rows of each fold."""
    part = splitter.partition(
        np.arange(len(splitter.strata)), folds, np.random.default_rng([seed, 0, repeat])
    )
    return [(np.flatnonzero(part != fold), np.flatnonzero(part == fold)) for fold in np.unique(part)]


def _forward(splitter: Splitter, folds: int) -> list[Parts]:
    """The later half of the rows in ``folds`` blocks, each tested on what came before it."""
    assert splitter.time is not None
    time, ordered = splitter.time, np.sort(splitter.time)
    first = 0.5 if folds > 1 else 1 - 1 / _PARTS_OF_ONE_SPLIT
    cuts = ordered[(np.linspace(first, 1, folds, endpoint=False) * len(time)).astype(int)]
    # A training part needs two different times, one of them for its hold-out.
    distinct = np.unique(ordered)
    cuts = np.unique(np.maximum(cuts, distinct[min(2, len(distinct) - 1)]))
    outer = []
    for start, stop in zip(cuts, [*cuts[1:], np.inf], strict=True):
        test = np.flatnonzero((time >= start) & (time < stop))
        outer.append((splitter.apart(np.flatnonzero(time < start), test), test))
    if not all(len(train) for train, _ in outer):
        raise InputError("Every earlier row shares a group with later ones. Use --time or --group, not both.")
    return outer


def _own(cv: Any, dataset: Dataset) -> list[Parts]:
    y, groups, place = dataset.y, dataset.groups, np.arange(len(dataset.y))
    y = y if y.ndim == 1 else dataset.target.strata(y)
    if not hasattr(cv, "split") or hasattr(cv, "test_fold"):
        # These splits were made beforehand, so they count the rows without a label too.
        place = np.full(dataset.total, -1)
        place[dataset.rows] = np.arange(len(y))
    try:
        given = cv.split(np.zeros((len(y), 1)), y, groups) if hasattr(cv, "split") else cv
        placed = [(place[train], place[test]) for train, test in given]
        outer = [(train[train >= 0], test[test >= 0]) for train, test in placed]
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"cv must be a scikit-learn splitter or (train, test) pairs: {error}") from error
    for train, test in outer:
        if not len(train) or np.isin(test, train).any():
            raise InputError("Each split of cv needs training rows, and none of them among its test rows.")
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise InputError("cv puts rows of one group on both sides. Use a splitter such as GroupKFold.")
    return outer


def _repeats(splits: list[Split], rows: int) -> Iterator[int]:
    repeat, tested = 0, np.zeros(rows, dtype=bool)
    for split in splits:
        if tested[split.test].any():
            repeat += 1
            tested[:] = False
        tested[split.test] = True
        yield repeat
