"""`fit_targets`: the kind of target for one column of labels, for several, or for lists of tags."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, listed, quoted
from losswright.reading.limits import MAX_TARGETS
from losswright.tables.tag_lists import holds_lists
from losswright.tables.target import fit_target
from losswright.tables.targets import Classes, Label, Levels, Number, Several, Tag, Tags, Target

_NAMES_SHOWN = 4


def fit_targets(
    labels: pd.Series | pd.DataFrame,
    features: np.ndarray | None = None,
    *,
    task: str | None = None,
    order: Sequence[Label] | str | None = None,
) -> Target:
    """As `fit_target`. Several columns may have gaps, and must all be of one task.

    >>> target = fit_targets(pd.Series([["x", "z"], ["z", "x"], ["y"]], name="topics"))
    >>> target.tags, target.encode([["z", "x"], []]).tolist()
    (('x', 'y', 'z'), [[1.0, 0.0, 1.0], [0.0, 0.0, 0.0]])
    """
    if isinstance(labels, pd.Series):
        return (
            _tags(labels, task, order)
            if holds_lists(labels)
            else fit_target(labels, features, task=task, order=order)
        )

    def fitted(column: pd.Series, task: str | None) -> Target:
        known = column.notna().to_numpy()
        measured = None if task or features is None else features[known]
        return fit_target(column[known].infer_objects(), measured, task=task, order=order)

    columns = [column for _, column in labels.items()]
    parts = [fitted(column, task) for column in columns]
    reason = "that is the guess for each of them"
    if len(kinds := {part.task: part for part in parts}) > 1:
        common, reason = _common_task(kinds), "their guesses differ, and that suits them all"
        parts = [
            part if part.task == common else fitted(own, common)
            for part, own in zip(parts, columns, strict=True)
        ]
    notes = tuple(note for part in parts for note in part.notes)
    if parts[0].task == Classes.task and all({*part.labels} <= {0, 1} for part in parts):
        parts = [_tag(part.name, type(part.labels[0])) for part in parts]
    names = [part.name for part in parts]
    more = f" and {len(names) - _NAMES_SHOWN + 1} more"
    name = ", ".join(names) if len(names) <= _NAMES_SHOWN else ", ".join(names[: _NAMES_SHOWN - 1]) + more
    return Several(name, reason, notes=notes, parts=tuple(parts))


def _common_task(kinds: dict[str, Target]) -> str:
    """Ordered levels can be taken as numbers, or as classes. Those two have no score in common."""
    if Classes.task in kinds and Number.task in kinds:
        classes, number = kinds[Classes.task], kinds[Number.task]
        raise InputError(
            f"The target {quoted(classes.name)} holds classes ({listed(classes.labels)}) and {quoted(number.name)} "
            "holds amounts, and no one score suits both. Run a study for each, and leave the other out with "
            "--drop. If all are amounts, pass --task regression."
        )
    return next(task for task in kinds if task != Levels.task)


def _tag(name: str, kind: type = int) -> Tag:
    return Tag(name, labels=(kind(0), kind(1)), values=(0.0, 1.0))


def _tags(lists: pd.Series, task: str | None, order: Any) -> Tags:
    name = str(lists.name)
    if order or task not in (None, Classes.task):
        raise InputError(f"The target {quoted(name)} holds lists of tags, which are no levels or amounts.")
    written = pd.Series([tag for own in lists for tag in own], name=name)
    if written.empty:
        raise InputError(f"Every list in {quoted(name)} is empty: there is nothing to learn.")
    if (count := written.nunique()) > MAX_TARGETS:
        raise InputError(
            f"{quoted(name)} has {count:,} tags, and the limit is {MAX_TARGETS:,}. Remove the rare ones."
        )
    found = fit_target(written, task=Classes.task)
    reason, parts = (
        f"it holds lists of {counted(len(found.labels), 'tag')}",
        (_tag(str(tag)) for tag in found.labels),
    )
    return Tags(name, reason, notes=found.notes, parts=tuple(parts), tags=found.labels)
