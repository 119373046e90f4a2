"""Fitting a study's encoder, and changing it once the group and the time are known."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.options import ColumnOptions
from losswright.phrases import listed, quoted
from losswright.reading.frames import find_column
from losswright.reading.layout import Table
from losswright.tables.columns import Run
from losswright.tables.columns.numbers import Numbers
from losswright.tables.encoder import Encoder, named


class NoFeatures(InputError):
    """No column of the table can be a feature."""


def fit_encoder(
    table: Table, keep: Collection[str], select: bool, options: ColumnOptions, run: Run
) -> Encoder:
    """An encoder with at least one feature."""
    encoder = Encoder.fit(table, select=select, keep=keep, options=options, run=run)
    if not encoder.columns and "row id" in encoder.dropped.values() and table.frame.shape[1] == 1:
        # A counter that is the only column was meant as the feature.
        encoder = Encoder.fit(table, select=False)
    if not encoder.columns:
        raise NoFeatures(
            f"No column is left to learn from: {_reasons(encoder)}."
            if encoder.dropped
            else "The table has no column beside the target. If it should have, pass --separator."
        )
    refuse_unused_encoders(options, [encoder])
    return encoder


def named_columns(options: ColumnOptions, frame: pd.DataFrame) -> set[str]:
    """The columns that the user calls free text or pictures."""
    texts = {find_column(frame, name, "--free-text") for name in named(options.free_text)}
    pictures = {find_column(frame, name, "--image") for name in named(options.image)}
    if texts & pictures:
        raise InputError(f"--free-text and --image both name {listed(sorted(texts & pictures))}.")
    return texts | pictures


def refuse_unused_encoders(options: ColumnOptions, encoders: Collection[Encoder]) -> None:
    for given, kind, what, remedy in (
        (options.text_encoder, "text", "free text", "--free-text"),
        (options.image_encoder, "image", "pictures", "--image"),
    ):
        if given is not None and not any(encoder.names(kind) for encoder in encoders):
            raise InputError(
                f"--{kind}-encoder has nothing to read: no column of {what} was found. Name one with {remedy}."
            )


def encoder_notes(encoder: Encoder) -> list[str]:
    return [*encoder.notes, *([f"Left out {_reasons(encoder)}."] if encoder.dropped else [])]


def without_feature(encoder: Encoder, name: str, reason: str, even_the_last: bool = False) -> Encoder:
    """The encoder with a column left out, unless that is its only feature."""
    columns = tuple(column for column in encoder.columns if column.name != name)
    notes = tuple(note for note in encoder.notes if quoted(name) not in note)
    dropped = encoder.dropped | {name: reason}
    return (
        replace(encoder, columns=columns, dropped=dropped, notes=notes)
        if columns or even_the_last
        else encoder
    )


def with_time_feature(
    encoder: Encoder, name: str, times: np.ndarray, has_trend: bool, is_kept: bool
) -> Encoder:
    """The encoder with a time that a network cannot follow far beyond the table.

    A date's cycles stay as they are. Its trend stops half the table's period before the first time and
    after the last. If the target shows no trend it is constant, since a network would fit one to noise.
    """
    column = encoder.column(name)
    if not isinstance(column, Numbers) or (
        encoder.layout.forms[name].kind in ("number", "boolean") and not has_trend
    ):
        return encoder if is_kept else without_feature(encoder, name, "orders the rows")
    first, last = float(np.nanmin(times)), float(np.nanmax(times))
    margin = (last - first) / 2
    bounds = (first - margin, last + margin) if has_trend or not column.periods else (last, last)
    columns = tuple(replace(column, bounds=bounds) if each is column else each for each in encoder.columns)
    return replace(encoder, columns=columns)


def _reasons(encoder: Encoder) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in encoder.dropped.items():
        by_reason.setdefault(reason, []).append(name)
    return "; ".join(f"{listed(names, most=20)} ({reason})" for reason, names in by_reason.items())
