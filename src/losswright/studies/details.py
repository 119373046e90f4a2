"""The figures behind a report's plots, cut down to what a plot can show."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from losswright.metrics import Prediction
from losswright.tables.targets import Target
from losswright.training.trials import Fitted

_EPOCHS_SHOWN = 40


def learning_curve(fitted: Sequence[Fitted]) -> list[float]:
    """The mean hold-out score after each epoch, while half of the networks run. The others keep their last."""
    epochs = int(np.median([len(one.curve) for one in fitted]))
    curves = pd.DataFrame([(one.curve + one.curve[-1:] * epochs)[:epochs] for one in fitted])
    return curves.mean().tolist()


def disagreement(predictions: dict[str, Prediction], target: Target) -> dict[str, Any]:
    """For each pair of losses, how far apart their predictions are."""
    values = [prediction.labels.values[0].numpy() for prediction in predictions.values()]
    matrix = np.zeros((len(values), len(values)))
    for first, second in zip(*np.triu_indices(len(values), 1), strict=True):
        matrix[first, second] = matrix[second, first] = target.difference(values[first], values[second])
    return {"losses": list(predictions), "matrix": matrix}


def thinned(history: pd.DataFrame) -> dict[str, list[Any]]:
    """A table over epochs, column by column, at no more than a few dozen of them."""
    epochs = history["epoch"].unique()
    shown = epochs[np.linspace(0, len(epochs) - 1, min(len(epochs), _EPOCHS_SHOWN)).astype(int)]
    return history[history["epoch"].isin(shown)].round(4).to_dict("list")
