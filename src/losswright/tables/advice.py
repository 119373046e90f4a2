"""Things in a table that would make a study's scores mislead, as notes for the user."""

import re

import numpy as np
import pandas as pd

from losswright.phrases import counted, listed, quoted
from losswright.tables.encoder import Encoder
from losswright.tables.scaler import Scaler
from losswright.tables.target import Target

_SAMPLE_ROWS = 2_000
_MISSING_CODE = re.compile(r"-(9{1,}|200|[1-9]0{3,}|7{2,}|8{2,})|9{3,}")


def review(
    features: np.ndarray, encoder: Encoder, target: Target, y: np.ndarray, *, is_timed: bool
) -> list[str]:
    """Notes on give-away columns, on codes for missing values, and on rows in date order."""
    spans, forms = encoder.spans, encoder.layout.forms
    amounts = {name: features[:, spans[name].start] for name in spans if forms[name].kind == "number"}
    if target.task == "regression":
        amounts = {target.name: y, **amounts}
    notes = _giveaways(features, encoder, target, y) + _missing_codes(amounts)
    return notes if is_timed else notes + _time_order(features, encoder)


def _giveaways(features: np.ndarray, encoder: Encoder, target: Target, y: np.ndarray) -> list[str]:
    """Point out the columns from which, alone, the target can be told almost without error."""
    if len(y) < 30:
        return []
    # Shuffled, so that a file sorted by its target does not make tied values look informative.
    rows = np.random.default_rng(0).permutation(len(y))[:_SAMPLE_ROWS]
    sample, ranks = features[rows], pd.Series(y[rows]).rank().to_numpy()
    by_chance, unavoidable = np.diff(ranks), len(np.unique(ranks)) - 1
    spare_changes = np.count_nonzero(by_chance) - unavoidable
    telling = []
    for column, (name, span) in zip(encoder.columns, encoder.spans.items(), strict=True):
        key = sample[:, span] @ np.arange(1, column.width + 1) if column.levels else sample[:, span.start]
        # In the order of such a column, the target seldom changes, or else by small steps only.
        steps = np.diff(ranks[np.argsort(key, kind="stable")])
        is_steady = np.count_nonzero(steps) - unavoidable <= 0.03 * spare_changes and spare_changes >= 10
        is_smooth = target.task != "classification" and steps @ steps < 0.002 * (by_chance @ by_chance)
        if is_steady or is_smooth:
            telling.append(name)
    if not telling:
        return []
    return [
        f"{'Each of ' if len(telling) > 1 else ''}{listed(telling)} gives the target away on its own. "
        "If it is not known at the time of prediction, leave it out with --drop."
    ]


def _time_order(features: np.ndarray, encoder: Encoder) -> list[str]:
    """Suggest --time if the rows follow a date."""
    for name, span in encoder.spans.items():
        if encoder.layout.forms[name].kind == "date":
            days = features[:, span.start]
            steps = np.diff(days[~np.isnan(days)])
            rises, falls = (steps > 0).sum(), (steps < 0).sum()
            if rises + falls >= 5 and min(rises, falls) <= 0.02 * (rises + falls):
                return [
                    f"The rows are in order of {quoted(name)}. To predict later rows from earlier ones, pass "
                    f"--time {quoted(name)}: random splits would look better than such use."
                ]
    return []


def _missing_codes(columns: dict[str, np.ndarray]) -> list[str]:
    """Point out values such as -200 or 9999 that stand far from all others in their column."""
    found: dict[str, list[str]] = {}
    for name, values in columns.items():
        for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
            if not _MISSING_CODE.fullmatch(code := f"{extreme:.15g}"):
                continue
            others = values[(values != extreme) & ~np.isnan(values)]
            if len(others) < 5 or (values == extreme).sum() < 2:
                continue
            is_only_negative = extreme < -9 and others.min() >= 0
            if is_only_negative or np.abs(others - extreme).min() > np.ptp(others) > 0:
                found.setdefault(code, []).append(name)
    return [
        f"{code} lies far from the other values of {listed(names, most=4)}. "
        f"If it means no value, pass --missing={code}."
        for code, names in found.items()
    ]


def _absurd_target(target: Target, y: np.ndarray) -> list[str]:
    scaler = Scaler.fit(y[:, None])
    distance = np.abs(y / 2 - scaler.center[0] / 2)
    if distance.max() < 500 * scaler.scale[0]:
        return []
    return [
        f"{quoted(target.name)} holds {y[distance.argmax()]:g}, so far from its other values that it will "
        "rule the scores. If it is an error, correct it, or name it with --missing."
    ]


def review_target(target: Target, y: np.ndarray) -> list[str]:
    """Notes on classes with one row, and on an absurd amount."""
    return _absurd_target(target, y) if target.task == "regression" else _rare_classes(target, y)


def _rare_classes(target: Target, y: np.ndarray) -> list[str]:
    if target.task != "classification":
        return []
    single = [label for label, count in zip(target.labels, np.bincount(y), strict=False) if count == 1]
    if not single:
        return []
    return [f"{counted(len(single), 'label')} with one row only, too few to learn: {listed(single)}."]
