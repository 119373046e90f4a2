"""`prepare`: a frame and the roles of its columns become the arrays that a study runs on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, listed, quoted
from losswright.reading.columns import Context
from losswright.reading.frames import find_column
from losswright.reading.layout import Layout, Table
from losswright.reading.limits import MIN_ROWS, check_size
from losswright.reading.series import TEXT_KINDS, as_numbers, as_series, kind_of, type_series
from losswright.tables import advice, spellings
from losswright.tables.encoder import Encoder
from losswright.tables.labels import scoring_labels, training_labels
from losswright.tables.loading import as_table
from losswright.tables.target import Label, Target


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
) -> Dataset:
    """Encode a table for training, or refuse it with the reason.

    `target`, `source`, `group` and `time` are each a column's name, or one value a row, matched by
    position. With `frame=None`, for inputs that are no table, only those are prepared. The columns in
    `keep` are features even if they would be left out.

    >>> data = prepare({"size": [0.5, 9.5] * 6, "kind": ["s", "l"] * 5 + ["s", None]}, target="kind")
    >>> data.target.labels, data.features.shape
    (('l', 's'), (11, 1))
    """
    frame, layout, notes = _unpacked(frame, target=target)
    given = {"target": target, "source": source, "group": group, "time": time}
    roles = {role: _column(frame, value, role) for role, value in given.items() if value is not None}
    if "target" not in roles:
        raise InputError("Name the column to predict with --target.")
    total = len(roles["target"] if frame is None else frame)
    check_size("The table", total, 1)
    for role, values in roles.items():
        if len(values) != total:
            raise InputError(f"The {role} has {counted(len(values), 'value')} for {counted(total, 'row')}.")
    named = {role: str(roles[role].name) for role in roles if _is_name(given[role])}
    if frame is not None:
        named |= {
            role: name for role in roles.keys() - named for name in _copies_of(roles[role], role, frame)[:1]
        }
    if twice := [role for role in named if role != "target" and named[role] == named.get("target")]:
        raise InputError(f"--{twice[0]} and --target both name {quoted(named['target'])}.")

    labels, rows = training_labels(
        roles["target"], layout if "target" in named else Layout(), task, order, notes
    )
    _refuse_unlearnable(labels)
    features = encoder = None
    if frame is not None:
        left_out, wanted = _find_columns(frame, drop, "--drop"), _find_columns(frame, keep, "--keep")
        if clash := wanted & {*left_out, named.get("target")}:
            raise InputError(f"--keep names {listed(sorted(clash))}, and so does --target or --drop.")
        table = frame.drop(columns=list({*named.values(), *left_out} - wanted))
        table = table if len(rows) == total else table.iloc[rows]
        encoder = _fit_encoder(Table(table, layout), wanted, notes)
        encoder = replace(encoder, layout=replace(encoder.layout, target=named.get("target", "")))
        features = encoder.transform(Table(table, layout))
    fitted = Target.fit(labels, features, task=task, order=order)
    y = fitted.encode(labels)
    _refuse_unlearnable(pd.Series(y, name=fitted.name), fitted)
    notes += [_describe(fitted, guessed=task is None), *fitted.notes, *advice.review_target(fitted, y)]
    if features is not None and encoder is not None:
        notes += advice.review(features, encoder, fitted, y, is_timed="time" in roles)

    kept = {role: values.iloc[rows] for role, values in roles.items()}
    sources, source_names = _sources(kept["source"], notes) if "source" in kept else (None, ())
    groups = _groups(kept["group"], notes) if "group" in kept else None
    moments = _moments(kept["time"]) if "time" in kept else None
    return Dataset(
        features, encoder, fitted, y, rows, sources, source_names, groups, moments, tuple(notes), total
    )


def prepare_test(
    frame: Any, dataset: Dataset, target: Any = None
) -> tuple[np.ndarray | None, np.ndarray, list[str]]:
    """The features, the encoded labels and notes, for a separate table to score on.

    Rows with no label are left out; with `frame=None` they are refused, since the caller holds the inputs.
    A class that training did not have gets the index -1.
    """
    fitted, encoder = dataset.target, dataset.encoder
    frame, layout, notes = _unpacked(frame, like=encoder)
    labels = _column(frame, fitted.name if target is None else target, "target")
    if frame is not None and len(labels) != len(frame):
        raise InputError(f"The test target has {counted(len(labels), 'value')} for {len(frame):,} rows.")
    total, trained = len(labels), encoder.layout if encoder else Layout()
    labels, rows = scoring_labels(labels, layout, fitted, dataset.y, trained, notes)
    if frame is None and len(rows) < total:
        raise InputError(f"The test target has no label in {counted(total - len(rows), 'row')}.")
    y = fitted.encode(labels) if fitted.task == "regression" else fitted.locate(labels)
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
    return {find_column(frame, name, option) for name in ([names] if _is_name(names) else names or ())}


def _copies_of(values: pd.Series, role: str, frame: pd.DataFrame) -> list[str]:
    """Columns that these values were taken from. Left among the features, they would leak."""
    by_values = role in ("source", "group")
    names = [name for name in frame.columns if by_values or name == values.name]
    first = values.iloc[:50].to_numpy(object)
    head = frame[names].iloc[:50].to_numpy(object)
    likely = [
        name for name, own in zip(names, head.T, strict=True) if pd.Series(own).equals(pd.Series(first))
    ]
    return [name for name in likely if frame[name].astype(object).equals(values.astype(object))]


def _is_name(value: Any) -> bool:
    return isinstance(value, str | int)


def _column(frame: pd.DataFrame | None, value: Any, role: str) -> pd.Series:
    if not _is_name(value):
        return as_series(value, role)
    if frame is None:
        raise InputError(f"There is no table to find {quoted(value)} in. Pass the {role} as one value a row.")
    return as_series(frame[find_column(frame, value, f"--{role}")], role)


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


def _fit_encoder(table: Table, keep: set[str], notes: list[str]) -> Encoder:
    encoder = Encoder.fit(table, keep=keep)
    if not encoder.columns and "row id" in encoder.dropped.values() and table.frame.shape[1] == 1:
        # A counter that is the only column was meant as the feature.
        encoder = Encoder.fit(table, select=False)
    by_reason: dict[str, list[str]] = {}
    for name, reason in encoder.dropped.items():
        by_reason.setdefault(reason, []).append(name)
    reasons = "; ".join(f"{listed(names, most=20)} ({reason})" for reason, names in by_reason.items())
    if not encoder.columns:
        raise InputError(
            f"No column is left to learn from: {reasons}."
            if reasons
            else "The table has no column beside the target. If it should have, pass --separator."
        )
    notes += [*encoder.notes, *([f"Left out {reasons}."] if reasons else [])]
    return encoder


def _describe(target: Target, guessed: bool) -> str:
    levels = f" ({listed(target.labels, most=6)})" if target.labels else ""
    why = f", since {target.reason}; --task overrides that" if guessed else ""
    are_words = target.task == "classification" and all(isinstance(label, str) for label in target.labels)
    if guessed and are_words and len(target.labels) > 2:
        why = f", since {target.reason}. If they are ordered, list them from lowest to highest with --order"
    return f"The task for {quoted(target.name)}{levels} is {target.task}{why}."


def _codes(values: pd.Series, notes: list[str]) -> tuple[np.ndarray, list[str]]:
    """Each row's index into the sorted names, or -1. Stray spellings join the usual one."""
    codes, written = spellings.factorize(values)
    merged = spellings.strays(spellings.tally(codes, written)) if kind_of(values) == "text" else {}
    if merged:
        notes.append(spellings.merging_note(values.name, merged))
    names = sorted(set(written) - set(merged), key=float if kind_of(values) == "number" else None)
    index = {name: position for position, name in enumerate(names)}
    return np.array([*(index[merged.get(text, text)] for text in written), -1])[codes], names


def _sources(values: pd.Series, notes: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    codes, names = _codes(values, notes)
    if (gaps := codes < 0).any():
        notes.append(f"Counted {counted(gaps.sum(), 'row')} with no source as the source '(missing)'.")
        codes[gaps], names = len(names), [*names, "(missing)"]
    if len(names) < 2:
        raise InputError(
            f"--source {quoted(values.name)} has one value only, so there are no sources to weigh."
        )
    return codes, tuple(names)


def _groups(values: pd.Series, notes: list[str]) -> np.ndarray:
    codes, names = _codes(values, notes)
    if (gaps := codes < 0).any():
        notes.append(f"Made a group of each row that has none ({gaps.sum():,}).")
        codes[gaps] = len(names) + np.arange(gaps.sum())
    if codes.max() == 0:
        raise InputError(f"--group {quoted(values.name)} has one value only, so no group can be held out.")
    return codes


def _moments(values: pd.Series) -> np.ndarray:
    name = str(values.name)
    values = values.astype(object).infer_objects() if kind_of(values) == "verbatim" else values
    typed, forms = type_series({name: values}, {}, Context())
    if forms[name].kind in TEXT_KINDS:
        # Periods such as 2024-Q1 or 2024W07 sort as text if the year leads and the width is fixed.
        text = typed[name]
        if not text.dropna().str.fullmatch(r"\d{4}\D{0,2}\d+|\d+").all() or text.str.len().nunique() > 1:
            raise InputError(
                f"--time {quoted(name)} must hold dates or numbers, not {listed(text.dropna()[:1])}."
            )
        typed[name] = text.rank(method="dense")
    moments = as_numbers(typed[name])
    if gaps := int((~np.isfinite(moments)).sum()):
        raise InputError(
            f"--time {quoted(name)} has no value in {counted(gaps, 'row')}. Fill or remove them."
        )
    if moments.min() == moments.max():
        raise InputError(f"--time {quoted(name)} has one value only, so there are no later rows to test on.")
    return moments
