"""``correlate``: what do two or more views of the same items share?"""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from losswright.api.arguments import refuse_unused, repeating, sort_options, with_options
from losswright.api.study import Study, study_files
from losswright.errors import InputError
from losswright.options import CorrelateOptions
from losswright.phrases import quoted
from losswright.progress import Progress
from losswright.reading import Table
from losswright.reading_options import ReadOptions
from losswright.running.folder import Folder
from losswright.studies.correlate import conduct, plan_for
from losswright.tables import as_table, find_column, subject_column
from losswright.tables.columns import Run
from losswright.tables.inputs import is_path
from losswright.tables.roles import is_turned_off
from losswright.tables.view_dataset import prepare_views
from losswright.tables.view_inputs import view_name
from losswright.torch_modes import default_modes


@with_options(CorrelateOptions, ReadOptions)
@default_modes()
def correlate(*tables: Any, groups: Any = None, progress: Progress | None = None, **options: Any) -> Study:
    """Compare networks and linear CCA by their embeddings' correlation on held-out rows, and keep the winner.

    Args:
        tables: one path, DataFrame or array for each view, rows in the same order; or one table and ``views``.
        groups: each row's group, which stays on one side of every split.
        progress: told the notes and the share done, while the study runs.
        **options: as for the command.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> study = correlate(X, X**2, n_components=1, folds=3, learning_rates=[0.01], losses=["deep-cca"])
    >>> study.summary["recommended"]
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
    named, found, notes = _read(given, reading), tuple[str, ...](), tuple[str, ...]()
    first = next(iter(named.values()))
    if (
        settings.group is None
        and groups is None
        and (column := subject_column(first, settings, Run(settings.device, progress)))
    ):
        groups, found = first.frame[column], ("group",)
        notes = (
            f"Rows of one {quoted(column)} stay on one side of every split; --group none turns that off.",
        )
    elif settings.group is not None and not is_turned_off(settings.group, first.frame):
        groups = first.frame[column := find_column(first.frame, settings.group, "--group")]
        named = {
            name: replace(t, frame=t.frame.drop(columns=column, errors="ignore")) for name, t in named.items()
        }
    dataset, views = prepare_views(
        named, settings.views, settings.n_components, groups, select=True, options=settings, progress=progress
    )
    plan = plan_for(replace(dataset, found=found, notes=dataset.notes + notes), settings)
    files = study_files("scores", "embeddings")
    folder = None if settings.out is None else Folder(settings.out, plan.identity(settings), files)
    return Study.begin(plan.notes, folder, progress) or Study.finish(
        *conduct(plan, views, settings, folder, progress, command), plan.notes, folder, progress
    )


def _read(given: Sequence[Any], reading: ReadOptions) -> dict[str, Table]:
    """Each view's table. An empty row keeps its place, unless only leaving such rows out makes the files match."""
    if not given:
        raise InputError("Give one table for each view, or one table and a --view for each.")
    names = [view_name(table) if is_path(table) else "" for table in given]
    if "" in names or len(set(names)) < len(names):
        names = [f"view{number + 1}" for number in range(len(given))]
    tables = [as_table(table, reading, keep_empty_rows=len(given) > 1) for table in given]
    if len({len(table.frame) for table in tables}) > 1:
        is_filled = [table.frame.notna().any(axis=1) for table in tables]
        # With gaps inside two files, nothing says which of them are spacing and which are items.
        has_gaps = [not filled.is_monotonic_decreasing for filled in is_filled]
        if sum(has_gaps) <= 1 and len({filled.sum() for filled in is_filled}) == 1:
            tables = [as_table(table, reading) for table in given]
    return dict(zip(names, tables, strict=True))
