"""Fitting a study's encoder, and changing it once the group and the time are known."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from losswright.errors import InputError
from losswright.phrases import listed, quoted
from losswright.reading.layout import Table
from losswright.tables.encoder import Encoder


def fit_encoder(table: Table, keep: Collection[str], select: bool) -> Encoder:
    """An encoder with at least one feature."""
    encoder = Encoder.fit(table, select=select, keep=keep)
    if not encoder.columns and "row id" in encoder.dropped.values() and table.frame.shape[1] == 1:
        # A counter that is the only column was meant as the feature.
        encoder = Encoder.fit(table, select=False)
    if not encoder.columns:
        raise InputError(
            f"No column is left to learn from: {_reasons(encoder)}."
            if encoder.dropped
            else "The table has no column beside the target. If it should have, pass --separator."
        )
    return encoder


def encoder_notes(encoder: Encoder) -> list[str]:
    return [*encoder.notes, *([f"Left out {_reasons(encoder)}."] if encoder.dropped else [])]


def without_feature(encoder: Encoder, name: str, reason: str) -> Encoder:
    """The encoder with a column left out, unless that is its only feature."""
    columns = tuple(column for column in encoder.columns if column.name != name)
    notes = tuple(note for note in encoder.notes if quoted(name) not in note)
    dropped = encoder.dropped | {name: reason}
    return replace(encoder, columns=columns, dropped=dropped, notes=notes) if columns else encoder


def with_time_feature(
    encoder: Encoder, name: str, times: np.ndarray, has_trend: bool, is_kept: bool
) -> Encoder:
    """The encoder with a time that a network cannot follow far beyond the table.

    A date's cycles stay as they are. Its trend stops half the table's period before the first time and
    after the last. If the target shows no trend it is constant, since a network would fit one to noise.
    """
    column = next(column for column in encoder.columns if column.name == name)
    if column.levels or (encoder.layout.forms[name].kind in ("number", "boolean") and not has_trend):
        return encoder if is_kept else without_feature(encoder, name, "orders the rows")
    first, last = float(np.nanmin(times)), float(np.nanmax(times))
    margin = (last - first) / 2
    bounds = (first - margin, last + margin) if has_trend or not column.periods else (last, last)
    columns = tuple(replace(each, bounds=bounds) if each is column else each for each in encoder.columns)
    return replace(encoder, columns=columns)


def _reasons(encoder: Encoder) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in encoder.dropped.items():
        by_reason.setdefault(reason, []).append(name)
    return "; ".join(f"{listed(names, most=20)} ({reason})" for reason, names in by_reason.items())
