"""`prepare_test`: a separate table to score on, encoded as the training table was."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, listed
from losswright.reading import Layout, Table
from losswright.reading.frames import matching_names
from losswright.reading_options import ReadOptions
from losswright.tables.columns import Run
from losswright.tables.dataset import Dataset, FinalTest
from losswright.tables.inputs import named_like
from losswright.tables.label_columns import scored_rows, test_values
from losswright.tables.near_copies import near_copies
from losswright.tables.targets.classes import positions
from losswright.tables.weights import combined, row_weights


def prepare_test(
    X: Any, dataset: Dataset, target: Any = None, reading: ReadOptions | None = None, run: Run | None = None
) -> FinalTest:
    """The rows of `X` that have a label and, if sources are trusted, come from one of those.

    `target` is the labels or their column's name, and by default the column that it was in training.
    """
    X, notes = dataset.inputs.read(X, reading or ReadOptions())
    table, notes = X if isinstance(X, Table) else None, list(notes)
    labels = test_values(table and table.frame, target, dataset.target)
    if len(labels) != (size := len(table.frame if table else X)):
        raise InputError(f"The test target has {counted(len(labels), 'value')} for {size:,} rows.")
    layouts = table.layout if table else Layout(), dataset.encoder.layout if dataset.encoder else Layout()
    labels, rows = scored_rows(labels, layouts[0], dataset.target, dataset.y, layouts[1], notes)
    weighted, weights = _weights(dataset, table, rows, notes)
    labels, rows = labels[np.isin(rows, weighted)], weighted
    run, copies = replace(run or Run(), notes=notes), None
    if table is None or dataset.encoder is None:
        features = dataset.inputs.transform(X)[rows]
    else:
        table = table if target is None else named_like(table, dataset.inputs.columns)
        is_trusted = _is_trusted(dataset, table.frame.iloc[rows], notes)
        labels, table = labels[is_trusted], replace(table, frame=table.frame.iloc[rows[is_trusted]])
        weights = weights[is_trusted]
        features = dataset.encoder.transform(table, run)
        content = dataset.encoder.content(table)
        both = [
            (dataset.encoder.column(name), np.concatenate([own, content[name]]))
            for name, own in dataset.content.items()
        ]
        copies = near_copies(both, replace(run, notes=[]))
    y, values = (part[0].numpy().T for part in dataset.target.test_labels(labels))
    if not dataset.target.has_distances and (unknown := y < 0).any():
        lacked, count = pd.unique(labels.to_numpy()[unknown]), unknown.reshape(len(y), -1).any(1).sum()
        notes.append(f"Training had no label {listed(lacked)}, which {counted(count, 'test row')} hold.")
    return FinalTest(features, y, values, notes, combined(weights, dataset.class_weights, y), copies)


def _weights(
    dataset: Dataset, table: Table | None, rows: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that count and their own weights, from the column that held those in training."""
    if table and dataset.weight_column and (found := matching_names(table.frame, dataset.weight_column)):
        return row_weights(table.frame[found[0]], rows, notes)
    if dataset.weight_column or (dataset.weights is not None and not dataset.class_weights):
        notes.append("There is no column of weights, so each row's own weight is 1.")
    return rows, np.ones(len(rows))


def _is_trusted(dataset: Dataset, frame: pd.DataFrame, notes: list[str]) -> np.ndarray:
    column = matching_names(frame, dataset.source_column) if dataset.source_column else []
    if not column or not any(dataset.trusted):
        return np.ones(len(frame), dtype=bool)
    is_trusted = np.array([*dataset.trusted, False])[positions(frame[column[0]], dataset.source_names)]
    if not is_trusted.any():
        raise InputError(
            "No test row is from a trusted source. To score them all, remove the test file's source column."
        )
    notes.append(f"Scored only the {is_trusted.sum():,} of {len(frame):,} from trusted sources.")
    return is_trusted
