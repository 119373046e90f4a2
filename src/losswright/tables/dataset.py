"""`prepare`: a frame and the roles of its columns become the arrays that a study runs on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, listed, quoted
from losswright.reading.frames import find_column
from losswright.reading.layout import Layout, Table
from losswright.reading.limits import MIN_ROWS
from losswright.tables import advice
from losswright.tables.encoder import Encoder
from losswright.tables.features import encoder_notes, fit_encoder, with_time_feature, without_feature
from losswright.tables.giveaways import find_giveaways
from losswright.tables.labels import scoring_labels, training_labels
from losswright.tables.leaks import drift_along, find_splitting, typed_columns
from losswright.tables.loading import as_table
from losswright.tables.resemblance import Rows
from losswright.tables.roles import (
    encode_groups,
    encode_sources,
    encode_times,
    find_roles,
    is_name,
    role_values,
)
from losswright.tables.target import Label, Target
from losswright.tables.timelines import Timeline, without_gaps

_LARGEST_TARGET = 1e150  # scores add up the squares of errors, and float64 ends near 1e308


@dataclass(frozen=True, eq=False)
class Dataset:
    """The labelled rows of a table, as numbers. Every array has one entry for each of `rows`."""

    features: np.ndarray | None
    encoder: Encoder | None
    target: Target
    y: np.ndarray
    rows: np.ndarray  # positions in the frame
    sources: np.ndarray | None  # indices into source_names
    source_names: tuple[str, ...]
    groups: np.ndarray | None
    time: np.ndarray | None
    notes: tuple[str, ...]
    total: int  # the frame's rows, with a label or not
    group_column: str | None = None  # given or found
    time_column: str | None = None
    giveaways: tuple[str, ...] = ()  # features that each tell the target almost without error


def prepare(
    frame: Any,
    *,
    target: Any,
    task: str | None = None,
    order: Sequence[Label] | str | None = None,
    source: Any = None,
    group: Any = None,
    time: Any = None,
    drop: Sequence[str] | str = (),
    keep: Sequence[str] | str = (),
    detect: bool = False,
) -> Dataset:
    """Encode a table for training, or refuse it with the reason.

    `target`, `source`, `group` and `time` are each a column's name, or one value a row, matched by
    position. With `frame=None`, for inputs that are no table, only those are prepared. The columns in
    `keep` are features even if they would be left out. With `detect`, a `group` or a `time` that is None
    is sought among the columns, and one that is "none" is not.

    >>> data = prepare({"size": [0.5, 9.5] * 6, "kind": ["s", "l"] * 5 + ["s", None]}, target="kind")
    >>> data.target.labels, data.features.shape
    (('l', 's'), (11, 1))
    """
    frame, layout, notes = _unpacked(frame, target=target)
    roles, named = find_roles(frame, {"target": target, "source": source, "group": group, "time": time})
    total = len(roles["target"])
    labels, rows = training_labels(
        roles["target"], layout if "target" in named else Layout(), task, order, notes
    )
    _refuse_unlearnable(labels)
    labelled = {role: values.iloc[rows] for role, values in roles.items()}
    sources, source_names = encode_sources(labelled["source"], notes) if "source" in roles else (None, ())
    groups = encode_groups(labelled["group"], notes) if "group" in roles else None
    times = encode_times(labelled["time"]) if "time" in roles else None

    features = encoder = None
    if frame is not None:
        left_out, wanted = _find_columns(frame, drop, "--drop"), _find_columns(frame, keep, "--keep")
        if clash := wanted & {*left_out, named.get("target")}:
            raise InputError(f"--keep names {listed(sorted(clash))}, and so does --target or --drop.")
        left_out |= {name for role, name in named.items() if role != "time"} - wanted
        frame = frame.drop(columns=list(left_out))
        table = Table(frame if len(rows) == total else frame.iloc[rows], layout)
        encoder = fit_encoder(table, wanted | ({*named.values()} - left_out))
        encoder = replace(encoder, layout=replace(encoder.layout, target=named.get("target", "")))
        features = encoder.transform(table)
    fitted = Target.fit(labels, features, task=task, order=order)
    y = fitted.encode(labels)
    _refuse_unlearnable(pd.Series(y, name=fitted.name), fitted)
    _refuse_unscorable(fitted, y)
    notes += [
        advice.describe_task(fitted, guessed=task is None),
        *fitted.notes,
        *advice.review_target(fitted, y),
    ]
    dataset = Dataset(
        features, encoder, fitted, y, rows, sources, source_names, groups, times, tuple(notes), total,
        group_column=named.get("group"), time_column=named.get("time"),
    )  # fmt: skip
    if frame is None:
        return dataset
    return _guard_against_leaks(dataset, table, wanted, detect and group is None, detect and time is None)


def _guard_against_leaks(
    data: Dataset, table: Table, keep: set[str], find_group: bool, find_time: bool
) -> Dataset:
    """The dataset with the groups and times that are found, and the features that suit them."""
    encoder, features, notes = data.encoder, data.features, list[str]()
    assert encoder is not None and features is not None
    rows = Rows(features, encoder, data.y, data.target.task == "classification")
    timeline = None
    if data.time_column and data.time is not None:
        timeline = Timeline(data.time_column, data.time, data.time)
    if find_group or find_time:
        columns = typed_columns(table.frame.reset_index(drop=True), encoder)
        columns.pop(data.time_column or "", None)
        found = find_splitting(
            columns, rows, data.groups, data.time, find_group=find_group, find_time=find_time
        )
        notes += found.notes
        if found.subject:
            name = found.subject.name
            data = replace(data, groups=encode_groups(columns[name].rename(name), notes), group_column=name)
            encoder = encoder if name in keep else without_feature(encoder, name, "names the groups")
        if found.timeline:
            timeline = found.timeline
            data = replace(data, time=without_gaps(timeline.times), time_column=timeline.name)
    if timeline and timeline.name in encoder.spans:
        has_trend = timeline.name in keep or drift_along(timeline, rows, data.groups).has_trend
        encoder = with_time_feature(encoder, timeline.name, timeline.times, has_trend, timeline.name in keep)
    if encoder.columns != rows.encoder.columns:
        features = encoder.transform(table)
    suspects = [name for name in find_giveaways(rows, data.groups) if name != data.time_column]
    notes += [*encoder_notes(encoder), *advice.review_numbers(features, encoder, data.target, data.y)]
    giveaways = tuple(name for name in suspects if name in encoder.spans)
    return replace(data, features=features, encoder=encoder, giveaways=giveaways, notes=(*data.notes, *notes))


def prepare_test(
    frame: Any, dataset: Dataset, target: Any = None
) -> tuple[np.ndarray | None, np.ndarray, list[str]]:
    """The features, the encoded labels and notes, for a separate table to score on.

    Rows with no label are left out; with `frame=None` they are refused, since the caller holds the inputs.
    A class that training did not have gets the index -1.
    """
    fitted, encoder = dataset.target, dataset.encoder
    frame, layout, notes = _unpacked(frame, like=encoder)
    labels = role_values(frame, fitted.name if target is None else target, "target")
    if frame is not None and len(labels) != len(frame):
        raise InputError(f"The test target has {counted(len(labels), 'value')} for {len(frame):,} rows.")
    total, trained = len(labels), encoder.layout if encoder else Layout()
    labels, rows = scoring_labels(labels, layout, fitted, dataset.y, trained, notes)
    if frame is None and len(rows) < total:
        raise InputError(f"The test target has no label in {counted(total - len(rows), 'row')}.")
    y = fitted.encode(labels) if fitted.task == "regression" else fitted.locate(labels)
    _refuse_unscorable(fitted, y)
    if fitted.task != "regression" and (y < 0).any():
        unseen = listed(labels[y < 0].unique())
        if (y < 0).all():
            raise InputError(
                f"The test labels ({unseen}) are none of those in training: {listed(fitted.labels)}."
            )
        notes.append(f"Training had no label {unseen}, which {counted((y < 0).sum(), 'test row')} hold.")
    features = (
        None if frame is None or encoder is None else encoder.transform(Table(frame.iloc[rows], layout))
    )
    return features, y, notes


def _unpacked(X: Any, **reading: Any) -> tuple[pd.DataFrame | None, Layout, list[str]]:
    if X is None:
        return None, Layout(), []
    table = as_table(X, **reading)
    return table.frame, table.layout, list(table.notes)


def _find_columns(frame: pd.DataFrame, names: Any, option: str) -> set[str]:
    return {find_column(frame, name, option) for name in ([names] if is_name(names) else names or ())}


def _refuse_unlearnable(labels: pd.Series, target: Target | None = None) -> None:
    name = quoted(labels.name)
    if len(labels) < MIN_ROWS:
        raise InputError(f"Too few rows: {len(labels)} with a label, and at least {MIN_ROWS} are needed.")
    distinct = labels.nunique()
    if distinct == 1:
        only = labels.iloc[0] if target is None else target.decode(labels.iloc[:1])[0]
        raise InputError(f"The target {name} has one class only, {quoted(only)}: there is nothing to learn.")
    if target is not None and target.task == "classification" and distinct > 0.9 * len(labels):
        raise InputError(
            f"The target {name} has {distinct:,} classes in {len(labels):,} rows, so they hardly repeat. "
            "Check --target, or pass --task regression if it is an amount."
        )


def _refuse_unscorable(target: Target, y: np.ndarray) -> None:
    if target.task == "classification":
        return
    values = y if target.task == "regression" else np.array(target.values)
    name, largest = quoted(target.name), values[np.abs(values).argmax()]
    if abs(largest) > _LARGEST_TARGET:
        is_usual = np.median(np.abs(values) / 2) > _LARGEST_TARGET / 1e50
        raise InputError(
            f"The target {name} holds {largest:g}, and errors beyond {_LARGEST_TARGET:g} cannot be scored. "
            + (
                "Use a larger unit, or its logarithm."
                if is_usual
                else "Correct it, or name it with --missing."
            )
        )
    if 0 < np.ptp(values) < 1 / _LARGEST_TARGET:
        raise InputError(
            f"The values of the target {name} differ by {np.ptp(values):g} at most, which is too little to score. "
            "Use a smaller unit, or their logarithm."
        )
