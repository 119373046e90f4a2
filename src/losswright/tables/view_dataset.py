"""`prepare_views`: several views of the same items become a data set without labels."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.options import TEXT_ENCODER, TrainingOptions
from losswright.phrases import counted, listed, quoted
from losswright.progress import Progress
from losswright.reading import Table
from losswright.reading.frames import fold, matching_names, suggestion
from losswright.reading.series import kind_of
from losswright.tables.columns import Run
from losswright.tables.dataset import Dataset
from losswright.tables.encoder import Encoder
from losswright.tables.features import named_columns, refuse_unused_encoders, without_feature
from losswright.tables.inputs import TableInputs
from losswright.tables.near_copies import near_copies
from losswright.tables.targets import Views
from losswright.tables.view_inputs import ViewInputs


def prepare_views(
    tables: dict[str, Table],
    views: Sequence[Any],
    components: int | None,
    groups: Any = None,
    *,
    select: bool,
    options: TrainingOptions,
    progress: Progress | None = None,
) -> tuple[Dataset, list[Table]]:
    """The data set, and each view's table. There is a table for each view, or one whose columns ``views`` picks.

    Rows are paired by position. With ``select``, ids and constants are left out.
    """
    notes, columns = [note for table in tables.values() for note in table.notes], ()
    if len(views):
        if len(tables) != 1:
            raise InputError(
                "--view picks columns of one table. With several tables, each is a view already."
            )
        (whole,) = tables.values()
        tables, columns = _split(whole, views), tuple(whole.frame.columns)
    # A folder's subfolders are no part of what its pictures show.
    tables = {
        name: replace(t, frame=t.frame.iloc[:, :1]) if t.layout.is_listing else t
        for name, t in tables.items()
    }
    if len(tables) < 2:
        raise InputError("Two or more views are needed: give one table a view, or name each with --view.")
    sizes = {name: len(table.frame) for name, table in tables.items()}
    if len({*sizes.values()}) > 1:
        found = ", ".join(f"{quoted(name)} has {size:,}" for name, size in sizes.items())
        raise InputError(f"Every view needs one row for each item, in the same order, but {found}.")
    run = Run(options.device, progress or Progress(), notes)
    named_columns(
        options, pd.DataFrame(columns=list({name: None for table in tables.values() for name in table.frame}))
    )
    encoders = {
        name: Encoder.fit(table, select=select, options=options, run=run) for name, table in tables.items()
    }
    refuse_unused_encoders(options, encoders.values())
    if any(
        all(column.holds == "ngrams" for column in each.columns) for each in encoders.values() if each.width
    ):
        options = replace(options, text_encoder=TEXT_ENCODER)
        encoders = {
            name: Encoder.fit(table, select=select, options=options, run=run)
            for name, table in tables.items()
        }
    encoders = {name: _without_ngrams(encoder) for name, encoder in encoders.items()}
    for name, encoder in encoders.items():
        if not encoder.width:
            raise InputError(f"The view {quoted(name)} has no column to learn from: {encoder.dropped}.")
        notes += encoder.notes
        notes += [f"Left out {quoted(column)} ({reason})." for column, reason in encoder.dropped.items()]

    is_whole = np.all([table.frame.notna().any(axis=1) for table in tables.values()], axis=0)
    if not is_whole.all():
        notes.append(f"Left out {counted((~is_whole).sum(), 'row')} in which a view is empty.")
    _refuse_mismatched_ids(
        {name: tables[name].frame.loc[is_whole, list(encoders[name].dropped)] for name in tables}
    )
    if groups is not None:
        if len(groups) != len(is_whole):
            raise InputError(f"groups has {len(groups):,} values for {len(is_whole):,} rows.")
        groups = pd.factorize(np.asarray(groups)[is_whole], use_na_sentinel=False)[0]
    parts = tuple(TableInputs(encoders[name], tuple(table.frame.columns)) for name, table in tables.items())
    inputs, rows = ViewInputs(tuple(tables), parts, columns), np.flatnonzero(is_whole)
    target = Views(
        "views", names=inputs.names, widths=tuple(part.encoder.width for part in parts), components=components
    )
    features, y = inputs.transform(list(tables.values()), run)[rows], np.zeros(len(rows), dtype=np.int64)
    contents = [
        (encoders[view].column(name), items[rows])
        for view, table in tables.items()
        for name, items in encoders[view].content(table).items()
    ]
    copies = near_copies(contents, run)
    dataset = Dataset(
        features, inputs, target, y, rows, len(is_whole), tuple(notes), groups=groups, near_copies=copies
    )
    return dataset, list(tables.values())


def _without_ngrams(encoder: Encoder) -> Encoder:
    """Linear CCA, which every loss has to beat, would need a covariance matrix of the whole vocabulary."""
    for column in [column for column in encoder.columns if column.holds == "ngrams"]:
        reason = f"free text, which a view reads only with an encoder, as in --text-encoder {TEXT_ENCODER}"
        encoder = without_feature(encoder, column.name, reason, even_the_last=True)
    return encoder


def _split(table: Table, views: Sequence[Any]) -> dict[str, Table]:
    """Each view's columns, from names, patterns such as ``gene_*``, or positions from 0."""
    frame, tables, used = table.frame, dict[str, Table](), set[str]()
    for number, view in enumerate(views, start=1):
        whole = not isinstance(view, str) or matching_names(frame.columns, view)
        items = view.split(",") if not whole else [view] if isinstance(view, str | int | slice) else view
        columns = list(dict.fromkeys(name for item in items for name in _matches(list(frame.columns), item)))
        if shared := [name for name in columns if name in used]:
            raise InputError(
                f"Two views hold {listed(shared)}, which would correlate with itself. Narrow --view."
            )
        used.update(columns)
        name = view.strip("*?_-. ") if isinstance(view, str) and "," not in view else ""
        tables[name if name and name not in tables else f"view{number}"] = replace(
            table, frame=frame[columns]
        )
    return tables


def _matches(names: list[str], item: str | int | slice) -> list[str]:
    if isinstance(item, slice):
        return names[item]
    if not isinstance(item, str):
        if not -len(names) <= item < len(names):
            raise InputError(f"A view names the column at position {item}, but there are {len(names)}.")
        return [names[item]]
    found = matching_names(names, item) or [name for name in names if fnmatchcase(fold(name), fold(item))]
    if not found:
        raise InputError(f"--view {quoted(item)} matches no column. {suggestion(names, item.strip('*'))}")
    return found


def _refuse_mismatched_ids(left_out: dict[str, pd.DataFrame]) -> None:
    """Tables whose ids come in different orders would pair strangers."""
    seen: dict[str, tuple[str, pd.Series]] = {}
    for view, frame in left_out.items():
        for column, ids in frame.items():
            other, theirs = seen.setdefault(column, (view, ids))
            if (
                kind_of(ids) != "vector"
                and ids.is_unique
                and not ids.equals(theirs)
                and set(ids) == set(theirs)
            ):
                raise InputError(
                    f"{listed([other, view])} list {quoted(column)} in different orders. Sort both by it."
                )
