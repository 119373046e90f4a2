"""Notes for the user on the target, and on values that are probably not meant as they stand."""

import re

import numpy as np

from losswright.phrases import counted, listed, quoted
from losswright.tables.encoder import Encoder
from losswright.tables.scaler import Scaler
from losswright.tables.target import Target

_MISSING_CODE = re.compile(r"-(9{1,}|200|[1-9]0{3,}|7{2,}|8{2,})|9{3,}")


def describe_task(target: Target, guessed: bool) -> str:
    levels = f" ({listed(target.labels, most=6)})" if target.labels else ""
    why = f", since {target.reason}; --task overrides that" if guessed else ""
    are_words = target.task == "classification" and all(isinstance(label, str) for label in target.labels)
    if guessed and are_words and len(target.labels) > 2:
        why = f", since {target.reason}. If they are ordered, list them from lowest to highest with --order"
    return f"The task for {quoted(target.name)}{levels} is {target.task}{why}."


def review_numbers(features: np.ndarray, encoder: Encoder, target: Target, y: np.ndarray) -> list[str]:
    """Notes on codes for missing values."""
    spans, forms = encoder.spans, encoder.layout.forms
    amounts = {name: features[:, spans[name].start] for name in spans if forms[name].kind == "number"}
    return _missing_codes({target.name: y, **amounts} if target.task == "regression" else amounts)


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
            if is_only_negative or np.abs(others - extreme).min() / 2 > np.ptp(others / 2) > 0:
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
