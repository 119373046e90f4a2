"""Several targets, as scikit-learn's multi-output and multilabel conventions have them."""

from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.metrics import Prediction, Scored
from losswright.tables.label_columns import target_values, test_values
from losswright.tables.tag_lists import holds_lists
from losswright.tables.targets import Several, Tags, Target


def as_several(y: Any) -> pd.DataFrame | pd.Series | None:
    """``y`` as a frame of targets or a column of lists, if it is either."""
    if isinstance(y, str | int):
        return None
    values = target_values(None, y)[0]
    if isinstance(values, pd.Series) and not holds_lists(values):
        return None
    if gaps := int(pd.DataFrame(values).isna().all(axis=1).sum()):
        raise InputError(
            f"Input y contains NaN for every target in {gaps} of its rows. Leave those rows out."
        )
    return values


def scored(target: Several, prediction: Prediction, y: Any, weights: Any) -> Scored:
    truth = target.test_labels(test_values(None, y, target))
    weights = np.ones(truth.classes.shape[-1]) if weights is None else np.array(weights, dtype=np.float64)
    return Scored.under_each(weights[None], truth, prediction)


def subset_accuracy(scored: Scored) -> float:
    """The share of rows whose labels are all predicted right."""
    return float(scored.average((scored.hits | scored.truth.classes.isnan()).all(1)))


def mean_score(target: Target, metric: str, scored: Scored) -> float:
    return float(target.with_metric(metric).metric.score(scored))


def sorted_classes(target: Target) -> tuple[Any, Any]:
    """``classes_``, and their places among the predictions. A 2-D ``y`` has an array for each column."""
    if isinstance(target, Tags):
        return pd.Series(target.tags).to_numpy(), np.arange(1, target.outputs, 2)
    if isinstance(target, Several):
        classes, own_places = zip(*map(sorted_classes, target.parts), strict=True)
        starts = np.cumsum([0, *map(len, own_places[:-1])])
        return list(classes), np.concatenate(list(map(np.add, starts, own_places)))
    # Sorted even where the levels have another order: scikit-learn's scorers rely on it.
    labels = target.decode(np.arange(target.outputs))
    places = np.argsort(labels if labels.dtype.kind != "O" else labels.astype(str))
    return labels[places], places
