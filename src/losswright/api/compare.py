"""``compare``: which loss suits this table?"""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
from torch import nn

from losswright.api.arguments import (
    column_names,
    one_of,
    refuse_unused,
    repeating,
    sort_options,
    with_options,
)
from losswright.api.study import Study, study_files
from losswright.errors import InputError
from losswright.options import CompareOptions
from losswright.progress import Progress
from losswright.reading.folders import LABEL, is_folder
from losswright.reading_options import ReadOptions
from losswright.running.folder import Folder
from losswright.studies.compare import conduct, plan_for
from losswright.tables import Dataset, as_table, prepare, prepare_test
from losswright.tables.columns import Run
from losswright.tables.inputs import is_path
from losswright.tables.label_columns import as_target
from losswright.torch_modes import default_modes


@with_options(CompareOptions, ReadOptions)
@default_modes()
def compare(
    X: Any = None,
    y: Any = None,
    *,
    sources: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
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
        sample_weight: how much each row counts, or that column's name. ``class_weight`` takes a dict too.
        cv: a scikit-learn splitter, or (train, test) pairs, in place of the folds.
        backbone: returns a new ``nn.Module`` from a batch to features. Each loss adds its own last layer.
        demo: use the breast cancer table that ships with scikit-learn.
        progress: told the notes and the share done, while the study runs.
        **options: as for the command.

    ``losses`` may hold your own recipes, and ``test`` may be a DataFrame or a pair ``(X, y)``.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(120, 3))
    >>> study = compare(X, X[:, 0] > 0, losses=["cb1"], folds=3, repeats=1, references=False)
    >>> study.summary["baseline"], study.model.predict([[2.0, 0.0, 0.0]]).tolist()
    ('ce', [True])
    """
    if not isinstance(options.get("target"), str | int | list | tuple | None):  # the labels themselves
        y = one_of("y", y, "target", options.pop("target"))
    settings, reading = sort_options(options, CompareOptions, ReadOptions)
    progress = progress or Progress()
    given = {"y": y, "sources": sources, "groups": groups, "sample_weight": sample_weight}
    given |= {"cv": cv, "backbone": backbone}
    extras = [f"{name}={name}" for name, value in given.items() if value is not None]
    inputs = None if extras else ["--demo"] if demo else [os.fspath(X)] if is_path(X) else None
    command = repeating("compare", inputs, ["X", *extras], settings, reading)
    if demo == (X is not None):
        raise InputError("Give either a file and its --target column, or --demo.")
    refuse_unused(reading, [X, settings.test])
    if demo:
        X, settings = _demo_table(), replace(settings, target=settings.target or ("diagnosis",))
    elif is_path(X) and y is None and is_folder(X):
        settings = replace(settings, target=settings.target or (LABEL,))

    roles = {
        "target": one_of("y", y, "target", as_target(settings.target)),
        "source": one_of("sources", sources, "source", settings.source),
        "group": one_of("groups", groups, "group", settings.group),
        "weight": one_of("sample_weight", sample_weight, "weight", settings.weight),
    }
    as_array = backbone is not None and not is_path(X) and not hasattr(X, "columns")
    X = X if as_array else as_table(X, reading, target=roles["target"])
    columns = () if as_array else X.frame.columns
    dataset = prepare(
        X,
        **roles,
        **{name: getattr(settings, name) for name in ("time", "task", "order", "metric", "trusted")},
        class_weight=settings.class_weight,
        drop=column_names(settings.drop, columns),
        keep=column_names(settings.keep, columns),
        detect=cv is None or isinstance(cv, int),
        as_array=as_array,
        options=settings,
        progress=progress,
    )
    plan = plan_for(
        _with_test(dataset, settings.test, reading, Run(settings.device, progress)), settings, cv, backbone
    )
    files = study_files("scores", "predictions")
    folder = None if settings.out is None else Folder(settings.out, plan.identity(settings), files)
    return Study.begin(plan.notes, folder, progress) or Study.finish(
        *conduct(plan, settings, folder, progress, command), plan.notes, folder, progress
    )


def _with_test(dataset: Dataset, given: Any, reading: ReadOptions, run: Run) -> Dataset:
    if given is None:
        return dataset
    X, labels = given if isinstance(given, tuple | list) and len(given) == 2 else (given, None)
    test = prepare_test(X, dataset, labels, reading, run)
    return replace(dataset, test=test, notes=(*dataset.notes, *(f"Test rows: {note}" for note in test.notes)))


def _demo_table() -> pd.DataFrame:
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer(as_frame=True)
    return data.data.assign(diagnosis=data.target_names[data.target])
