"""``correlate``: what do two or more views of the same items share?"""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from losswright.api.arguments import is_path, refuse_unused, repeating, sort_options, with_options
from losswright.api.files import table_of, view_name
from losswright.api.study import Study, study_files
from losswright.errors import InputError
from losswright.estimators.view_model import View, encode_views, split_views
from losswright.options import CorrelateOptions
from losswright.phrases import listed, quoted
from losswright.progress import Progress
from losswright.reading_options import ReadOptions
from losswright.study.correlation import ViewPlan
from losswright.study.folder import Folder, fingerprint, settings_that_matter
from losswright.tables import find_column


@with_options(CorrelateOptions, ReadOptions)
def correlate(*tables: Any, groups: Any = None, progress: Progress | None = None, **options: Any) -> Study:
    """Embed the views with Deep CCA, and measure it beside linear CCA and chance on held-out rows.

    Args:
        tables: one path, DataFrame or array for each view, rows in the same order; or one table and ``views``.
        groups: each row's group, which stays on one side of every split.
        progress: told the notes and the share done, while the study runs.
        **options: as for the command.

    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> correlate(X, X**2, n_components=1, folds=3, learning_rates=[0.01]).summary["recommended"]
    'deep-cca'
    """
    settings, reading = sort_options(options, CorrelateOptions, ReadOptions)
    progress = progress or Progress()
    if isinstance(groups, str):
        settings.group, groups = groups, None
    given = tables[0] if len(tables) == 1 and isinstance(tables[0], list | tuple) else tables
    inputs = [os.fspath(table) for table in given] if all(map(is_path, given)) and groups is None else None
    command = repeating(
        "correlate", inputs, ["*views"] + ["groups=groups"] * (groups is not None), settings, reading
    )

    refuse_unused(reading, given)
    whole = _named_tables(given, reading)
    notes = [note for frame in whole.values() for note in frame.notes]
    if settings.group is not None:
        first = next(iter(whole.values()))
        column = find_column(first, settings.group, "--group")
        groups, whole = (
            first[column],
            {name: f.drop(columns=column, errors="ignore") for name, f in whole.items()},
        )
    if settings.views and len(whole) != 1:
        raise InputError("--view picks columns of one table. With several tables, each is a view already.")
    frames = split_views(next(iter(whole.values())), settings.views) if settings.views else whole
    columns = tuple(next(iter(whole.values())).columns) if settings.views else ()
    views, features = encode_views(frames, select=True)
    _refuse_mismatched_ids(views, frames)
    for view in views:
        notes += [f"Left out {quoted(name)} ({reason})." for name, reason in view.encoder.dropped.items()]
    if groups is not None:
        if len(groups) != len(features):
            raise InputError(f"groups has {len(groups):,} values for {len(features):,} rows.")
        groups = pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]

    plan = ViewPlan.of(views, features, groups, settings)
    plan.notes[:0] = notes
    folder = None
    if settings.out is not None:
        described = [(view.name, view.encoder.to_dict()) for view in views]
        identity = fingerprint(features, groups, described, settings_that_matter(settings))
        folder = Folder(settings.out, identity, study_files("scores", "embeddings"))

    def conduct() -> Study:
        return Study(*plan.conclude(plan.run(folder, progress), list(frames.values()), columns, command))

    return Study.conducted(conduct, plan.notes, folder, progress)


def _named_tables(tables: Sequence[Any], reading: ReadOptions) -> dict[str, pd.DataFrame]:
    names = [view_name(table) if is_path(table) else "" for table in tables]
    if "" in names or len(set(names)) < len(names):
        names = [f"view{number + 1}" for number in range(len(tables))]
    frames = (table_of(table, reading) for table in tables)
    named = dict(zip(names, frames, strict=True))
    if not named:
        raise InputError("Give one table for each view, or one table and a --view for each.")
    return named


def _refuse_mismatched_ids(views: Sequence[View], frames: dict[str, pd.DataFrame]) -> None:
    """Rows are paired by position, so tables whose ids come in different orders would pair strangers."""
    seen: dict[str, tuple[str, pd.Series]] = {}
    for view in views:
        for column in view.encoder.dropped:
            ids = frames[view.name][column]
            other, theirs = seen.setdefault(column, (view.name, ids))
            if ids.is_unique and not ids.equals(theirs) and set(ids) == set(theirs):
                raise InputError(
                    f"{listed([other, view.name])} list {quoted(column)} in different orders. Sort both by it."
                )
