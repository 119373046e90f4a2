"""The figures behind a report's plots, cut down to what a plot can show."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from losswright.estimators.ensemble import Prediction
from losswright.estimators.fitting import Fitted
from losswright.metrics import classifier_output_difference, prediction_gap
from losswright.tables import Target

_POINTS = 2000
_EPOCHS_SHOWN = 40


def learning_curve(fitted: Sequence[Fitted]) -> list[float]:
    """The mean hold-out score after each epoch, while half of the networks run. The others keep their last."""
    epochs = int(np.median([len(one.curve) for one in fitted]))
    curves = pd.DataFrame([(one.curve + one.curve[-1:] * epochs)[:epochs] for one in fitted])
    return curves.mean().tolist()


def disagreement(predictions: dict[str, Prediction], task: str) -> dict[str, Any]:
    """For each pair of losses, their output difference, or for numeric targets their mean gap."""
    values = [prediction.labels.values[0].numpy() for prediction in predictions.values()]
    measure = classifier_output_difference if task == "classification" else prediction_gap
    matrix = np.zeros((len(values), len(values)))
    for first, second in zip(*np.triu_indices(len(values), 1), strict=True):
        matrix[first, second] = matrix[second, first] = measure(values[first], values[second])
    return {"losses": list(predictions), "matrix": matrix}


def against_truth(target: Target, y: np.ndarray, prediction: Prediction) -> dict[str, Any]:
    """A confusion matrix, true classes in the rows; or for regression an even sample of the rows."""
    if not target.labels:
        rows = np.argsort(y)[np.linspace(0, len(y) - 1, min(len(y), _POINTS)).astype(int)]
        return {"scatter": {"true": y[rows], "predicted": prediction.labels.values[0].numpy()[rows]}}
    counts = np.zeros((len(target.labels),) * 2, dtype=np.int64)
    np.add.at(counts, (y, prediction.labels.classes[0].numpy()), 1)
    return {"confusion": {"labels": [str(label) for label in target.labels], "counts": counts}}


def thinned(history: pd.DataFrame) -> dict[str, list[Any]]:
    """A table over epochs, column by column, at no more than a few dozen of them."""
    epochs = history["epoch"].unique()
    shown = epochs[np.linspace(0, len(epochs) - 1, min(len(epochs), _EPOCHS_SHOWN)).astype(int)]
    return history[history["epoch"].isin(shown)].round(4).to_dict("list")
