"""The one preprocessor: a frame's columns as a matrix of numbers."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, listed, quoted
from losswright.reading.columns import MISSING, Context
from losswright.reading.frames import fold, numbered, suggestion
from losswright.reading.layout import Form, Layout, Table, Template
from losswright.reading.limits import MAX_LEVELS, check_size
from losswright.reading.series import TEXT_KINDS, as_numbers, type_series
from losswright.tables import spellings, units
from losswright.tables.loading import as_table
from losswright.tables.selection import objection_to_numbers, objection_to_text

_DAY_WEEK_YEAR = (1.0, 7.0, 365.2425)


@dataclass(frozen=True)
class Column:
    """One column's part of the matrix.

    With `levels`, it is one 0/1 column for each, "" standing for a missing value. Otherwise it is the
    number itself, then a sine and a cosine for each of `periods`, which for dates and times are in days.
    The number itself is clipped to `bounds`, if there are any.
    """

    name: str
    levels: tuple[str, ...] = ()
    periods: tuple[float, ...] = ()
    bounds: tuple[float, ...] = ()

    @property
    def width(self) -> int:
        return len(self.levels) or 1 + 2 * len(self.periods)

    def encode(self, values: pd.Series, out: np.ndarray) -> None:
        """Fill `out`, a (rows, width) block of zeros."""
        if self.levels:
            positions = self.positions(values)
            known = np.flatnonzero(positions >= 0)
            out[known, positions[known]] = 1.0
            return
        numbers = as_numbers(values)
        out[:, 0] = np.where(np.isinf(numbers), np.nan, numbers)
        if self.bounds:
            out[:, 0] = out[:, 0].clip(self.bounds[0], self.bounds[1])
        for index, period in enumerate(self.periods):
            angle = 2 * np.pi * (numbers % period / period)
            out[:, 1 + 2 * index], out[:, 2 + 2 * index] = np.sin(angle).round(12), np.cos(angle).round(12)

    def positions(self, values: pd.Series) -> np.ndarray:
        """Each row's level, or -1 for a value that has none."""
        codes, written = spellings.factorize(values)
        written = ["" if text in MISSING and text not in self.levels else text for text in written]
        return spellings.locate([*written, ""], self.levels)[codes]


@dataclass(frozen=True)
class Encoder:
    """Which columns are features, and how each becomes numbers. It never sees the target.

    >>> encoder = Encoder.fit(pd.DataFrame({"size": [1.5, 2.5, None], "colour": ["red", "blue", "red"]}))
    >>> encoder.transform(pd.DataFrame({"colour": ["Blue", "green"], "size": [3, None]})).tolist()
    [[3.0, 1.0, 0.0], [nan, 0.0, 0.0]]
    """

    columns: tuple[Column, ...]
    dropped: dict[str, str]
    layout: Layout
    notes: tuple[str, ...] = field(default=(), compare=False)  # on the fitting; not saved

    @property
    def numeric(self) -> list[str]:
        """The columns of numbers, dates, times and booleans."""
        return [column.name for column in self.columns if not column.levels]

    @property
    def categorical(self) -> list[str]:
        return [column.name for column in self.columns if column.levels]

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def spans(self) -> dict[str, slice]:
        """Where each column lies in the matrix."""
        ends = np.cumsum([column.width for column in self.columns]).tolist()
        return {each.name: slice(end - each.width, end) for each, end in zip(self.columns, ends, strict=True)}

    @property
    def template(self) -> Template:
        categories = frozenset(fold(level) for column in self.columns for level in column.levels)
        return Template(self.layout, tuple(self.spans), tuple(self.dropped), categories)

    @classmethod
    def fit(cls, frame: Any, *, select: bool = True, keep: Collection[str] = ()) -> "Encoder":
        """Choose the features. The columns in `keep` always are, and without `select` so is any with a number."""
        table = as_table(frame)
        check_size("The table", *table.frame.shape)
        read, given = table.layout, dict(table.frame.items())
        context = Context(missing=read.missing)
        settled = {name: form for name, form in read.forms.items() if form.kind in TEXT_KINDS}
        settled = {name: settled[name] for name in settled if name in given and given[name].dtype.kind == "O"}
        typed, forms = type_series(given, settled, context)
        columns, dropped = [], {}
        for name, values in typed.items():
            if forms[name].kind in TEXT_KINDS:
                fitted = _fit_text(name, values, name in keep, context.notes)
            else:
                fitted = _fit_numbers(name, values, forms[name].kind, select, name in keep)
            if isinstance(fitted, str):
                dropped[name] = fitted
            else:
                columns.append(fitted)
        forms = {name: _with_style(form, read.forms.get(name)) for name, form in forms.items()}
        for name in (column.name for column in columns if forms[column.name].kind == "number"):
            forms[name] = forms[name]._replace(
                symbol=forms[name].symbol or "", magnitudes=units.magnitudes(as_numbers(typed[name]))
            )
        is_numbered = list(given) == numbered(len(given))
        layout = replace(read, forms=read.forms | forms, header=read.header and not is_numbered)
        return cls(tuple(columns), dropped, layout, tuple(context.notes))

    def transform(self, frame: Any) -> np.ndarray:
        """The (rows, width) float64 matrix, with NaN for a number that is missing or infinite."""
        table = as_table(frame, like=self)
        typed, rows = self._typed(table), len(table.frame)
        check_size("The encoded table", rows, self.width)
        matrix = np.zeros((rows, self.width))
        for column, span in zip(self.columns, self.spans.values(), strict=True):
            column.encode(typed[column.name], matrix[:, span])
        return matrix

    def unseen_categories(self, frame: pd.DataFrame) -> list[str]:
        """Point out the values of a new table that the training table's categories did not have."""
        notes, by_fold = [], {fold(name): name for name in frame.columns}
        for column in self.columns:
            name = column.name if column.name in frame else by_fold.get(fold(column.name))
            if column.levels and name is not None:
                values = frame[name]
                unseen = values[(column.positions(values) < 0) & values.notna()]
                if len(unseen):
                    notes.append(
                        f"{quoted(name)} has {counted(len(unseen), 'row')} in categories that the model "
                        f"does not know, which count as none of its own: {listed(unseen.unique(), most=4)}."
                    )
        return notes

    def to_dict(self) -> dict[str, Any]:
        columns = [
            {"name": column.name, "levels": list(column.levels), "periods": list(column.periods)}
            | ({"bounds": list(column.bounds)} if column.bounds else {})
            for column in self.columns
        ]
        return {"columns": columns, "dropped": dict(self.dropped), "layout": self.layout.to_dict()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Encoder":
        columns = [
            Column(each["name"], tuple(each["levels"]), tuple(each["periods"]), tuple(each.get("bounds", ())))
            for each in data["columns"]
        ]
        return cls(tuple(columns), dict(data["dropped"]), Layout.from_dict(data["layout"]))

    def _typed(self, table: Table) -> dict[str, pd.Series]:
        given = dict(table.frame.items())
        seen = {*self.spans, *self.dropped}
        if list(given) in (numbered(len(seen)), numbered(len(seen), start=0)) and given.keys() != seen:
            # An array has no names, so its columns are those of the training table, in order.
            given = dict(
                zip((name for name in self.layout.forms if name in seen), given.values(), strict=True)
            )
        by_fold = {fold(name): values for name, values in given.items() if name not in seen}
        found = {name: given.get(name, by_fold.get(fold(name))) for name in self.spans}
        if absent := [name for name, values in found.items() if values is None]:
            raise InputError(
                f"The table lacks {listed(absent)}, which the model was trained on. "
                + suggestion(given, absent[0])
            )
        typed, forms = type_series(found, self.layout.forms, Context(missing=self.layout.missing))
        for name, values in typed.items():
            if self.layout.forms[name].kind == "number":
                symbol = _with_style(forms[name], table.layout.forms.get(str(values.name))).symbol
                units.refuse_other_unit(name, as_numbers(values), symbol, self.layout.forms[name])
        return typed


def _with_style(form: Form, as_read: Form | None) -> Form:
    return as_read if as_read is not None and as_read.kind == form.kind else form


def _fit_numbers(name: str, values: pd.Series, kind: str, select: bool, keep: bool) -> Column | str:
    numbers = as_numbers(values)
    if not keep and not np.isfinite(numbers).any():
        return "empty"
    select = select and not keep
    objection = objection_to_numbers(name, numbers) if select else None
    if objection and (kind == "number" or objection == "constant"):
        return objection
    if select and np.fmin.reduce(numbers) == np.fmax.reduce(numbers) and kind in ("number", "boolean"):
        # One value among gaps: all that the column tells is whether it is there.
        return Column(name, levels=("", spellings.spell(values.dropna().iloc[0])))
    if kind not in ("date", "time"):
        return Column(name)
    present = numbers[~np.isnan(numbers)]
    span = np.ptp(present) if len(present) else 0.0
    # A cycle is worth its two columns if the values come round to it again, and differ within it.
    periods = [period for period in _DAY_WEEK_YEAR if span > period and np.ptp(present % period) > 1e-6]
    if kind == "time":
        periods = [1.0] if 0.5 < span < 1 else []
    return Column(name, periods=tuple(periods))


def _fit_text(name: str, values: pd.Series, keep: bool, notes: list[str]) -> Column | str:
    counts = Counter(spellings.tally(*spellings.factorize(values)))
    merged = {} if isinstance(values.dtype, pd.CategoricalDtype) else spellings.strays(counts)
    for stray, usual in merged.items():
        counts[usual] += counts.pop(stray)
    if not keep and (objection := objection_to_text(name, counts, len(values))):
        return objection
    if merged:
        notes.append(spellings.merging_note(name, merged))
    if gaps := len(values) - counts.total():
        counts[""] = gaps
    if len(counts) > MAX_LEVELS:
        notes.append(
            f"Kept the {MAX_LEVELS} commonest of the {len(counts):,} categories in {listed([name])}."
        )
    commonest = sorted(counts, key=lambda level: (-counts[level], level))[:MAX_LEVELS]
    return Column(name, levels=tuple(sorted(commonest)))
