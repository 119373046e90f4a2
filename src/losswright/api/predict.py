"""A model file applied to a table's file."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from losswright.progress import Progress
from losswright.reading_options import ReadOptions
from losswright.saved.model import Model
from losswright.tables.columns import Run


def predict_file(
    model_path: Path,
    file: Path,
    reading: ReadOptions,
    device: str | None = None,
    progress: Progress | None = None,
) -> tuple[pd.DataFrame, Sequence[str]]:
    """One row out for each row in, and notes on how the file was read."""
    model = Model.load(model_path)
    X, notes = model.inputs.read(file, reading)
    run = Run(device or model.encoding_device, progress or Progress(), list(notes))
    return model.table(X, run), run.notes
