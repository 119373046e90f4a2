"""Labels, however they were exported, as one row a label and one row an item."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, listed, quoted
from losswright.reading.frames import find_column, fold, matching_names, suggestion
from losswright.reading.label_studio import unwrapped
from losswright.reading.layout import Layout, Table
from losswright.reading.series import as_series, kind_of
from losswright.reading_options import ReadOptions
from losswright.tables import spellings
from losswright.tables.exports import rater_hint, recognise
from losswright.tables.loading import as_table
from losswright.tables.roles import find_roles, is_name, role_values

_VARYING = 0.1  # a column that differs within this share of the repeated items describes their labels


@dataclass(frozen=True, eq=False)
class Annotations:
    """Items are numbered in the order in which they first appear."""

    labels: Table  # one row a label, some of them empty: the target, then the source if there is one
    item: np.ndarray  # of each label
    items: Table  # one row an item: whatever describes it
    ids: pd.Series  # of each item
    described: np.ndarray  # whether the item has a row in the table of items
    rank: np.ndarray  # each item's place in an order that does not depend on that of the rows
    notes: tuple[str, ...]
    is_numbered: bool  # whether the ids are only the rows' numbers

    @property
    def target(self) -> str:
        return self.labels.frame.columns[0]

    @property
    def source(self) -> str | None:
        return self.labels.frame.columns[1] if self.labels.frame.shape[1] > 1 else None


def read_with_ids(X: Any, options: ReadOptions, item: Any, target: Any = None) -> Table:
    """The table, with its ids as they were written: as numbers, 1.1 and 1.10 would be one, and 007 would be 7."""
    table = as_table(X, options, target=target)
    names = matching_names(table.frame.columns, str(item)) if is_name(item) else []
    if not isinstance(X, str | os.PathLike) or len(names) != 1 or kind_of(table.frame[names[0]]) == "text":
        return table
    text = (options.text,) if isinstance(options.text, str) else tuple(options.text)
    verbatim = as_table(X, replace(options, text=(*text, names[0])), target=target)
    written = verbatim.frame[names[0]].dropna().drop_duplicates().astype(str)
    return table if written.str.fullmatch(r"(0|-?[1-9]\d{0,14})(\.0)?").all() else verbatim


def gather(
    X: Any,
    *,
    target: Any = None,
    source: Any = None,
    item: Any = None,
    raters: str | Sequence[str] | None = None,
    items: Any = None,
    keep: Collection[str] = (),
    options: ReadOptions = ReadOptions(),
) -> Annotations:
    """Part the labels from what describes the items.

    `target`, `source` and `item` are each a column's name or one value a row. `raters` names columns of labels,
    with wildcards, and `items` is a second table that describes the items. The columns in `keep` stay with the
    items in any case.

    >>> found = gather({"size": [5, 7], "r1": ["a", "b"], "r2": ["a", None]}, raters="r?")
    >>> found.item.tolist(), found.labels.frame["source"].tolist(), list(found.items.frame)
    ([0, 0, 1], ['r1', 'r2', 'r1'], ['size'])
    """
    export = recognise(Table(pd.DataFrame()) if X is None else read_with_ids(X, options, item, target))
    table, notes = export.table, list(export.table.notes)
    frame = None if X is None else table.frame
    keep = [own for name in keep for own in matching_names(table.frame.columns, name)]
    item = export.item if item is None else item
    if raters is None:
        labels, rows, used = _long(frame, table.layout, target, export.source if source is None else source)
        if is_name(target) and source is None:
            others, hint = rater_hint(
                table.frame.drop(columns=[*keep], errors="ignore"), labels.frame.columns[0]
            )
            used, notes = used | {*others}, notes + [hint] * bool(others)
    elif target is not None or source is not None:
        raise InputError("--raters takes the place of --target and --source: pass it alone.")
    else:
        labels, rows, used = _wide(table.frame, raters)
    total = len(rows) if frame is None else len(frame)

    if item is None:
        if items is not None:
            raise InputError("--items needs --item: the column that says which item a label is for.")
        codes, ids, rank = np.arange(total), pd.Series(np.arange(1, total + 1), name="item"), np.arange(total)
    else:
        given = role_values(frame, item, "item")
        if len(given) != total:
            raise InputError(f"The item has {counted(len(given), 'value')} for {counted(total, 'row')}.")
        if is_name(item) and given.name in used:
            raise InputError(f"--item names {quoted(given.name)}, which holds the labels or their sources.")
        codes, ids = _numbered(given, np.isin(np.arange(total), rows[labels.frame.iloc[:, 0].notna()]))
        used |= {str(given.name)}
    labels, rows = (
        replace(labels, frame=labels.frame[codes[rows] >= 0].reset_index(drop=True)),
        rows[codes[rows] >= 0],
    )

    spare = [name for name in table.frame if name in keep or name not in {*used, *export.bookkeeping}]
    if items is not None:
        spare = [name for name in spare if name in keep]
    about = _one_row_each(table.frame[spare], codes, len(ids), keep, notes)
    described, layout = np.ones(len(ids), bool), table.layout
    if items is not None:
        other = read_with_ids(items, options, ids.name)
        notes += other.notes
        ids, joined, described = _join(ids, other, notes)
        about = joined.drop(columns=[*about, *used], errors="ignore").join(about)
        layout = replace(other.layout, forms=layout.forms | other.layout.forms)
    if item is not None:
        keys = ids.to_numpy() if ids.dtype.kind == "i" else np.array(list(map(spellings.spell, ids.tolist())))
        rank = np.argsort(np.argsort(keys, kind="stable"))
    return Annotations(
        labels, codes[rows], Table(about, layout), ids, described, rank, tuple(notes), item is None
    )


def _long(
    frame: pd.DataFrame | None, layout: Layout, target: Any, source: Any
) -> tuple[Table, np.ndarray, set[str]]:
    """The labels, the row of each, and the columns that they came from."""
    if target is None:
        raise InputError("Name the column of labels with --target, or the raters' columns with --raters.")
    roles, named = find_roles(frame, {"target": target, "source": source})
    labels = unwrapped(roles["target"])
    columns = {str(labels.name): labels}
    forms = {name: form for name, form in layout.forms.items() if name in named.values()}
    if labels is not roles["target"]:
        forms.pop(str(labels.name), None)
    if "source" in roles:
        name = str(roles["source"].name)
        columns["source" if name in columns else name] = roles["source"]
    return (
        Table(pd.DataFrame(columns), replace(layout, forms=forms)),
        np.arange(len(labels)),
        {*named.values()},
    )


def _wide(frame: pd.DataFrame, raters: str | Sequence[str]) -> tuple[Table, np.ndarray, set[str]]:
    names: dict[str, None] = {}
    for written in [raters] if isinstance(raters, str) else map(str, raters):
        for pattern in [written] if matching_names(frame.columns, written) else written.split(","):
            found = matching_names(frame.columns, pattern)
            found = found or [name for name in frame if fnmatchcase(fold(name), fold(pattern))]
            if not found:
                raise InputError(
                    f"--raters {quoted(pattern)} matches no column. {suggestion(frame.columns, pattern)}"
                )
            names |= dict.fromkeys(found)
    if len(names) < 2:
        raise InputError(f"--raters matches {listed(names)} only. For one column of labels, use --target.")
    cells = np.column_stack([unwrapped(frame[name]).to_numpy(object) for name in names])
    rows, columns = np.nonzero(pd.notna(cells))
    labels = as_series(cells[rows, columns], "label")
    if labels.dtype.kind == "f" and not (labels % 1).any() and labels.abs().max() < 2**53:
        labels = labels.astype(np.int64)  # only the gaps made them fractions
    return Table(pd.DataFrame({"label": labels, "source": np.array([*names])[columns]})), rows, {*names}


def _numbered(given: pd.Series, labelled: np.ndarray) -> tuple[np.ndarray, pd.Series]:
    """Each row's item, and each item's id."""
    # A whole number has one spelling, and spelling a million of them would take longer than the audit.
    codes, _ = pd.factorize(given) if given.dtype.kind == "i" else spellings.factorize(given)
    if orphans := int(np.sum((codes < 0) & labelled)):
        raise InputError(
            f"--item {quoted(given.name)} is empty for {counted(orphans, 'label')}, first in data row "
            f"{np.argmax((codes < 0) & labelled) + 1:,}. Fill in the item, or remove the label."
        )
    found, first = np.unique(codes, return_index=True)
    return codes, _whole(given.iloc[first[found >= 0]].reset_index(drop=True))


def _whole(ids: pd.Series) -> pd.Series:
    """Ids as plain text or whole numbers, whatever reading and gaps made of them."""
    if isinstance(ids.dtype, pd.CategoricalDtype):
        ids = ids.astype(ids.cat.categories.dtype)
    return (
        ids.astype(np.int64)
        if ids.dtype.kind == "f" and not (ids % 1).any() and ids.abs().max() < 2**53
        else ids
    )


def _one_row_each(
    frame: pd.DataFrame, codes: np.ndarray, count: int, keep: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """The columns that describe the items. Where an item's rows disagree, its least value stands."""
    if count == len(frame) or not frame.shape[1]:
        return frame if count == len(frame) else pd.DataFrame(index=range(count))
    frame, codes = frame[codes >= 0], codes[codes >= 0]
    repeated, columns, varying = np.count_nonzero(np.bincount(codes) > 1), {}, []
    for name, values in frame.items():
        # A vector cannot be hashed or sorted, but its text can.
        keys = values.map(str, na_action="ignore") if values.dtype == object else values
        ranks = pd.Series(pd.factorize(keys, sort=True)[0]).replace(-1, len(values))
        least = ranks.groupby(codes).idxmin().to_numpy()
        differs = (ranks.to_numpy() != ranks.to_numpy()[least][codes]) & values.notna().to_numpy()
        conflicts = len(np.unique(codes[differs]))
        if conflicts > _VARYING * repeated and name not in keep:
            varying.append(name)
            continue
        if conflicts:
            notes.append(
                f"The rows of {counted(conflicts, 'item')} disagree on {quoted(name)}: took the least value."
            )
        columns[name] = values.iloc[least].reset_index(drop=True)
    if varying:
        notes.append(f"Left out {listed(varying)}, which differ between the labels of one item.")
    return pd.DataFrame(columns, index=range(count))


def _join(ids: pd.Series, other: Table, notes: list[str]) -> tuple[pd.Series, pd.DataFrame, np.ndarray]:
    """The ids with those of the items that nobody labelled, each one's row of the other table, and which have one."""
    frame, name = other.frame, str(ids.name)
    if not matching_names(frame.columns, name) and all(map(str.isdigit, frame.columns)):
        frame = frame.assign(**{name: np.arange(len(frame))})  # a matrix, whose rows are numbered from 0
    try:
        name = find_column(frame, name, "--item")
    except InputError as error:
        raise InputError(f"In --items, {error}") from None
    codes, written = spellings.factorize(frame[name])
    if len(written) < np.count_nonzero(codes >= 0):
        copies = frame[(codes >= 0) & frame[name].duplicated(keep=False)].astype(str).drop_duplicates()
        if len(twice := copies[name][copies[name].duplicated()].unique()):
            raise InputError(
                f"--items has several different rows for the item {listed(twice)}. Keep one of each."
            )
    found, first = np.unique(codes, return_index=True)
    frame = frame.iloc[first[found >= 0]].reset_index(drop=True)
    rows = spellings.locate(list(map(spellings.spell, ids.tolist())), written)
    if (rows < 0).all():
        raise InputError(
            f"None of the labelled items ({listed(ids, 3)}) is in --items ({listed(written, 3)})."
        )
    if (rows < 0).any():
        notes.append(f"--items lacks {counted((rows < 0).sum(), 'labelled item')}: {listed(ids[rows < 0])}.")
    unlabelled = np.setdiff1d(np.arange(len(frame)), rows)
    if len(unlabelled):
        ids = pd.concat([ids, _whole(frame[name].iloc[unlabelled])], ignore_index=True).rename(ids.name)
    rows = np.concatenate([rows, unlabelled])
    return ids, frame.drop(columns=name).reindex(rows).reset_index(drop=True), rows >= 0
