"""Two things that scikit-learn's model selection does to the data, and tells no estimator."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from losswright.errors import InputError


def about_to_be_split() -> Any:
    """The ``X`` of a search or a cross-validation that is under way, or None."""
    return (_variables("fit") or _variables("cross_validate") or _variables("cross_val_predict")).get("X")


def order_as_given(order: Sequence[Any]) -> Sequence[Any]:
    """The levels' order, in terms of the labels that ``fit`` receives.

    For probabilities, ``cross_val_predict`` replaces each label by its alphabetical rank. Nothing in the
    ranks shows that, so the call stack is the only place to learn it.
    """
    fitting = _variables("_fit_and_predict")
    if fitting.get("method", "predict") == "predict":
        return order
    if encoder := _variables("cross_val_predict").get("le"):  # out of sight in a worker
        labels = encoder.classes_.tolist()
        if not len(order) and encoder.classes_.dtype.kind in "biuf":
            return order
    else:
        labels = sorted(order)
    if not {*labels} <= {*order} or len(labels) != len(np.unique(fitting["y"])):
        raise InputError(
            "cross_val_predict numbers the labels alphabetically, which hides their order. "
            "Pass order= with exactly the levels that y holds, lowest first."
        )
    return [labels.index(level) for level in order if level in labels]


def _variables(function: str) -> dict[str, Any]:
    """The local variables of that function of scikit-learn's model selection, if it has called this one."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == function and frame.f_globals["__name__"].startswith(
            "sklearn.model_selection"
        ):
            return dict(frame.f_locals)
    return {}
