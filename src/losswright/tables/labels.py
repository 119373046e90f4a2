"""Which rows have a label, and those labels as the user wrote them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from losswright.errors import InputError
from losswright.phrases import counted, listed, quoted
from losswright.reading import numbers
from losswright.reading.context import Context
from losswright.reading.gaps import MISSING_CODES, are_gaps
from losswright.reading.layout import Form, Layout
from losswright.reading.series import as_numbers, kind_of, type_series
from losswright.tables import spellings, units
from losswright.tables.target import Label, Target, has_label
from losswright.tables.targets import KINDS, Number

_FEW_LABELS = 20


def training_labels(
    labels: pd.Series, layout: Layout, task: str | None, order: Sequence[Label] | str | None, notes: list[str]
) -> tuple[pd.Series, np.ndarray]:
    """The labels, and the positions of the rows that have one. `layout` is that of their table."""
    levels = order.split(",") if isinstance(order, str) else [] if order is None else order
    listing = set(map(spellings.spell, levels))
    kind = KINDS.get(task or "")
    are_classes = kind is not None and not kind.has_distances
    if kind_of(labels) == "text":
        none_is_class = (kind is None or are_classes) and not listing
        labels = _without_gaps_among_numbers(labels, listing | ({"None"} if none_is_class else set()))
    if kind in (None, Number) and order is None:
        labels = _with_numbers_read(labels, layout)
    amounts = _amounts(labels)
    codes = [code for code in _codes_for_no_label(amounts, amounts) if f"{code:.0f}" not in listing]
    # Classes have no scale for 999 to be far from, but torch's losses have made -100 mean no label.
    codes = [code for code in codes if code < 0 or not are_classes]
    rows = _labelled_rows(labels, amounts, codes, notes)
    return _as_written(labels, rows, layout), rows


def scoring_labels(
    labels: pd.Series, layout: Layout, target: Target, y: np.ndarray, trained: Layout, notes: list[str]
) -> tuple[pd.Series, np.ndarray]:
    """The same for a table to score on. `target`, `y` and `trained` describe the training table."""
    name, known = target.name, _amounts(pd.Series(target.labels)) if target.labels else y
    if not target.labels:
        form = trained.forms[name] if trained.forms.get(name, Form("")).kind == "number" else Form("number")
        as_read = layout.forms.get(str(labels.name), Form(""))
        typed, forms = type_series({name: labels}, {name: form}, Context(missing=trained.missing))
        labels, form = typed[name].rename(name), form._replace(magnitudes=units.magnitudes(known))
    elif kind_of(labels) == "text":
        labels = _without_gaps_among_numbers(labels, set(map(spellings.spell, target.labels)))
    amounts = _amounts(labels)
    codes = [code for code in _codes_for_no_label(amounts, known) if code not in known]
    rows = _labelled_rows(labels, amounts, codes, notes)
    if not target.labels:
        units.refuse_other_unit(
            name, target.encode(labels.iloc[rows]), forms[name].symbol or as_read.symbol, form
        )
    return labels.iloc[rows], rows


def _without_gaps_among_numbers(labels: pd.Series, classes: set[str]) -> pd.Series:
    """Blank out a "?" or a "-" if all other labels are numbers. Among words it may be a class."""
    codes, written = spellings.factorize(labels)
    cells = pa.array(written, pa.string())
    is_gap = are_gaps(cells)
    is_number = ~np.isnan(np.fmin(*numbers.readings(cells)))
    if not is_number.any() or not (is_gap | is_number).all():
        return labels
    is_gap &= ~np.isin(written, list(classes))
    return labels.mask(np.append(is_gap, False)[codes]).infer_objects() if is_gap.any() else labels


def _with_numbers_read(labels: pd.Series, layout: Layout) -> pd.Series:
    """A column that pandas left as text for the sake of a word or a decimal comma, as numbers."""
    name = str(labels.name)
    if kind_of(labels) != "text" or name in layout.forms or labels.nunique() <= _FEW_LABELS:
        return labels
    typed, forms = type_series({name: labels}, {}, Context(targets=(name,)))
    return typed[name].rename(name) if forms[name].kind == "number" else labels


def _amounts(labels: pd.Series) -> np.ndarray:
    """Each label as a number, or NaN. Categories have none, since they are kept as written."""
    if kind_of(labels) == "number":
        return as_numbers(labels)
    if kind_of(labels) != "text":
        return np.full(len(labels), np.nan)
    codes, written = spellings.factorize(labels)
    return np.append(numbers.readings(pa.array(written, pa.string()))[0], np.nan)[codes]


def _codes_for_no_label(amounts: np.ndarray, known: np.ndarray) -> list[float]:
    """The values such as -100 or 999 that lie far from the other `known` labels."""
    codes = np.intersect1d(amounts[(amounts <= -9) | (amounts >= 999)], MISSING_CODES).tolist()
    others = known[np.isfinite(known) & ~np.isin(known, codes)]
    if not len(others) or others.min() == others.max():
        return []
    low, high = float(others.min()), float(others.max())
    # Among measurements that are never negative, a code need not be far.
    is_positive = low >= 0 and len(np.unique(others[:1000])) > _FEW_LABELS
    return [
        code for code in codes if max(low - code, code - high) > high - low or (is_positive and code <= -99)
    ]


def _labelled_rows(
    labels: pd.Series, amounts: np.ndarray, codes: list[float], notes: list[str]
) -> np.ndarray:
    rows = np.flatnonzero(has_label(labels) & ~np.isin(amounts, codes))
    if not len(rows):
        raise InputError(f"The target {quoted(labels.name)} has no value in any row.")
    if codes:
        notes.append(
            f"Took {listed(f'{code:.0f}' for code in codes)} in {quoted(labels.name)} as no label, since it lies far "
            f"from the other labels. If it is a label, pass --text {quoted(labels.name)} and the --task."
        )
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
