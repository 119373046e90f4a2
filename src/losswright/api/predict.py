"""A model file applied to a table's file."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from losswright.reading_options import ReadOptions
from losswright.saved.model import Model


def predict_file(model_path: Path, file: Path, reading: ReadOptions) -> tuple[pd.DataFrame, Sequence[str]]:
    """One row out for each row in, and notes on how the file was read."""
    model = Model.load(model_path)
    X, notes = model.inputs.read(file, reading)
    return model.table(X), notes
