"""The one preprocessor: a frame's columns as a matrix of numbers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.options import ColumnOptions
from losswright.phrases import listed
from losswright.reading.context import Context
from losswright.reading.frames import fold, matching_names, numbered, suggestion
from losswright.reading.layout import Form, Layout, Table, Template
from losswright.reading.limits import check_size
from losswright.reading.series import TEXT_KINDS, as_numbers, type_series
from losswright.tables import units
from losswright.tables.columns import KINDS, Column, Offer, Run
from losswright.tables.loading import as_table

_FEW_ROWS = 20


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

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def names(self, kind: str) -> list[str]:
        """The columns that are "numeric", "categorical", "text", "image" or "vector"."""
        return [column.name for column in self.columns if column.kind == kind]

    @property
    def numeric(self) -> list[str]:
        """The columns of numbers, dates, times and booleans."""
        return self.names("numeric")

    @property
    def categorical(self) -> list[str]:
        return self.names("categorical")

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def blocks(self) -> list[tuple[Column, slice]]:
        """Each column, and where it lies in the matrix."""
        ends = np.cumsum([column.width for column in self.columns]).tolist()
        return [(each, slice(end - each.width, end)) for each, end in zip(self.columns, ends, strict=True)]

    @property
    def spans(self) -> dict[str, slice]:
        return {column.name: span for column, span in self.blocks}

    @property
    def template(self) -> Template:
        categories = frozenset(fold(level) for column in self.columns for level in column.levels)
        return Template(
            self.layout, tuple(self.spans), tuple(self.dropped), categories, tuple(self.names("image"))
        )

    @classmethod
    def fit(
        cls,
        frame: Any,
        *,
        select: bool = True,
        keep: Collection[str] = (),
        options: ColumnOptions | None = None,
        run: Run | None = None,
    ) -> "Encoder":
        """Choose the features. The columns in `keep` always are, and without `select` so is any with a number."""
        table = as_table(frame)
        check_size("The table", *table.frame.shape)
        read, given = table.layout, dict(table.frame.items())
        options, run = _as_spelled(options or ColumnOptions(), given), replace(run or Run(), notes=[])
        settled = {name: form for name, form in read.forms.items() if form.kind in TEXT_KINDS}
        settled = {name: settled[name] for name in settled if name in given and given[name].dtype.kind == "O"}
        settled |= dict.fromkeys([*options.free_text, *options.image], Form("text"))
        typed, forms = type_series(given, settled, Context(missing=read.missing, notes=run.notes))
        columns, dropped, folder = [], {}, _folder(table)
        for name, values in typed.items():
            offer = Offer(name, values, forms[name], folder, options, select, name in keep, run)
            fitted = next(filter(None, (kind.fit(offer) for kind in KINDS)))
            if isinstance(fitted, str):
                dropped[name] = fitted
            else:
                columns.append(fitted)
                forms[name] = Form(fitted.read_as) if fitted.read_as else forms[name]
        forms = {name: _with_style(form, read.forms.get(name)) for name, form in forms.items()}
        for name in (column.name for column in columns if forms[column.name].kind == "number"):
            forms[name] = forms[name]._replace(
                symbol=forms[name].symbol or "", magnitudes=units.magnitudes(as_numbers(typed[name]))
            )
        is_numbered = list(given) == numbered(len(given))
        layout = replace(
            read,
            forms=read.forms | forms,
            header=read.header and not is_numbered,
            folder="",
            is_listing=False,
        )
        return cls(tuple(columns), dropped, layout, tuple(run.notes))

    def transform(self, frame: Any, run: Run | None = None) -> np.ndarray:
        """The (rows, width) float64 matrix, with NaN for a number that is missing or infinite."""
        table = frame if isinstance(frame, Table) else as_table(frame, like=self)
        typed, rows, folder = self._typed(table, self.spans), len(table.frame), _folder(table)
        check_size("The encoded table", rows, self.width)
        matrix, run = np.zeros((rows, self.width)), run or Run()
        # Messages number the rows as the whole table does, of which this may be the labelled part.
        is_part = isinstance(frame, Table) and frame.frame.index.dtype.kind == "i"
        numbers = frame.frame.index if is_part else table.frame.index
        for column, span in self.blocks:
            column.encode(column.content(typed[column.name], folder).set_axis(numbers), matrix[:, span], run)
        return matrix

    def for_parts_of(self, table: Table) -> "Encoder":
        """Refuse a table that ``transform`` would. Its parts need not then hold values of the usual size."""
        self._typed(table, self.spans)
        forms = {name: form._replace(magnitudes=()) for name, form in self.layout.forms.items()}
        return replace(self, layout=replace(self.layout, forms=forms))

    def content(self, frame: Any) -> dict[str, np.ndarray]:
        """For each column of texts or pictures, the texts or the absolute paths, with None for an empty cell."""
        table, columns = as_table(frame, like=self), [each for each in self.columns if each.has_content]
        typed = self._typed(table, [column.name for column in columns])
        return {
            column.name: column.content(typed[column.name], _folder(table)).to_numpy(object, na_value=None)
            for column in columns
        }

    def magnitudes(self, features: np.ndarray) -> np.ndarray:
        """The matrix as the searches for leaks and the guess of the task should measure it."""
        own = [(each, span) for each, span in self.blocks if type(each).magnitudes is not Column.magnitudes]
        measured = features.copy() if own else features
        for column, span in own:
            measured[:, span] = column.magnitudes(features[:, span])
        return measured

    def unseen_categories(self, frame: pd.DataFrame) -> list[str]:
        """Point out the values of a new table that the training table's categories did not have."""
        by_fold = {fold(name): name for name in frame.columns}
        names = [each.name if each.name in frame else by_fold.get(fold(each.name)) for each in self.columns]
        found = [(column, name) for column, name in zip(self.columns, names, strict=True) if name is not None]
        return [note for column, name in found for note in column.review(frame[name])]

    def to_dict(self) -> dict[str, Any]:
        columns = [column.to_dict() for column in self.columns]
        return {"columns": columns, "dropped": dict(self.dropped), "layout": self.layout.to_dict()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Encoder":
        columns = tuple(map(Column.from_dict, data["columns"]))
        return cls(columns, dict(data["dropped"]), Layout.from_dict(data["layout"]))

    def _typed(self, table: Table, names: Collection[str]) -> dict[str, pd.Series]:
        given = dict(table.frame.items())
        seen = {*self.spans, *self.dropped}
        if list(given) in (numbered(len(seen)), numbered(len(seen), start=0)) and given.keys() != seen:
            # An array has no names, so its columns are those of the training table, in order.
            given = dict(
                zip((name for name in self.layout.forms if name in seen), given.values(), strict=True)
            )
        by_fold = {fold(name): values for name, values in given.items() if name not in seen}
        found = {name: given.get(name, by_fold.get(fold(name))) for name in names}
        if absent := [name for name, values in found.items() if values is None]:
            raise InputError(
                f"The table lacks {listed(absent)}, which the model was trained on. "
                + suggestion(given, absent[0])
            )
        # Typing a column takes longer than predicting a row, and known categories come out of it unchanged.
        known = {
            column.name: found.pop(column.name)
            for column in (self.columns if len(table.frame) <= _FEW_ROWS else ())
            if column.name in found and self._holds_only_levels(column, found[column.name])
        }
        typed, forms = type_series(found, self.layout.forms, Context(missing=self.layout.missing))
        for name, values in typed.items():
            if self.layout.forms[name].kind == "number":
                symbol = _with_style(forms[name], table.layout.forms.get(str(values.name))).symbol
                units.refuse_other_unit(name, as_numbers(values), symbol, self.layout.forms[name])
        return typed | known

    def _holds_only_levels(self, column: Column, values: pd.Series) -> bool:
        is_text = self.layout.forms[column.name].kind in TEXT_KINDS and bool(column.levels)
        return is_text and all(isinstance(cell, str) and cell in column.levels for cell in values.tolist())


def named(names: Any) -> list[str]:
    """The columns in an option, which an estimator leaves as it was given: None, one name or several."""
    return [str(name) for name in ([names] if np.isscalar(names) else () if names is None else names)]


def _with_style(form: Form, as_read: Form | None) -> Form:
    return as_read if as_read is not None and as_read.kind == form.kind else form


def _folder(table: Table) -> Path:
    return Path(table.layout.folder).absolute()


def _as_spelled(options: ColumnOptions, columns: Collection[str]) -> ColumnOptions:
    """The options, naming only this table's columns. Another view may hold the others."""

    return ColumnOptions(
        free_text=[own for name in named(options.free_text) for own in matching_names(columns, name)],
        image=[own for name in named(options.image) for own in matching_names(columns, name)],
        text_encoder=options.text_encoder,
        image_encoder=options.image_encoder,
    )
