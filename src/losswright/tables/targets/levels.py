"""Ordered levels, such as ratings and grades."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from losswright.metrics import Labels, Prediction, Scored
from losswright.tables.targets.base import State
from losswright.tables.targets.classes import Classes
from losswright.tables.targets.number import Number


@dataclass(frozen=True)
class Levels(Classes):
    """Classes that lie on a line, at ``values``."""

    task = "ordinal"
    metric_names = (
        "mae",
        "rmse",
        "r2",
        "quadratic-kappa",
        "accuracy",
        "balanced-accuracy",
        "macro-f1",
        "log-loss",
    )
    example = Classes.example._replace(
        predict="(model(x).softmax(1).cumsum(1) < 0.5).sum(1)  # the median level"
    )
    has_distances = True

    def as_labels(self, y: Tensor) -> Labels:
        return Labels(y, self._values(y)[y])

    def test_labels(self, labels: pd.Series) -> Labels:
        """A level that training lacked is still a known distance from the prediction, if it is a number."""
        if (self.locate(labels) >= 0).all() or not self._direction:
            return self.as_labels(torch.from_numpy(self.encode(labels))[None])
        return self._nearest(self._direction * Number(self.name).test_labels(labels).values)

    def tie_break(self, scored: Scored) -> Tensor:
        """The ranked probability score."""
        return scored.average(self._residuals(scored).cumsum(1).square_().sum(1))

    def decide(self, predictions: Tensor, state: State) -> Labels:
        if self.metric.decoder == "mean":
            values = self._values(predictions)
            return self._nearest(values[0] + (predictions * (values - values[0]).unsqueeze(1)).sum(1))
        if self.metric.decoder == "median":
            return self.as_labels((predictions[:, :-1].cumsum(1) < 0.5).sum(1))
        return super().decide(predictions, state)

    def predicted_labels(self, prediction: Prediction) -> np.ndarray:
        """For a squared error, numbered levels give their mean, which may lie between two of them."""
        if self.metric.name in ("rmse", "r2") and self._direction and not isinstance(self.labels[0], str):
            return self._direction * prediction.labels.values[0].numpy()
        return super().predicted_labels(prediction)

    def amounts(self, y: np.ndarray) -> np.ndarray:
        return np.array(self.values)[y]

    def scores_from_amounts(self, amounts: np.ndarray) -> np.ndarray:
        """A Gaussian around each amount, whose width the calibration finds."""
        values = np.array(self.values)
        return -(((values[:, None] - amounts) / values.std()) ** 2)

    @property
    def _direction(self) -> int:
        """1 if the values are the labels' own numbers, -1 if they are those reversed, and otherwise 0."""
        numbers = pd.to_numeric(pd.Series(self.labels), errors="coerce")
        signs = () if numbers.dtype == bool else (1, -1)
        return next((sign for sign in signs if np.array_equal(sign * numbers, self.values)), 0)

    def _values(self, like: Tensor) -> Tensor:
        return torch.tensor(self.values, dtype=torch.float64, device=like.device)

    def _nearest(self, numbers: Tensor) -> Labels:
        values = self._values(numbers)
        return Labels(torch.bucketize(numbers, (values[:-1] + values[1:]) / 2), numbers)
