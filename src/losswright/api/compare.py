"""``compare``: which loss suits this table?"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from losswright.api.arguments import (
    as_called,
    column_names,
    one_of,
    refuse_unused,
    repeating,
    sort_options,
    with_options,
)
from losswright.api.labels import as_written, gathered
from losswright.api.study import Study, study_files
from losswright.errors import InputError
from losswright.labels import Votes
from losswright.options import CompareOptions
from losswright.progress import Progress
from losswright.reading.folders import LABEL, is_folder
from losswright.reading_options import ReadOptions
from losswright.running.folder import Folder
from losswright.studies.compare import conduct, plan_for
from losswright.studies.scored_labels import with_scored_labels
from losswright.tables import Dataset, as_table, prepare, prepare_test
from losswright.tables.columns import Run
from losswright.tables.exports import is_export
from losswright.tables.inputs import is_path
from losswright.tables.label_columns import as_target
from losswright.tables.label_rows import prepare_labels
from losswright.tables.verified import read_verified, verified_columns
from losswright.torch_modes import default_modes

_AS_THEY_ARE = ("time", "task", "order", "metric", "trusted", "class_weight")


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

    ``losses`` may hold your own recipes, and ``test`` may be a DataFrame or a pair ``(X, y)``. ``items`` and
    ``verified`` take what they take in ``audit``.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(120, 3))
    >>> study = compare(X, X[:, 0] > 0, losses=["cb1"], folds=3, repeats=1, references=False)
    >>> study.summary["baseline"], study.model.predict([[2.0, 0.0, 0.0]]).tolist()
    ('ce', [True])
    """
    if not isinstance(options.get("target"), str | int | list | tuple | None):  # the labels themselves
        y = one_of("y", y, "target", options.pop("target"))
    verified = options.pop("verified", None)
    settings, reading = sort_options(options, CompareOptions, ReadOptions)
    progress = progress or Progress()
    given = {"y": y, "sources": sources, "groups": groups, "sample_weight": sample_weight}
    given |= {"cv": cv, "backbone": backbone}
    written = replace(settings, verified=as_written(verified))
    command = repeating("compare", *as_called(X, demo, given), written, reading)
    if demo == (X is not None):
        raise InputError("Give either a file and its --target column, or --demo.")
    refuse_unused(reading, [X, settings.test, settings.items])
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
    roles |= {name: getattr(settings, name) for name in _AS_THEY_ARE}
    roles |= {"detect": cv is None or isinstance(cv, int), "options": settings, "progress": progress}
    dataset = _dataset(X, roles, verified if written.verified else None, settings, reading, as_array)
    plan = plan_for(
        _with_test(dataset, settings.test, reading, Run(settings.device, progress)), settings, cv, backbone
    )
    files = study_files("scores", "predictions")
    folder = None if settings.out is None else Folder(settings.out, plan.identity(settings), files)
    return Study.begin(plan.notes, folder, progress) or Study.finish(
        *conduct(plan, settings, folder, progress, command), plan.notes, folder, progress
    )


def _dataset(
    X: Any,
    roles: dict[str, Any],
    verified: Any,
    settings: CompareOptions,
    reading: ReadOptions,
    as_array: bool,
) -> Dataset:
    """One row a label, with the labels to score against. ``roles`` are arguments of ``prepare``."""

    def named(columns: Any, *dropped: str) -> dict[str, Any]:
        drop = [*column_names(settings.drop, columns), *dropped]
        return {"drop": drop, "keep": column_names(settings.keep, columns)}

    target = roles["target"]
    if not (settings.raters or any(each is not None for each in (settings.item, settings.items, verified))):
        X = X if as_array else as_table(X, reading, target=target)
        if as_array or not is_export(X, target):
            columns = () if as_array else X.frame.columns
            return with_scored_labels(prepare(X, **roles, **named(columns), as_array=as_array))
    elif as_array or len(settings.target) > 1 or np.ndim(target) > 1:
        raise InputError("--item, --items, --raters and --verified take a table, with one target.")

    staying = [*settings.keep, *settings.drop, *(roles[role] for role in ("group", "time", "weight"))]
    found, verified = gathered(
        X, roles.pop("target"), roles.pop("source"), verified, settings, staying, reading
    )
    dataset = prepare_labels(
        found, **roles, **named(found.items.frame.columns, *verified_columns(verified, found))
    )
    assert dataset.items is not None
    votes = Votes.of(dataset.items, np.arange(len(dataset.y)), dataset.y, len(found.ids))
    checked = read_verified(verified, found, dataset.target, votes)
    return with_scored_labels(replace(dataset, notes=(*dataset.notes, *checked.notes)), checked.verified)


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
