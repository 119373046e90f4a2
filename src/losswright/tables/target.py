"""`fit_target`: which kind of target a column of labels is, and which classes it has."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from losswright.errors import InputError
from losswright.phrases import listed, quoted
from losswright.reading import numbers
from losswright.reading.limits import MAX_CLASSES
from losswright.reading.series import as_numbers, as_series, kind_of
from losswright.tables import spellings
from losswright.tables.targets import KINDS, Classes, Levels, Number
from losswright.tables.targets.base import Label as Label
from losswright.tables.targets.base import Target as Target
from losswright.tables.targets.base import has_label as has_label
from losswright.tables.targets.base import refuse_gaps
from losswright.tables.targets.number import refuse_unscorable
from losswright.tables.task import guess_task


def fit_target(
    series: Any,
    features: np.ndarray | None = None,
    *,
    task: str | None = None,
    order: Sequence[Label] | str | None = None,
) -> Target:
    """Find the classes and, unless `task` names it, the kind. Every row must have a label.

    >>> target = fit_target(["high", "low", "High ", "mid"], order=["low", "mid", "high"])
    >>> target.task, target.encode(["mid", "low"]).tolist(), target.decode([2]).tolist()
    ('ordinal', [1, 0], ['high'])
    """
    series = as_series(series, "target")
    name = str(series.name)
    if task not in (None, *KINDS):
        raise InputError(f"--task takes one of {listed(KINDS)}, not {quoted(task)}.")
    if kind_of(series) in ("date", "time"):
        raise InputError(f"The target {quoted(name)} holds dates or times. Turn them into numbers first.")
    refuse_gaps(name, series)
    order = order.split(",") if isinstance(order, str) else [] if order is None else list(order)
    if not order and task is None and getattr(series.dtype, "ordered", False):
        order = series.cat.remove_unused_categories().cat.categories.tolist()

    if task is not None or order:
        kind, reason = (KINDS[task], "as asked") if task else (Levels, "its levels have a given order")
    elif kind_of(series) == "verbatim" or (amounts := _amounts(series)) is None:
        kind, reason = Classes, "its labels are not amounts"
    else:
        kind, reason = guess_task(amounts, features, name)
    if kind is Number:
        if order:
            raise InputError("--order ranks levels, which --task regression does not have. Drop one of them.")
        Number(name).encode(series)
        return Number(name, reason)

    labels, notes = _levels(name, series, order)
    values = _amounts(pd.Series(labels))
    if order and values is not None:
        # A scale that runs downwards keeps its distances.
        values = next((each for each in (values, -values) if (np.diff(each) > 0).all()), None)
    elif values is not None and (kind.has_distances or kind_of(series) != "text"):
        labels, values = [labels[index] for index in np.argsort(values)], np.sort(values)
    elif kind.has_distances and not order and kind_of(series) != "boolean":
        raise InputError(
            f"The levels of {quoted(name)} are words: {listed(labels)}. "
            "List them from lowest to highest, as in --order low,mid,high."
        )
    values = np.arange(len(labels), dtype=float) if values is None else values
    if kind.has_distances:
        refuse_unscorable(name, values)
    return kind(name, reason, tuple(labels), tuple(values.tolist()), notes=tuple(notes))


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
    # A label comes back as it was written most often, spaces included.
    labels = {spellings.spell(value): _plain(value) for value in series.value_counts().index[::-1].tolist()}
    listing = list(map(spellings.spell, order))
    merged = {} if kind_of(series) == "verbatim" else spellings.strays(counts)
    merged = {stray: usual for stray, usual in merged.items() if not {stray, usual} <= {*listing}}
    notes = [spellings.merging_note(name, merged)] if merged else []
    if kind_of(series) == "text" and series.nunique() > len(written):
        respaced = set(series.unique()) - {labels[text] for text in written}
        notes.append(
            f"Took the label {listed(sorted(map(str, respaced)))} as the one that differs from it in its spaces alone."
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
    return value if isinstance(value, str | int | float) else spellings.spell(value)
