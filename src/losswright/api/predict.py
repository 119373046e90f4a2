"""A model file applied to a table's file."""

from pathlib import Path
from typing import Any

import pandas as pd

from losswright.estimators.model import Model, prediction_table
from losswright.estimators.model_file import MODEL_FILE, read_model
from losswright.tables import read_table


def predict_file(model_path: Path, file: Path, reading: dict[str, Any]) -> tuple[pd.DataFrame, list[str]]:
    """One row out for each row in, and notes on how the file was read."""
    model = Model.restore(*read_model(model_path / MODEL_FILE if model_path.is_dir() else model_path))
    frame = read_table(file, like=model.encoder, **reading)
    return prediction_table(model.target, model.ensemble.readout, model.predict(frame)), frame.attrs["notes"]
