"""Typing for columns that come from pandas, where text may still hide numbers or dates."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from losswright.errors import InputError
from losswright.reading.columns import TEXT, type_columns, without_codes
from losswright.reading.context import Context
from losswright.reading.grid import trimmed
from losswright.reading.layout import Form

_KINDS = {"i": "number", "u": "number", "f": "number", "b": "boolean", "M": "date", "m": "time"}
TEXT_KINDS = ("text", "verbatim")


def kind_of(values: pd.Series) -> str:
    """The kind that the dtype alone shows. A pandas category is never taken for anything else."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "verbatim"
    return _KINDS.get(values.dtype.kind) or ("vector" if _holds_vectors(values) else "text")


def _holds_vectors(values: pd.Series) -> bool:
    """Whether the first cell that has anything in it is a list of numbers."""
    if isinstance(values.dtype, pd.StringDtype):
        return False
    for cell in values.dropna():
        if not (isinstance(cell, list | tuple) or len(getattr(cell, "shape", ())) > 0):
            return False
        if items := [item for item in cell[:8] if item is not None]:
            return hasattr(cell, "detach") or np.asarray(items[0]).dtype.kind in "biuf"
    return False


def type_series(
    columns: Mapping[str, pd.Series], known: Mapping[str, Form], context: Context
) -> tuple[dict[str, pd.Series], dict[str, Form]]:
    """Type each column as `read_table` would, or as its `known` form. Typed columns pass through."""
    typed, forms, texts = dict(columns), {}, {}
    for name, values in columns.items():
        kind = kind_of(values)
        wanted = known[name].kind if name in known else None
        forms[name] = Form(kind)
        if kind == "text" or (wanted not in (None, kind) and {wanted, kind} != {"number", "boolean"}):
            texts[name] = as_text(values)
        elif kind == "number":
            typed[name] = without_codes(values, context.missing, ".")
    retyped, found = type_columns(texts, known, context)
    return typed | retyped, forms | found


def as_numbers(values: pd.Series) -> np.ndarray:
    """A typed column as float64, with NaN for what is missing. Dates and times are in days."""
    if values.dtype.kind == "M":
        moments = pd.to_datetime(values, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
        return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    if values.dtype.kind == "m":
        return values.to_numpy("timedelta64[us]") / np.timedelta64(1, "D")
    if isinstance(values.dtype, np.dtype):
        return np.asarray(values.array, dtype=np.float64)
    return values.to_numpy(np.float64, na_value=np.nan)


def as_text(values: pd.Series) -> pa.Array:
    if not isinstance(values.dtype, pd.StringDtype):
        values = values.astype(object).map(_cell_text, na_action="ignore").astype(TEXT)
    return trimmed(pa.table({"cells": values})["cells"].combine_chunks().fill_null(""))


def _cell_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(float(value) if isinstance(value, Decimal) else value)


def as_series(values: Any, name: str) -> pd.Series:
    """One value a row as a Series numbered from 0, under `name` if it has none of its own."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if hasattr(values, "detach"):
        values = values.detach().cpu()
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        values = np.array(values, dtype=object) if isinstance(values, list | tuple) else np.asarray(values)
        if values.ndim == 0 or values.size != len(values):
            raise InputError(f"The {name} must have one value a row (a 1d array), got shape {values.shape}.")
        values = values.ravel()
    series = pd.Series(values).reset_index(drop=True).infer_objects()
    return series.rename(name if series.name is None else str(series.name))
