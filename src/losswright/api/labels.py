"""The shapes that labels take in Python and in files, as ``audit`` and ``compare`` both accept them."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from losswright.api.arguments import one_of
from losswright.errors import InputError
from losswright.options import LabelOptions
from losswright.phrases import quoted
from losswright.reading.frames import as_frame, matching_names
from losswright.reading_options import ReadOptions
from losswright.tables.annotations import Annotations, gather
from losswright.tables.inputs import is_path
from losswright.tables.roles import is_name
from losswright.tables.tag_lists import holds_lists
from losswright.tables.verified import as_several


def as_written(verified: Any) -> tuple[Any, ...]:
    """The option ``verified``, for the command that repeats a study."""
    return tuple(os.fspath(each) if is_path(each) else each for each in as_several(verified))


def gathered(
    X: Any,
    target: Any,
    source: Any,
    verified: Any,
    options: LabelOptions,
    named: Iterable[Any],
    reading: ReadOptions,
) -> tuple[Annotations, Any]:
    """The labels and their items, and ``verified`` in terms of those. Columns that options have ``named`` stay."""
    roles = {"target": target, "source": source}
    X, roles, verified = _as_in_a_file(X, roles, verified, options)
    names = [name for name in (*named, *as_several(verified)) if isinstance(name, str)]
    keep = [part for name in names for part in (name, *name.split(","))]
    found = gather(X, **roles, keep=keep, options=reading)
    if holds_lists(found.labels.frame[found.target]):
        raise InputError(
            f"{quoted(found.target)} holds lists of tags, and labels are audited or matched to items one target "
            "at a time. Make a column of 0 and 1 for a tag, and name that with --target."
        )
    return found, verified


def _as_in_a_file(
    X: Any, roles: dict[str, Any], verified: Any, options: LabelOptions
) -> tuple[Any, dict[str, Any], Any]:
    roles |= {"item": options.item, "items": options.items, "raters": options.raters or None}
    items, y = roles["items"], roles["target"]
    if isinstance(items, str):
        is_ids = bool(matching_names(map(str, getattr(X, "columns", ())), items))
    else:
        is_ids = not is_path(items) and np.ndim(items) == 1
    if is_ids:
        roles |= {"item": one_of("items", items, "item", options.item), "items": None}
    if y is None or is_name(y) or is_path(X):
        return X, roles, verified

    if np.ndim(y) == 2 and np.shape(y)[1] > 1:
        raters = as_frame(y) if hasattr(y, "columns") else as_frame(y).add_prefix("rater ")
        table = raters[[]] if X is None else as_frame(X)
        if len(table) != len(raters):
            raise InputError(f"y has {len(raters):,} rows, and X has {len(table):,}.")
        table = pd.concat([table.drop(columns=raters.columns, errors="ignore"), raters], axis=1)
        return table, roles | {"target": None, "raters": list(raters)}, verified
    if X is not None and is_ids and not is_name(items) and len(table := as_frame(X)) != len(items):
        ids = X.index if hasattr(X, "columns") and hasattr(X, "index") else np.arange(len(table))
        if np.ndim(verified) == 1 and len(verified) == len(table):
            verified = dict(zip(ids, verified, strict=True))
        item = pd.Series(np.asarray(items), name="item")
        return None, roles | {"item": item, "items": table.assign(item=np.asarray(ids))}, verified
    return X, roles, verified
