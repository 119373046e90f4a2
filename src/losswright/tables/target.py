"""The column to predict: its task, its levels, and the way from labels to indices and back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from losswright.errors import InputError
from losswright.options import TASKS
from losswright.phrases import counted, listed, quoted
from losswright.reading import numbers
from losswright.reading.columns import Context
from losswright.reading.layout import Form
from losswright.reading.limits import MAX_CLASSES
from losswright.reading.series import as_numbers, as_series, kind_of, type_series
from losswright.tables import spellings
from losswright.tables.task import guess_task

Label = str | int | float | bool


@dataclass(frozen=True)
class Target:
    """What is predicted.

    >>> target = Target.fit(["high", "low", "High ", "mid"], None, order=["low", "mid", "high"])
    >>> target.task, target.encode(["mid", "low"]).tolist(), target.decode([2]).tolist()
    ('ordinal', [1, 0], ['high'])
    """

    name: str
    task: str
    reason: str
    labels: tuple[Label, ...] = ()  # the levels as the user wrote them, in order
    values: tuple[float, ...] = ()  # each level's number; its position, where the levels are words
    notes: tuple[str, ...] = field(default=(), compare=False)  # on the fitting; not saved

    @classmethod
    def fit(
        cls,
        series: Any,
        features_matrix: np.ndarray | None = None,
        *,
        task: str | None = None,
        order: Sequence[Label] | str | None = None,
    ) -> "Target":
        """Find the levels and, unless it is given, the task. Every row must have a label."""
        series = as_series(series, "target")
        name = str(series.name)
        if task not in (None, *TASKS):
            raise InputError(f"--task takes one of {listed(TASKS)}, not {quoted(task)}.")
        if kind_of(series) in ("date", "time"):
            raise InputError(f"The target {quoted(name)} holds dates or times. Turn them into numbers first.")
        _refuse_gaps(name, series)
        order = order.split(",") if isinstance(order, str) else [] if order is None else list(order)
        if not order and task is None and getattr(series.dtype, "ordered", False):
            order = series.cat.remove_unused_categories().cat.categories.tolist()
        if order and task == "regression":
            raise InputError("--order ranks levels, which --task regression does not have. Drop one of them.")

        amounts = None if order else _amounts(series)
        if task is not None or order:
            task, reason = task or "ordinal", "as asked" if task else "its levels have a given order"
        elif amounts is None or kind_of(series) == "verbatim":
            task, reason = "classification", "its labels are not amounts"
        else:
            task, reason = guess_task(amounts, features_matrix)
        if task == "regression":
            target = cls(name, task, reason)
            target.encode(series)
            return target

        labels, notes = _levels(name, series, order)
        values = _amounts(pd.Series(labels))
        if order:
            values = values if values is not None and (np.diff(values) > 0).all() else None
        elif values is not None and (task == "ordinal" or kind_of(series) != "text"):
            labels, values = [labels[index] for index in np.argsort(values)], np.sort(values)
        elif task == "ordinal" and kind_of(series) != "boolean":
            raise InputError(
                f"The levels of {quoted(name)} are words: {listed(labels)}. "
                "List them from lowest to highest, as in --order low,mid,high."
            )
        values = np.arange(len(labels), dtype=float) if values is None else values
        return cls(name, task, reason, tuple(labels), tuple(values.tolist()), tuple(notes))

    def encode(self, series: Any) -> np.ndarray:
        """Each label's index as int64, or for regression its value as float64."""
        series = as_series(series, self.name)
        _refuse_gaps(self.name, series)
        if self.task == "regression":
            typed, _ = type_series({self.name: series}, {self.name: Form("number")}, Context())
            _refuse_gaps(self.name, typed[self.name])
            return as_numbers(typed[self.name]).copy()
        indices = self.locate(series)
        if (indices < 0).any():
            unknown = series[indices < 0].unique()
            raise InputError(
                f"{quoted(self.name)} has the label {listed(unknown)}, "
                f"which is none of {listed(self.labels)}."
            )
        return indices

    def locate(self, series: pd.Series) -> np.ndarray:
        """Each label's index, or -1 for one that is not among the levels."""
        codes, written = spellings.factorize(series)
        return np.append(spellings.locate(written, list(map(spellings.spell, self.labels))), -1)[codes]

    def decode(self, indices: Any) -> np.ndarray:
        """The labels at these indices. For regression, the values themselves."""
        if self.task == "regression":
            return np.asarray(indices, dtype=np.float64)
        return pd.Series(self.labels).to_numpy()[np.asarray(indices, dtype=np.int64)]

    def to_dict(self) -> dict[str, Any]:
        described = {"name": self.name, "task": self.task, "reason": self.reason}
        return described | {"labels": list(self.labels), "values": list(self.values)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Target":
        return cls(data["name"], data["task"], data["reason"], tuple(data["labels"]), tuple(data["values"]))


def has_label(series: pd.Series) -> np.ndarray:
    """Which rows hold a label, rather than a gap, a blank or an infinity."""
    if kind_of(series) == "number":
        return np.isfinite(as_numbers(series))
    return spellings.factorize(series)[0] >= 0


def _refuse_gaps(name: str, series: pd.Series) -> None:
    if gaps := int((~has_label(series)).sum()):
        raise InputError(
            f"The target {quoted(name)} is NaN, blank or infinite in {counted(gaps, 'row')}. "
            "Leave such rows out."
        )


def _amounts(series: pd.Series) -> np.ndarray | None:
    """The labels as numbers, if they all are numbers, even ones kept as text."""
    if kind_of(series) == "number":
        return as_numbers(series)
    codes, written = spellings.factorize(series)
    cells = pa.array(written, pa.string())
    amounts = numbers.readings(cells)[0]
    return amounts[codes] if np.isfinite(amounts).all() and not numbers.differ_by_zeros(cells) else None


def _levels(name: str, series: pd.Series, order: Sequence[Label]) -> tuple[list[Label], list[str]]:
    """The distinct labels, sorted or in the given order, and notes on those that were merged."""
    codes, written = spellings.factorize(series)
    if len(written) > MAX_CLASSES:
        raise InputError(
            f"The target {quoted(name)} has {len(written):,} classes, and the limit is {MAX_CLASSES:,}. "
            "If it is an amount, pass --task regression; otherwise check --target, or merge rare classes."
        )
    counts = spellings.tally(codes, written)
    firsts = series.iloc[np.unique(codes, return_index=True)[1]].tolist()
    labels = {text: _plain(value) for text, value in zip(written, firsts, strict=True)}
    listing = list(map(spellings.spell, order))
    merged = {} if kind_of(series) == "verbatim" else spellings.strays(counts)
    merged = {stray: usual for stray, usual in merged.items() if not {stray, usual} <= {*listing}}
    notes = [spellings.merging_note(name, merged)] if merged else []
    if kind_of(series) == "text" and series.nunique() > len(written):
        respaced = set(series.unique()) - {*labels.values()}
        notes.append(
            f"Took the label {listed(sorted(map(str, respaced)))} as the one written without spaces."
        )
    kept = sorted(text for text in written if text not in merged)
    if not order:
        return [labels[text] for text in kept], notes
    if len(set(listing)) < len(listing):
        raise InputError(f"--order names a level twice: {listed(listing)}.")
    positions = spellings.locate(kept, listing)
    if unlisted := [text for text, position in zip(kept, positions, strict=True) if position < 0]:
        raise InputError(f"--order lacks {listed(unlisted)}, which {quoted(name)} holds. List every level.")
    found = {position: labels[text] for text, position in zip(kept, positions.tolist(), strict=True)}
    if unused := [text for position, text in enumerate(listing) if position not in found]:
        notes.append(f"No row has the level {listed(unused)} of --order.")
    amounts = _amounts(pd.Series(listing)) if kind_of(series) == "number" else None
    spare = listing if amounts is None else pd.Series(amounts).convert_dtypes().tolist()
    return [found.get(position, label) for position, label in enumerate(spare)], notes


def _plain(value: Any) -> Label:
    """A label that JSON can hold."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str):
        return value.strip()
    return value if isinstance(value, int | float) else spellings.spell(value)
