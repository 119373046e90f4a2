"""The files that a command takes."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from losswright.api.arguments import is_path
from losswright.errors import InputError
from losswright.reading_options import ReadOptions
from losswright.tables import as_frame, read_table


def read_rows(path: str | os.PathLike[str], reading: dict[str, Any], like: Any = None) -> pd.DataFrame:
    """A table's file, or a matrix that NumPy saved."""
    if Path(path).suffix.lower() != ".npy":
        return read_table(path, like=like, **reading)
    try:
        matrix = np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} as a NumPy matrix of numbers: {error}") from error
    return as_frame(matrix[:, None] if matrix.ndim == 1 else matrix)


def table_of(X: Any, reading: ReadOptions, like: Any = None) -> pd.DataFrame:
    """A path's table, or an array or DataFrame as a frame."""
    return read_rows(X, asdict(reading), like) if is_path(X) else as_frame(X)


def view_name(path: str | os.PathLike[str]) -> str:
    """What the view in this file is called."""
    return Path(Path(path).name.removesuffix(".gz")).stem
