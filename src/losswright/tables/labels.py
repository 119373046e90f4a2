"""Which rows have a label, and those labels as the user wrote them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, quoted
from losswright.reading.columns import Context
from losswright.reading.layout import Form, Layout
from losswright.reading.series import kind_of, type_series
from losswright.tables.target import Label, Target, has_label


def training_labels(
    labels: pd.Series, layout: Layout, task: str | None, order: Sequence[Label] | str | None, notes: list[str]
) -> tuple[pd.Series, np.ndarray]:
    """The labels, and the positions of the rows that have one. `layout` is that of their table."""
    if task in (None, "regression") and order is None:
        labels = _with_numbers_read(labels, layout)
    rows = _labelled_rows(labels, notes)
    return _as_written(labels, rows, layout), rows


def scoring_labels(
    labels: pd.Series, layout: Layout, target: Target, y: np.ndarray, trained: Layout, notes: list[str]
) -> tuple[pd.Series, np.ndarray]:
    """The same for a table to score on. `target`, `y` and `trained` describe the training table."""
    if target.task == "regression":
        name = target.name
        form = trained.forms[name] if trained.forms.get(name, Form("")).kind == "number" else Form("number")
        labels = type_series({name: labels}, {name: form}, Context(missing=trained.missing))[0][name].rename(
            name
        )
    rows = _labelled_rows(labels, notes)
    return labels.iloc[rows], rows


def _with_numbers_read(labels: pd.Series, layout: Layout) -> pd.Series:
    """A column that pandas left as text for the sake of a "?" or a decimal comma, as numbers."""
    name = str(labels.name)
    if kind_of(labels) != "text" or name in layout.forms or labels.nunique() <= 20:
        return labels
    typed, forms = type_series({name: labels}, {}, Context())
    return typed[name].rename(name) if forms[name].kind == "number" else labels


def _labelled_rows(labels: pd.Series, notes: list[str]) -> np.ndarray:
    rows = np.flatnonzero(has_label(labels))
    if not len(rows):
        raise InputError(f"The target {quoted(labels.name)} has no value in any row.")
    if len(rows) < len(labels):
        notes.append(f"Left out {counted(len(labels) - len(rows), 'row')} with no label.")
    return rows


def _as_written(labels: pd.Series, rows: np.ndarray, layout: Layout) -> pd.Series:
    """The labels of `rows`, without what typing did to them: 1.0 for 1 among gaps, or True for TRUE."""
    kept = labels.iloc[rows].infer_objects()
    if kept.dtype.kind == "f" and labels.hasnans and not (kept % 1).any() and kept.abs().max() < 2**53:
        return kept.astype(np.int64)
    form = layout.forms.get(str(labels.name))
    if (
        kind_of(kept) == "boolean"
        and form
        and form.kind == "boolean"
        and form.style not in ("", "False/True")
    ):
        return kept.map(dict(zip((False, True), form.style.split("/"), strict=True)))
    return kept
