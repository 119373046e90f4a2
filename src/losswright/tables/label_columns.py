"""The labels of any target: one column, several side by side, or one of lists."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, listed, quoted
from losswright.reading.frames import as_frame, find_column, matching_names, named_columns_of
from losswright.reading.layout import Layout
from losswright.reading.limits import MAX_TARGETS, MIN_ROWS
from losswright.reading.series import as_series
from losswright.tables.labels import scoring_labels, training_labels
from losswright.tables.tag_lists import as_tag_lists, holds_lists, is_list, labelled_lists, tag_lists
from losswright.tables.targets import Label, Several, Tags, Target
from losswright.tables.targets.base import has_label

Given: TypeAlias = pd.Series | pd.DataFrame
_MOST_GAPS_LISTED = 6


def as_target(names: Sequence[Any]) -> Any:
    """The option ``target`` as `target_values` takes it: None, one name, or several."""
    distinct = list(dict.fromkeys(names))
    is_few = len(names) < MIN_ROWS  # too few to be the labels themselves
    return (
        None
        if not names
        else names
        if not is_few
        else distinct[0]
        if len(distinct) == 1
        else [*map(str, distinct)]
    )


def target_values(frame: pd.DataFrame | None, given: Any) -> tuple[Given, tuple[str, ...]]:
    """The labels, and the names of the table's columns that hold them.

    ``given`` is a name, a pattern such as ``gas_*``, a list of those, or the labels themselves.
    """
    if not _are_names(given, frame):
        values = _as_columns(given)
        columns = [values] if isinstance(values, pd.Series) else [column for _, column in values.items()]
        # Left among the features, a column that the labels were taken from would leak.
        return values, tuple(str(own.name) for own in columns if frame is not None and _is_column(own, frame))
    written = given if isinstance(given, list | tuple) else [given]
    if frame is None:
        raise InputError(
            f"There is no table to find {listed(written)} in. Pass the target as one value a row."
        )
    found = (named_columns_of(frame.columns, name) or [find_column(frame, name)] for name in written)
    names = tuple(dict.fromkeys(name for own in found for name in own))
    return _as_columns(frame[list(names)]), names


def labelled_rows(
    values: Given, layout: Layout, task: str | None, order: Sequence[Label] | str | None, notes: list[str]
) -> tuple[Given, np.ndarray]:
    """The labels to train on, and the positions of the rows that have at least one."""
    if isinstance(values, pd.Series):
        values = as_tag_lists(values, notes) if task is None and not order else values
        return (
            labelled_lists(values, notes)
            if holds_lists(values)
            else training_labels(values, layout, task, order, notes)
        )
    own: list[str] = []
    columns = [training_labels(column, layout, task, order, own)[0] for _, column in values.items()]
    return _side_by_side(columns, len(values), own, notes)


def test_values(frame: pd.DataFrame | None, given: Any, target: Target) -> Given:
    """A test table's labels, in the target's order. ``given`` is None where the table has them as training did."""
    names = [part.name for part in target.parts] if type(target) is Several else [target.name]
    if given is None and frame is not None:
        given = (
            [find_column(frame, name) for name in names] if len(names) > 1 else find_column(frame, names[0])
        )
    values = target_values(frame, names[0] if given is None else given)[0]
    if (count := 1 if isinstance(values, pd.Series) else values.shape[1]) != len(names):
        raise InputError(f"The test labels have {counted(count, 'column')}, and training had {len(names)}.")
    if isinstance(values, pd.DataFrame) and all(matching_names(values, name) for name in names):
        return values[[find_column(values, name) for name in names]]
    return values


def scored_rows(
    values: Given, layout: Layout, target: Target, y: np.ndarray, trained: Layout, notes: list[str]
) -> tuple[Given, np.ndarray]:
    """As `labelled_rows`, for a table to score on. `target`, `y` and `trained` describe the training table."""
    if isinstance(target, Tags):
        lists, rows = labelled_lists(tag_lists(as_series(values, target.name)), notes)
        written = np.array([tag for own in lists for tag in own], dtype=object)
        if len(unknown := pd.unique(written[target.locate(lists)[1] < 0])):
            notes.append(f"Training had no tag {listed(unknown)}, so that is not scored.")
        return lists, rows
    if isinstance(values, pd.Series):
        return scoring_labels(values, layout, target, y, trained, notes)
    own: list[str] = []
    columns = [
        scoring_labels(column, layout, part, known, trained, own)[0]
        if has_label(column).any()
        else column[:0]
        for (part, _, known), (_, column) in zip(target.each(y), values.items(), strict=True)
    ]
    return _side_by_side(columns, len(values), own, notes)


def _side_by_side(
    columns: list[pd.Series], total: int, own: list[str], notes: list[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Columns that each hold their labelled rows alone, as one frame with gaps."""
    notes += [note for note in own if not note.startswith("Left out")]
    if not len(rows := np.unique(np.concatenate([column.index for column in columns])).astype(np.int64)):
        raise InputError("The targets have no value in any row.")
    if len(rows) < total:
        notes.append(f"Left out {counted(total - len(rows), 'row')} with no label.")
    if gaps := [
        f"{len(rows) - len(own):,} lack {quoted(own.name)}" for own in columns if len(own) < len(rows)
    ]:
        shown = ", ".join(gaps[:_MOST_GAPS_LISTED]) + ", ..." * (len(gaps) > _MOST_GAPS_LISTED)
        notes.append(f"Rows count for the targets that they have. Of {len(rows):,} rows, {shown}.")
    # As objects, whole numbers and booleans stay what they are beside a gap.
    kept = [column.astype(object) if column.dtype.kind in "iub" else column for column in columns]
    return pd.concat([column.reindex(rows) for column in kept], axis=1), rows


def _are_names(given: Any, frame: pd.DataFrame | None) -> bool:
    """A list of words is labels if they repeat, or if there is one for each row and they name no columns."""
    if not isinstance(given, list | tuple):
        return isinstance(given, str | int)
    if frame is None or not given or not all(isinstance(name, str) for name in given):
        return False
    if all(name in frame for name in given) and len({*given}) == len(given):
        return True
    return len({*given}) == len(given) != len(frame)


def _as_columns(given: Any) -> Given:
    """One column as a Series, and several as a frame. Vectors of one length are columns too."""
    given = given.toarray() if hasattr(given, "toarray") else given
    if isinstance(given, list | tuple) and any(map(is_list, given)):
        given = pd.Series(np.fromiter(given, object, len(given)), name="target")
    if len(getattr(given, "shape", ())) == 2 and given.shape[1] > 1:
        frame = as_frame(given)
        if not hasattr(given, "columns") or isinstance(given.columns, pd.RangeIndex):
            frame = frame.set_axis([f"target_{n + 1}" for n in range(frame.shape[1])], axis=1)
        if frame.shape[1] > MAX_TARGETS:
            raise InputError(f"There are {frame.shape[1]:,} targets, and the limit is {MAX_TARGETS:,}.")
        if lists := [name for name, column in frame.items() if holds_lists(column)]:
            raise InputError(
                f"{quoted(lists[0])} holds lists, which cannot share a model with other targets."
            )
        return frame
    values = as_series(given, "target")
    return _unpacked(values) if holds_lists(values) else values


def _unpacked(values: pd.Series) -> Given:
    """Lists of one length are columns, unless they read as tags: words or whole numbers, none twice in a list."""
    cells = [cell for cell in values if is_list(cell)]
    if len(lengths := {len(cell) for cell in cells}) > 1 or not (length := lengths.pop()):
        return values
    frame = pd.DataFrame(
        [list(cell) if is_list(cell) else [None] * length for cell in values]
    ).infer_objects()
    if length == 1:
        return as_series(frame[0].rename(values.name), "target")
    items = [list(cell) for cell in cells]
    if any(isinstance(item, float | np.floating) for own in items for item in own) or any(
        len({*map(str, own)}) < length for own in items
    ):
        return _as_columns(frame.set_axis([f"{values.name}_{n + 1}" for n in range(length)], axis=1))
    return values


def _is_column(values: pd.Series, frame: pd.DataFrame) -> bool:
    return values.name in frame and frame[values.name].astype(object).equals(values.astype(object))
