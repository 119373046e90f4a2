"""The files that a command takes."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from losswright.reading_options import ReadOptions
from losswright.tables.loading import TableFrame, as_table


def table_of(X: Any, reading: ReadOptions, like: Any = None, target: Any = None) -> pd.DataFrame:
    """A path's table, or an array or DataFrame as a frame."""
    return TableFrame.of(as_table(X, reading, like=like, target=target))


def view_name(path: str | os.PathLike[str]) -> str:
    """What the view in this file is called."""
    return Path(Path(path).name.removesuffix(".gz")).stem
