"""``compare``: which loss suits this table?"""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from losswright.api.arguments import is_path, refuse_unused, repeating, sort_options, with_options
from losswright.api.files import table_of
from losswright.api.study import Study, study_files
from losswright.api.testing import read_test
from losswright.errors import InputError
from losswright.estimators.model import is_array
from losswright.estimators.setup import network_inputs
from losswright.options import CompareOptions
from losswright.progress import Progress
from losswright.reading.frames import matching_names
from losswright.reading_options import ReadOptions
from losswright.study.folder import Folder
from losswright.study.plan import Plan
from losswright.study.run import run
from losswright.study.summary import conclude
from losswright.tables import Dataset, find_column, prepare


@with_options(CompareOptions, ReadOptions)
def compare(
    X: Any = None,
    y: Any = None,
    *,
    sources: Any = None,
    groups: Any = None,
    cv: Any = None,
    backbone: Callable[[], nn.Module] | None = None,
    demo: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Study:
    """Train networks with each loss on the same splits, and say which loss to use and how sure that is.

    Args:
        X: a file's path, a DataFrame or an array. With a ``backbone``, an array of any shape a row.
        y: the labels, or their column's name.
        sources: who gave each label, or that column's name.
        groups: each row's group, or that column's name. ``time`` takes an array too.
        cv: a scikit-learn splitter, or (train, test) pairs, in place of the folds.
        backbone: returns a new ``nn.Module`` from a batch to features. Each loss adds its own last layer.
        demo: use the breast cancer table that ships with scikit-learn.
        progress: told the notes and the share done, while the study runs.
        **options: as for the command.

    ``losses`` may hold your own recipes, and ``test`` may be a DataFrame or a pair ``(X, y)``.

    >>> X = np.random.default_rng(0).normal(size=(120, 3))
    >>> study = compare(X, X[:, 0] > 0, losses=["cb1"], folds=3, repeats=1, references=False)
    >>> study.summary["baseline"], study.model.predict([[2.0, 0.0, 0.0]]).tolist()
    ('ce', [True])
    """
    settings, reading = sort_options(options, CompareOptions, ReadOptions)
    progress = progress or Progress()
    given = {"y": y, "sources": sources, "groups": groups, "cv": cv, "backbone": backbone}
    extras = [f"{name}={name}" for name, value in given.items() if value is not None]
    inputs = None if extras else ["--demo"] if demo else [os.fspath(X)] if is_path(X) else None
    command = repeating("compare", inputs, ["X", *extras], settings, reading)
    if demo == (X is not None):
        raise InputError("Give either a file and its --target column, or --demo.")
    refuse_unused(reading, [X, settings.test])
    if demo:
        X, settings = _demo_table(), replace(settings, target=settings.target or "diagnosis")

    is_table = backbone is None or is_path(X) or hasattr(X, "columns")
    frame = table_of(X, reading, target=settings.target if y is None else y) if is_table else None
    roles = {
        "target": _one_of("y", y, "target", settings.target),
        "source": _one_of("sources", sources, "source", settings.source),
        "group": _one_of("groups", groups, "group", settings.group),
    }
    drop = [part for name in settings.drop for part in _column_names(name, frame)]
    dataset = prepare(frame, **roles, time=settings.time, task=settings.task, order=settings.order, drop=drop)
    features = dataset.features if dataset.features is not None else _raw_rows(X, roles["target"], dataset)
    columns = _input_columns(frame, dataset)

    plan = Plan.of(dataset, features, settings, cv, backbone)
    source = find_column(frame, roles["source"]) if isinstance(roles["source"], str | int) else None
    test, test_notes = read_test(plan, columns, source, reading)
    plan.notes.extend(f"Test rows: {note}" for note in test_notes)
    folder = None
    if settings.out is not None:
        folder = Folder(settings.out, plan.identity(test), study_files("scores", "predictions"))

    def conduct() -> Study:
        return Study(*conclude(plan, run(plan, folder, progress), columns, test, command))

    return Study.conducted(conduct, plan.notes, folder, progress)


def _demo_table() -> pd.DataFrame:
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer(as_frame=True)
    return data.data.assign(diagnosis=data.target_names[data.target])


def _one_of(name: str, value: Any, other_name: str, other: Any) -> Any:
    if value is not None and other is not None:
        raise InputError(f"Give {name} or {other_name}, not both.")
    return other if value is None else value


def _input_columns(frame: pd.DataFrame | None, dataset: Dataset) -> tuple[str, ...]:
    """What an array to predict on holds: the training array less its target, or a table's possible features."""
    if frame is None or dataset.encoder is None:
        return ()
    if is_array(frame):
        return tuple(name for name in frame.columns if name != dataset.encoder.layout.target)
    possible = {*dataset.encoder.spans, *dataset.encoder.dropped}
    return tuple(name for name in frame.columns if name in possible)


def _column_names(name: Any, frame: pd.DataFrame | None) -> list[Any]:
    """``a,b`` is two columns, unless it is the name of one."""
    whole = frame is None or not isinstance(name, str) or matching_names(frame.columns, name)
    return [name] if whole else name.split(",")


def _raw_rows(X: Any, y: Any, dataset: Dataset) -> np.ndarray:
    inputs = network_inputs(X)
    if len(inputs) != len(y):
        raise InputError(f"X has {len(inputs):,} rows, and y has {len(y):,}.")
    return inputs if len(dataset.rows) == len(inputs) else inputs[dataset.rows]
