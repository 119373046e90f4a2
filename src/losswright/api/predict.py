"""A model file applied to a table's file."""

from pathlib import Path
from typing import Any

import pandas as pd

from losswright.api.files import view_name
from losswright.estimators.loading import restore
from losswright.estimators.model import named_like, prediction_table
from losswright.estimators.view_model import ViewModel
from losswright.tables import read_table


def predict_file(model_path: Path, file: Path, reading: dict[str, Any]) -> tuple[pd.DataFrame, list[str]]:
    """One row out for each row in, and notes on how the file was read."""
    model = restore(model_path)
    if isinstance(model, ViewModel):
        whole = read_table(file, **reading)
        present = model.views_in(
            named_like(whole, model.columns) if model.columns else whole, view_name(file)
        )
        frames = {view: read_table(file, **reading, like=model.views[view].encoder) for view in present}
        table, frame = model.table(frames), frames[present[0]]
    else:
        frame = read_table(file, **reading, like=model.encoder)
        table = prediction_table(model.target, model.ensemble.readout, model.predict(frame))
    return table, list(frame.notes)
