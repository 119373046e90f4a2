"""What a study's splits must keep apart, so that its scores hold on new data: subjects, and times."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from losswright.options import ColumnOptions
from losswright.phrases import counted, quoted
from losswright.reading.context import Context
from losswright.reading.series import TEXT_KINDS, type_series
from losswright.tables.columns import Run
from losswright.tables.drift import Drift, measure_drift
from losswright.tables.encoder import Encoder
from losswright.tables.loading import as_table
from losswright.tables.resemblance import Rows
from losswright.tables.subjects import Subject, find_subject
from losswright.tables.timelines import Timeline, find_timelines, groups_come_and_go, is_panel, without_gaps


@dataclass(frozen=True)
class Found:
    """The columns to split by that the user did not name."""

    subject: Subject | None
    timeline: Timeline | None
    notes: list[str]


def subject_column(X: Any, options: ColumnOptions | None = None, run: Run | None = None) -> str | None:
    """The column that names repeated subjects in a table with no target, if there plainly is one.

    >>> subject_column({"patient": [7, 7, 8, 8, 9, 9], "pulse": [61.0, 63, 80, 78, 70, 71]})
    'patient'
    """
    table = as_table(X)
    encoder = Encoder.fit(table, options=options, run=run)
    if not encoder.columns:
        return None
    rows = Rows(encoder.magnitudes(encoder.transform(table, run)), encoder)
    subject = find_subject(typed_columns(table.frame, encoder), rows)
    return subject.name if subject else None


def typed_columns(frame: pd.DataFrame, encoder: Encoder) -> dict[str, pd.Series]:
    """Every column but texts and pictures as the encoder types it, also those that it leaves out."""
    others = frame.drop(columns=[column.name for column in encoder.columns if column.has_content])
    return type_series(dict(others.items()), encoder.layout.forms, Context(missing=encoder.layout.missing))[0]


def find_splitting(
    columns: Mapping[str, pd.Series],
    rows: Rows,
    groups: np.ndarray | None,
    times: np.ndarray | None,
    *,
    find_group: bool,
    find_time: bool,
) -> Found:
    """Add to the `groups` and `times` that the user gave, as far as splits can respect them all."""
    timelines = find_timelines(columns, rows) if find_time or find_group else []
    dates = {timeline.name for timeline in timelines}
    others = {name: values for name, values in columns.items() if name not in dates}
    subject = find_subject(others, rows) if find_group else None
    groups = subject.codes if subject else groups
    timeline, drift = _most_drifting(timelines, rows, groups) if find_time else (None, 0.0)
    times = without_gaps(timeline.times) if timeline else times

    # A store is seen on every date, and will be again. A patient's label is the patient's own.
    if subject and not (subject.is_named or subject.has_one_label):
        calendars = [without_gaps(each.times) for each in timelines] if times is None else [times]
        if (subject.is_feature or times is not None) and any(is_panel(subject.codes, t) for t in calendars):
            subject = groups = None
    notes = []
    if groups is not None and times is not None and not groups_come_and_go(groups, times):
        if timeline and (not subject or subject.has_one_label or subject.label_share >= drift):
            name, timeline = quoted(timeline.name), None
            notes.append(
                f"The target changes with {name}, but the groups overlap too much in time to split by both. "
                f"The scores are for new groups. For later rows, pass --time {name} --group none."
            )
        elif subject:
            name, subject = quoted(subject.name), None
            notes.append(
                f"The subjects in {name} overlap too much in time to split by both. The scores are for later "
                f"rows of known subjects, and new ones may do far worse. For those, pass --group {name} --time none."
            )
    return Found(subject, timeline, [*_subject_notes(subject), *_time_notes(timeline), *notes])


def drift_along(timeline: Timeline, rows: Rows, groups: np.ndarray | None) -> Drift:
    """How the target changes with time: overall, within each group, and within each category."""
    forms, levels = rows.encoder.layout.forms, {}
    for name, values in rows.columns.items():
        sample = values[rows.shuffled[:1000]]
        is_category = forms[name].kind in TEXT_KINDS or not (sample % 1 != 0).any()
        if is_category and name != timeline.name and 1 < (count := len(np.unique(sample))) <= len(sample) / 3:
            levels[name] = (forms[name].kind in TEXT_KINDS, count, name)
    series = [rows.columns[name] for name in sorted(levels, key=levels.__getitem__, reverse=True)]
    if groups is not None and groups_come_and_go(groups, without_gaps(timeline.times)):
        # Rows of one group are close in time and alike, which says nothing about time.
        return measure_drift(rows, timeline.name, timeline.days, series, groups)
    return measure_drift(rows, timeline.name, timeline.days, series if groups is None else [groups, *series])


def _most_drifting(
    timelines: list[Timeline], rows: Rows, groups: np.ndarray | None
) -> tuple[Timeline | None, float]:
    shares = [drift_along(timeline, rows, groups).share for timeline in timelines]
    return (timelines[int(np.argmax(shares))], max(shares)) if any(shares) else (None, 0.0)


def _subject_notes(subject: Subject | None) -> list[str]:
    if subject is None:
        return []
    return [
        f"{quoted(subject.name)} names {counted(subject.count, 'subject')} that repeat, so each one's rows stay "
        "on one side of every split, and the scores are for new subjects. --group none turns this off."
    ]


def _time_notes(timeline: Timeline | None) -> list[str]:
    if timeline is None:
        return []
    gaps = int(np.isnan(timeline.times).sum())
    return [
        f"The target changes with {quoted(timeline.name)}, so random folds would flatter it. Later rows are "
        "scored by networks that trained on earlier ones. --time none turns this off.",
        *(
            [f"Used {counted(gaps, 'row')} with no {quoted(timeline.name)} for training only."]
            if gaps
            else []
        ),
    ]
