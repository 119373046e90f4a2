"""Arrays, lists and DataFrames as one kind of frame, and its columns by name."""

import difflib
import os
import unicodedata
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import listed, quoted


def as_frame(X: Any) -> pd.DataFrame:
    """A frame with distinct text names and rows numbered from 0. `X` itself is never changed.

    >>> list(as_frame([[1.5, "red"], [2.5, "blue"]]).columns)
    ['1', '2']
    """
    if hasattr(X, "toarray"):
        raise InputError("A sparse matrix is not supported. Pass X.toarray().")
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    is_records = isinstance(X, list) and X and isinstance(X[0], Mapping)
    is_structured = isinstance(X, np.ndarray) and X.dtype.names
    if is_one_column(X):
        X = pd.DataFrame({"1": list(X)})
    if isinstance(X, pd.DataFrame | pd.Series | Mapping) or is_records or is_structured:
        frame = (X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)).reset_index(drop=True)
    else:
        matrix = _as_matrix(X)
        frame = pd.DataFrame(matrix, columns=numbered(matrix.shape[1]), copy=False)
    written = frame.columns.tolist()
    if (names := distinct_names(map(_flat, written))) != written:
        frame.columns = names
    kinds = {dtype.kind for dtype in frame.dtypes if not isinstance(dtype, pd.StringDtype)}
    if "c" in kinds:
        raise InputError("Complex data not supported. Pass the real and imaginary parts as two columns.")
    return frame.infer_objects() if "O" in kinds else frame


def is_one_column(X: Any) -> bool:
    """Whether `X` is a flat list of texts or paths, which cannot be taken for one row of numbers."""
    is_flat = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim == 1)
    if not is_flat:
        return False
    cells = [cell for cell in X if cell is not None and not (isinstance(cell, float) and np.isnan(cell))]
    return bool(cells) and all(isinstance(cell, str | os.PathLike) for cell in cells)


def find_column(frame: pd.DataFrame, name: object, option: str = "--target") -> str:
    """The frame's own spelling of a column name, whatever the letter case and spacing of `name`."""
    names = [str(column) for column in frame.columns]
    matches = matching_names(names, str(name))
    if len(matches) > 1:
        raise InputError(f"{option} {quoted(name)} could mean {listed(matches)}. Write it exactly.")
    if not matches:
        raise InputError(f"{option} {quoted(name)} is not a column. {suggestion(names, str(name))}")
    return matches[0]


def matching_names(names: Iterable[str], name: str) -> list[str]:
    names = list(names)
    return [name] if name in names else [other for other in names if fold(other) == fold(name)]


def named_columns_of(names: Iterable[str], written: object) -> list[str]:
    """The columns that a name stands for: itself, or else patterns such as ``gas_*`` with commas between them."""
    names, text = list(names), str(written)
    if found := matching_names(names, text):
        return found if len(found) == 1 else []
    parts = [
        matching_names(names, part) or [name for name in names if fnmatchcase(fold(name), fold(part))]
        for part in text.split(",")
    ]
    return [name for own in parts for name in own] if all(parts) else []


def suggestion(names: Iterable[str], name: str) -> str:
    """The nearest name, if one is near, and what there is to choose from."""
    by_fold = {fold(other): other for other in names}
    near = difflib.get_close_matches(fold(name), by_fold, n=1)
    near = near or [other for other in by_fold if len(name) > 2 and fold(name) in other]
    guess = f"Did you mean {quoted(by_fold[near[0]])}? " if near else ""
    return f"{guess}There are: {listed(by_fold.values(), most=20)}."


def fold(text: str) -> str:
    """Text without its differences of letter case, spacing and Unicode composition."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def distinct_names(names: Iterable[str]) -> list[str]:
    """Tidy names. A blank one becomes the column's number, and a repeated one gets a suffix.

    >>> distinct_names([" a ", "", "a"])
    ['a', '2', 'a.1']
    """
    tidy = [" ".join(name.split()) for name in names]
    taken, repeats, result = set(tidy), dict[str, int](), []
    for position, written in enumerate(tidy, start=1):
        name = stem = written or str(position)
        if not written or written in repeats:
            while name in taken:
                repeats[stem] = repeats.get(stem, 0) + 1
                name = f"{stem}.{repeats[stem]}"
        repeats.setdefault(written, 0)
        taken.add(name)
        result.append(name)
    return result


def numbered(count: int, start: int = 1) -> list[str]:
    """The names of columns that have none."""
    return [str(number) for number in range(start, start + count)]


def _flat(name: object) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _as_matrix(X: Any) -> np.ndarray:
    if hasattr(X, "detach"):
        X = X.detach().cpu().double()
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    # As objects, since numpy would turn every number into text for the sake of one word.
    matrix = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if matrix.ndim != 2:
        raise InputError(
            f"Expected a 2D table with rows of equal length, got shape {matrix.shape}. "
            "Reshape your data to (rows, columns)."
        )
    return matrix
