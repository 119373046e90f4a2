"""How much each row counts: its own weight, times that of its class."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.metrics import effective_rows
from losswright.phrases import counted, listed, quoted
from losswright.reading.context import Context
from losswright.reading.series import as_numbers, type_series
from losswright.tables.targets import Classes, Several, Target

# Networks train in float32, where a hold-out of lighter rows would weigh nothing at all.
_LIGHTEST = 1e-20


def row_weights(values: pd.Series, rows: np.ndarray, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Those of ``rows`` that count for anything, and their weights."""
    name = str(values.name)
    typed, forms = type_series({name: values.iloc[rows]}, {}, Context())
    if forms[name].kind not in ("number", "boolean") and typed[name].notna().any():
        words = typed[name][pd.to_numeric(typed[name].astype(str), errors="coerce").isna()].dropna()
        raise InputError(f"The weights in {quoted(name)} must be numbers, not {listed(words.unique()[:3])}.")
    weights = as_numbers(typed[name])
    for fault, wrong in (("missing or infinite", ~np.isfinite(weights)), ("negative", weights < 0)):
        if wrong.any():
            raise InputError(
                f"The weight {quoted(name)} is {fault} in {counted(wrong.sum(), 'row')}, first in row "
                f"{rows[wrong][0] + 1:,}. Give each row a weight of 0 or more."
            )
    if not weights.any():
        raise InputError(f"The weight {quoted(name)} is zero in every row.")
    if not weights.all():
        notes.append(f"Left out {counted((weights == 0).sum(), 'row')} with a weight of 0.")
    return rows[weights > 0], weights[weights > 0]


def class_weights(given: Any, target: Target, y: np.ndarray, weights: np.ndarray) -> tuple[float, ...]:
    """One for each class, from "balanced", a mapping, or text such as ``yes=5,no=1``."""
    if given is None:
        return ()
    if isinstance(target, Several) and target.parts[0].labels:
        raise InputError(
            "--class-weight gives a row the weight of its class, and with several targets it has several. "
            "Use --weight, or --metric balanced-accuracy, which balances each target's decisions."
        )
    if not isinstance(target, Classes):
        raise InputError(f"--class-weight needs classes, and the task is {target.task}. Use --weight.")
    if isinstance(given, str) and given.strip().lower() == "balanced":
        totals = np.bincount(y, weights / weights.max(), target.outputs)
        return tuple((totals.mean() / np.where(totals > 0, totals, totals.mean())).tolist())
    named = _parsed(given) if isinstance(given, str) else given
    if not isinstance(named, Mapping) or not all(
        isinstance(weight, Real) and 0 < float(weight) < math.inf for weight in named.values()
    ):
        raise InputError(
            f"--class-weight must be balanced, or give classes weights above 0, as in yes=5,no=1; got {given!r}."
        )
    labels = pd.Series(list(named), dtype=object).infer_objects()
    places, found = target.locate(labels), np.ones(target.outputs)
    # As in scikit-learn, a class may be absent from these rows, as long as all that are present are named.
    if (places < 0).any() and (places >= 0).sum() < target.outputs:
        raise InputError(
            f"--class-weight names {listed(labels[places < 0])}, but the classes are {listed(target.labels)}."
        )
    found[places[places >= 0]] = np.array(list(named.values()))[places >= 0]
    return tuple(found.tolist())


def combined(weights: np.ndarray, of_classes: tuple[float, ...], y: np.ndarray) -> np.ndarray | None:
    """Each row's whole weight, with a mean of 1. None if all rows count the same."""
    weights = weights / weights.max()
    if of_classes:
        weights = weights * np.array([*of_classes, 1.0])[y]  # -1 is a class that training lacked
    weights = np.maximum(weights / weights.max(), _LIGHTEST)
    return None if weights.min() == 1 else weights / weights.mean()


def weight_notes(weights: np.ndarray | None) -> list[str]:
    if weights is None:
        return []
    return [
        f"Training and scores count each row by its weight, so the {len(weights):,} rows are worth about "
        f"{effective_rows(weights):,.0f} of equal weight."
    ]


def _parsed(text: str) -> dict[str, float] | None:
    try:
        pairs = (part.rsplit("=", 1) for part in text.split(","))
        return {label.strip(): float(weight) for label, weight in pairs}
    except ValueError:
        return None
