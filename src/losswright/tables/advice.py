"""Notes for the user on the target, and on values that are probably not meant as they stand."""

import numpy as np

from losswright.phrases import listed, quoted
from losswright.reading.gaps import MISSING_CODES
from losswright.tables.encoder import Encoder
from losswright.tables.targets import Target


def describe_task(target: Target, guessed: bool) -> str:
    levels = f" ({listed(target.labels, most=6)})" if target.labels else ""
    why = f", since {target.reason}; --task overrides that" if guessed else ""
    are_words = not target.has_distances and all(isinstance(label, str) for label in target.labels)
    if guessed and are_words and len(target.labels) > 2:
        why = f", since {target.reason}. If they are ordered, list them from lowest to highest with --order"
    return f"The task for {quoted(target.name)}{levels} is {target.task}{why}."


def review_numbers(features: np.ndarray, encoder: Encoder) -> list[str]:
    """Notes on codes for missing values."""
    spans, forms = encoder.spans, encoder.layout.forms
    amounts = {name: features[:, spans[name].start] for name in spans if forms[name].kind == "number"}
    return _missing_codes(amounts)


def _missing_codes(columns: dict[str, np.ndarray]) -> list[str]:
    """Point out values such as -200 or 9999 that stand far from all others in their column."""
    found: dict[str, list[str]] = {}
    for name, values in columns.items():
        for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
            if extreme not in MISSING_CODES:
                continue
            others = values[(values != extreme) & ~np.isnan(values)]
            if len(others) < 5 or (values == extreme).sum() < 2:
                continue
            is_only_negative = extreme < -9 and others.min() >= 0
            if is_only_negative or np.abs(others - extreme).min() / 2 > np.ptp(others / 2) > 0:
                found.setdefault(f"{extreme:.0f}", []).append(name)
    return [
        f"{code} lies far from the other values of {listed(names, most=4)}. "
        f"If it means no value, pass --missing={code}."
        for code, names in found.items()
    ]
