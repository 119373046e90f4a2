"""People's own vectors: a list of numbers in each cell, or that list written out."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, quoted
from losswright.tables.columns.base import Column, Offer, Run

# As Python, JSON, NumPy and PostgreSQL write a list. NumPy may have put "..." in place of its middle.
_WRITTEN = r"(?i)[\[{(]+[\s'\"]*[-+]?(?:[\d.]+|nan)(?:[-+\d\s.,e'\"]|nan|inf|null)*[\]})]+"
_SAMPLED, _USUAL_SHARE = 50, 0.8


@dataclass(frozen=True)
class Vectors(Column):
    """The numbers as they are. An empty cell or an empty list is missing."""

    name: str
    width: int

    kind, holds, read_as = "vector", "vector", "vector"

    @classmethod
    def fit(cls, offer: Offer) -> Column | str | None:
        if offer.form.kind != "vector" and not (offer.is_undecided_text and _are_written(offer.values)):
            return None
        vectors = (_vector(cell, offer.name, row) for row, cell in offer.values.dropna().items())
        lengths = Counter(filter(None, map(len, vectors)))
        if not lengths:
            return "empty"
        ((width, count),) = lengths.most_common(1)
        return (
            cls(offer.name, width) if count >= _USUAL_SHARE * lengths.total() else "lists of unequal length"
        )

    def encode(self, values: pd.Series, out: np.ndarray, run: Run) -> None:
        out[:] = np.nan
        for position in np.flatnonzero(values.notna()):
            row = values.index[position]
            if len(vector := _vector(values.array[position], self.name, row)) not in (0, self.width):
                raise InputError(
                    f"Row {row + 1} of {quoted(self.name)} has {counted(len(vector), 'number')}, "
                    f"but the column's vectors have {self.width:,}."
                )
            out[position, : len(vector)] = vector
        out[np.isinf(out)] = np.nan


def _are_written(values: pd.Series) -> bool:
    """Whether the cells are lists in writing. A few that repeat, such as (18, 25), are categories."""
    sample = values.dropna().head(_SAMPLED)
    return sample.nunique() > len(sample) / 2 and bool(sample.str.fullmatch(_WRITTEN).mean() >= _USUAL_SHARE)


def _vector(cell: Any, name: str, row: int) -> np.ndarray:
    place = f"Row {row + 1} of {quoted(name)}"
    if isinstance(cell, str):
        if "..." in cell:
            raise InputError(f"{place} has '...' where numbers were left out. Save the vectors as Parquet.")
        cell = re.findall(r"[^\s,\[\]{}()'\"]+", cell.replace("null", "nan"))
    try:
        return np.asarray(
            cell.detach().cpu().double() if hasattr(cell, "detach") else cell, np.float64
        ).ravel()
    except (TypeError, ValueError):
        raise InputError(f"{place} is not a list of numbers: {quoted(cell)}.") from None
