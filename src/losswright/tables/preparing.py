"""`prepare`: a frame and the roles of its columns become the arrays that a study runs on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.options import TrainingOptions
from losswright.phrases import listed, quoted
from losswright.progress import Progress
from losswright.reading.frames import find_column
from losswright.reading.layout import Layout, Table
from losswright.reading.limits import MIN_ROWS
from losswright.tables import advice
from losswright.tables.columns import Run
from losswright.tables.dataset import Dataset
from losswright.tables.features import (
    encoder_notes,
    fit_encoder,
    named_columns,
    with_time_feature,
    without_feature,
)
from losswright.tables.inputs import ArrayInputs, Inputs, TableInputs
from losswright.tables.label_columns import labelled_rows, target_values
from losswright.tables.leaks import typed_columns
from losswright.tables.loading import as_table
from losswright.tables.near_copies import near_copies
from losswright.tables.roles import (
    encode_groups,
    encode_sources,
    encode_times,
    find_roles,
    is_name,
    trusted_sources,
)
from losswright.tables.several_targets import fit_targets
from losswright.tables.target_rows import TargetRows
from losswright.tables.targets import Label, Tag, Tags, Target
from losswright.tables.timelines import Timeline, without_gaps
from losswright.tables.weights import class_weights, combined, row_weights, weight_notes


def prepare(
    X: Any,
    *,
    target: Any,
    task: str | None = None,
    order: Sequence[Label] | str | None = None,
    metric: str | None = None,
    source: Any = None,
    trusted: Sequence[Any] = (),
    group: Any = None,
    time: Any = None,
    weight: Any = None,
    class_weight: Any = None,
    drop: Sequence[str] | str = (),
    keep: Sequence[str] | str = (),
    detect: bool = False,
    select: bool = True,
    as_array: bool = False,
    options: TrainingOptions | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """Encode a table for training, or refuse it with the reason.

    `target`, `source`, `group`, `time` and `weight` are each a column's name, or one value a row, by position.

    Args:
        keep: columns that are features even if they would be left out.
        detect: look among the columns for a `group` and a `time` that are None. "none" is not looked for.
        select: False where the caller has chosen the features, as for an estimator. Every numeric column is
            then one, and a table may be too small for a study.
        as_array: `X` is no table, and reaches a backbone as it is.
        options: which columns hold texts or pictures, what encodes them, and on which device.
        progress: told how far that encoding is.

    >>> data = prepare({"size": [0.5, 9.5] * 6, "kind": ["s", "l"] * 5 + ["s", None]}, target="kind")
    >>> data.target.labels, data.features.shape
    (('l', 's'), (11, 1))
    """
    whole = Table(pd.DataFrame(index=range(len(X)))) if as_array else as_table(X, target=target)
    if target is None:
        raise InputError("Name the column to predict with --target.")
    frame, notes = whole.frame if select else whole.frame[[]], list(whole.notes)
    values, targets = target_values(frame, target)
    given = {"source": source, "group": group, "time": time, "weight": weight}
    roles, named = find_roles(frame, {"target": pd.DataFrame(values).iloc[:, 0], **given}, targets)
    labels, rows = labelled_rows(values, whole.layout if targets else Layout(), task, order, notes)
    weights = np.ones(len(rows))
    if "weight" in roles:
        weighted, weights = row_weights(roles["weight"], rows, notes)
        labels, rows = labels[np.isin(rows, weighted)], weighted
    if select and len(rows) < MIN_ROWS:
        raise InputError(f"Too few rows: {len(rows)} with a label, and at least {MIN_ROWS} are needed.")
    labelled = {role: values.iloc[rows] for role, values in roles.items()}
    sources, source_names = encode_sources(labelled["source"], notes) if "source" in roles else (None, ())
    groups = encode_groups(labelled["group"], notes) if "group" in roles else None
    times = encode_times(labelled["time"]) if "time" in roles else None

    left_out, wanted = _find_columns(whole.frame, drop, "--drop"), _find_columns(whole.frame, keep, "--keep")
    if clash := wanted & {*left_out, *targets}:
        raise InputError(f"--keep names {listed(sorted(clash))}, and so does --target or --drop.")
    options = options or TrainingOptions()
    wanted |= named_columns(options, whole.frame) - {*left_out, *targets}
    left_out |= {name for role, name in named.items() if role != "time"} - wanted | {*targets}
    some = slice(None) if len(rows) == len(whole.frame) else rows
    table = Table(whole.frame.drop(columns=list(left_out)).iloc[some], whole.layout)
    run, content, copies = Run(options.device, progress or Progress()), {}, None
    if as_array:
        inputs: Inputs = ArrayInputs.of(X)
        features = inputs.transform(X)[some]
    else:
        encoder = fit_encoder(table, wanted | ({*named.values()} - left_out), select, options, run)
        encoder = replace(encoder, layout=replace(encoder.layout, target=targets))
        features = encoder.transform(table, run)
        content = encoder.content(table)
        copies = near_copies(zip(map(encoder.column, content), content.values(), strict=True), run)
        encoder = replace(encoder, notes=(*encoder.notes, *run.notes))
        inputs = TableInputs.of(encoder, whole)

    measured = None if as_array else encoder.magnitudes(features)
    fitted = fit_targets(labels, measured, task=task, order=order).with_metric(metric)
    y = fitted.encode(labels)
    _refuse_unlearnable(fitted, y, select)
    of_classes = class_weights(class_weight, fitted, y, weights)
    counts = combined(weights, of_classes, y)
    notes += [advice.describe_task(fitted, guessed=task is None), *fitted.notes]
    notes += [*fitted.review(y, counts), *weight_notes(counts)]
    dataset = Dataset(
        features, inputs, fitted, y, rows, len(whole.frame), tuple(notes),
        sources=sources, source_names=source_names, trusted=trusted_sources(source_names, trusted),
        groups=groups, time=times, weights=counts, class_weights=of_classes, weight_column=named.get("weight"),
        source_column=named.get("source"), group_column=named.get("group"), time_column=named.get("time"),
        content=content, near_copies=copies,
    )  # fmt: skip
    if as_array or not select:
        return dataset if as_array else replace(dataset, notes=(*dataset.notes, *encoder_notes(encoder)))
    return _guard_against_leaks(
        dataset, table, run, wanted, detect and group is None, detect and time is None
    )


def _guard_against_leaks(
    data: Dataset, table: Table, run: Run, keep: set[str], find_group: bool, find_time: bool
) -> Dataset:
    """The dataset with the groups and times that are found, and the features that suit them."""
    encoder, features, notes = data.encoder, data.features, list[str]()
    assert encoder is not None and features is not None
    targets = TargetRows(encoder.magnitudes(features), encoder, data.target.each(data.y))
    timeline = None
    if data.time_column and data.time is not None:
        timeline = Timeline(data.time_column, data.time, data.time)
    if find_group or find_time:
        columns = typed_columns(table.frame.reset_index(drop=True), encoder)
        columns.pop(data.time_column or "", None)
        found = targets.find_splitting(
            columns, data.groups, data.time, find_group=find_group, find_time=find_time
        )
        notes += found.notes
        if found.subject:
            name = found.subject.name
            data = replace(
                data,
                groups=encode_groups(columns[name].rename(name), notes),
                group_column=name,
                found=("group",),
            )
            encoder = encoder if name in keep else without_feature(encoder, name, "names the groups")
        if found.timeline:
            timeline = found.timeline
            data = replace(
                data,
                time=without_gaps(timeline.times),
                time_column=timeline.name,
                found=(*data.found, "time"),
            )
    if timeline and timeline.name in encoder.spans:
        has_trend = timeline.name in keep or targets.have_trend(timeline, data.groups)
        encoder = with_time_feature(encoder, timeline.name, timeline.times, has_trend, timeline.name in keep)
    if encoder.columns != targets.encoder.columns:
        features = encoder.transform(table, run)
    suspects = [name for name in targets.giveaways(data.groups) if name != data.time_column]
    notes += [*encoder_notes(encoder), *advice.review_numbers(features, encoder)]
    giveaways = tuple(name for name in suspects if name in encoder.spans)
    inputs = replace(data.inputs, encoder=encoder)  # type: ignore[type-var]
    return replace(data, features=features, inputs=inputs, giveaways=giveaways, notes=(*data.notes, *notes))


def _find_columns(frame: pd.DataFrame, names: Any, option: str) -> set[str]:
    return {find_column(frame, name, option) for name in ([names] if is_name(names) else names or ())}


def _refuse_unlearnable(whole: Target, labels: np.ndarray, for_study: bool) -> None:
    if isinstance(whole, Tags):  # a tag that every row has is no reason to give up the others
        return
    for target, _, y in whole.each(labels):
        name, distinct = quoted(target.name), len(pd.unique(y))
        if for_study and len(y) < MIN_ROWS:
            raise InputError(
                f"Too few rows: {len(y)} with a label for {name}, and at least {MIN_ROWS} are needed."
            )
        if distinct == 1 and (for_study or (target.labels and not isinstance(target, Tag))):
            only = quoted(target.decode(y[:1])[0])
            raise InputError(f"The target {name} has one class only, {only}: there is nothing to learn.")
        if for_study and not target.has_distances and distinct > 0.9 * len(y):
            raise InputError(
                f"The target {name} has {distinct:,} classes in {len(y):,} rows, so they hardly repeat. "
                "Check --target, or pass --task regression if it is an amount."
            )
