"""How a model's raw rows become its networks' inputs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from losswright.described import Described
from losswright.errors import InputError
from losswright.reading import Table
from losswright.reading.folders import IMAGE
from losswright.reading.frames import numbered
from losswright.reading_options import ReadOptions
from losswright.tables.columns import Column, Run
from losswright.tables.encoder import Encoder
from losswright.tables.loading import as_table
from losswright.tables.scaler import Scaler


class Inputs(Described):
    """What every kind of input answers."""

    shape: tuple[int, ...]  # of one row's features
    integers: bool
    columns: tuple[str, ...]  # the names that an array's columns stand for
    encoder: Encoder | None
    is_standardised: ClassVar[bool] = True

    @property
    def views(self) -> Sequence["Inputs"]:
        return (self,)

    @property
    def blocks(self) -> list[tuple[Column, slice]]:
        """Each column and its span of the features, whose `holds` says what a network finds there."""
        return self.encoder.blocks if self.encoder else []

    @property
    def holds(self) -> np.ndarray:
        """What each feature holds, in its column's word, or "code" for a digit of a column's code."""
        runs = (
            [column.holds] * (column.width - column.digits) + ["code"] * column.digits
            for column, _ in self.blocks
        )
        return np.array([word for run in runs for word in run], dtype=str)

    def transform(self, X: Any, run: Run | None = None) -> np.ndarray:
        """The features of raw rows."""
        raise NotImplementedError

    def scaler(self, features: np.ndarray, train: np.ndarray) -> Scaler | None:
        """What one network fits to its own training rows, between the features and its first layer."""
        if not self.is_standardised:
            return None
        scaler = Scaler.fit(features[train])
        for column, span in self.blocks:
            scaler = column.scaled(scaler, span, features, train)
        return scaler

    def read(self, X: Any, options: ReadOptions) -> tuple[Any, Sequence[str]]:
        """What ``transform`` takes, and notes on its reading, if ``X`` is a path."""
        table = as_table(X, options, like=self.encoder)
        return table, table.notes

    def answered(self, X: Any, predictions: pd.DataFrame) -> pd.DataFrame:
        """The part of the predictions that ``X`` gives grounds for."""
        return predictions


@dataclass(frozen=True)
class TableInputs(Inputs):
    """A table's columns, encoded."""

    encoder: Encoder
    columns: tuple[str, ...]

    integers = False

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return (self.encoder.width,)

    @staticmethod
    def of(encoder: Encoder, table: Table) -> "TableInputs":
        """An array to predict on is the training array less its target, or a table's possible features."""
        names = table.frame.columns
        possible = (
            {*names} - {*encoder.layout.targets} if is_array(table) else {*encoder.spans, *encoder.dropped}
        )
        return TableInputs(encoder, tuple(name for name in names if name in possible))

    @classmethod
    def from_fields(cls, **values: Any) -> Self:
        return cls(Encoder.from_dict(values["encoder"]), values["columns"])

    def transform(self, X: Any, run: Run | None = None) -> np.ndarray:
        return self.encoder.transform(named_like(X, self.columns), run)

    def answered(self, X: Any, predictions: pd.DataFrame) -> pd.DataFrame:
        """The rows of a folder have no order that the user knows, so each is given its picture's path."""
        if isinstance(X, Table) and X.layout.is_listing:
            return pd.concat([X.frame.iloc[:, 0].rename(IMAGE), predictions], axis=1)
        return predictions


@dataclass(frozen=True)
class ArrayInputs(Inputs):
    """An array as a backbone gets it: float32, but for signed integers, which may be token ids."""

    shape: tuple[int, ...]
    integers: bool

    columns, encoder, is_standardised = (), None, False

    @staticmethod
    def of(X: Any) -> "ArrayInputs":
        array = _as_array(X)
        return ArrayInputs(array.shape[1:], array.dtype.kind == "i")

    def transform(self, X: Any, run: Run | None = None) -> np.ndarray:
        if (array := _as_array(X)).shape[1:] != self.shape:
            raise InputError(f"X must have shape {('rows', *self.shape)}, got {array.shape}.")
        return array.astype(np.int64 if self.integers else np.float32, copy=False)

    def read(self, X: Any, options: ReadOptions) -> tuple[Any, Sequence[str]]:
        return X, ()


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def named_like(X: Any, columns: tuple[str, ...]) -> Table:
    """``X`` as a table. If it or the training table had no column names, columns are matched by position."""
    table = as_table(X)
    names, was_array = list(table.frame.columns), list(columns) == numbered(len(columns))
    unnamed = is_array(table) or (was_array and names == numbered(len(names), start=0))
    if unnamed and len(names) != len(columns):
        raise InputError(
            f"The table has {len(names)} unnamed columns, but the model was given {len(columns)}."
        )
    if unnamed or (was_array and len(names) == len(columns) and not set(names) & set(columns)):
        return replace(table, frame=table.frame.set_axis(list(columns), axis=1))
    return table


def is_array(table: Table) -> bool:
    """Whether the columns have only their positions, which no reading of a file has matched to names."""
    return list(table.frame.columns) == numbered(table.frame.shape[1]) and not table.layout.forms


def _as_array(X: Any) -> np.ndarray:
    array = X.detach().cpu().numpy() if hasattr(X, "detach") else np.asarray(X)
    if array.ndim < 2 or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise InputError(
            "With a backbone, X must be a DataFrame, or an array (rows, ...) of finite numbers; "
            f"got {array.dtype} of shape {array.shape}."
        )
    return array
