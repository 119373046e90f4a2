"""Things in a table that would make a study's scores mislead, as notes for the user."""

import re

import numpy as np
import pandas as pd

from losswright.tables.encoder import Encoder
from losswright.tables.phrases import counted, listed, quoted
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
    sample, answers = features[rows], y[rows]
    if target.task != "classification":
        answers = pd.Series(answers).rank().to_numpy()

    def disagreement(ordered: np.ndarray) -> float:
        steps = np.diff(ordered)
        return float(np.mean(steps != 0) if target.task == "classification" else np.mean(steps**2))

    chance, telling = disagreement(answers), []
    tolerance = 0.03 if target.task == "classification" else 0.002
    unavoidable = (len(np.unique(answers)) - 1) / len(rows) if target.task == "classification" else 0
    for column, (name, span) in zip(encoder.columns, encoder.spans.items(), strict=True):
        key = sample[:, span] @ np.arange(1, column.width + 1) if column.levels else sample[:, span.start]
        ordered = answers[np.argsort(key, kind="stable")]
        if chance > 4 * unavoidable and disagreement(ordered) - unavoidable <= tolerance * chance > 0:
            telling.append(name)
    if not telling:
        return []
    return [
        f"{listed(telling)} alone gives the target away. If it is not known at the time of prediction, "
        "leave it out with --drop."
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


def rare_classes(target: Target, y: np.ndarray) -> list[str]:
    if target.task != "classification":
        return []
    single = [label for label, count in zip(target.labels, np.bincount(y), strict=False) if count == 1]
    if not single:
        return []
    return [f"{counted(len(single), 'label')} with one row only, too few to learn: {listed(single)}."]
