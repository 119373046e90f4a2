"""One number a row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from losswright.errors import InputError
from losswright.metrics import Labels, Prediction
from losswright.phrases import quoted
from losswright.reading.context import Context
from losswright.reading.layout import Form
from losswright.reading.series import as_numbers, as_series, type_series
from losswright.tables.scaler import Scaler
from losswright.tables.targets.base import Example, Head, State, Target, refuse_gaps
from losswright.tables.targets.intervals import fit_intervals, intervals

MEAN, STD = "target.mean", "target.std"
_STRATA = 10
_ABSURD_DEVIATIONS = 200
_POINTS_PLOTTED = 2000
_LARGEST = 1e150  # scores add up the squares of errors, and float64 ends near 1e308


@dataclass(frozen=True)
class Number(Target):
    """``y`` is the number itself. Each network trains on it standardised by its own training rows."""

    task = "regression"
    metric_names = ("rmse", "mae", "r2")
    example = Example(
        "standardised targets", "torch.randn(256)", "F.mse_loss(outputs[:, 0], y[rows])", "model(x)[:, 0]"
    )

    def encode(self, labels: Any) -> np.ndarray:
        labels = as_series(labels, self.name)
        refuse_gaps(self.name, labels)
        numbers = type_series({self.name: labels}, {self.name: Form("number")}, Context())[0][self.name]
        refuse_gaps(self.name, numbers)
        refuse_unscorable(self.name, y := as_numbers(numbers).copy())
        return y

    def decode(self, y: Any) -> np.ndarray:
        return np.asarray(y, dtype=np.float64)

    def test_labels(self, labels: pd.Series) -> Labels:
        return self.as_labels(torch.from_numpy(self.encode(labels))[None])

    def review(self, y: np.ndarray, weights: np.ndarray | None = None) -> list[str]:
        usual = Scaler.fit(y[:, None])
        distance = np.abs(y - usual.center[0])
        if distance.max() < 1000 * usual.scale[0]:
            return []
        return [
            f"{quoted(self.name)} holds {y[distance.argmax()]:g}, so far from its other values that it will "
            "rule the scores. If it is an error, correct it, or name it with --missing."
        ]

    def strata(self, y: np.ndarray) -> np.ndarray:
        """The deciles."""
        return np.searchsorted(np.sort(y), y) * _STRATA // len(y)

    def clipped(self, y: np.ndarray, train: np.ndarray) -> np.ndarray:
        """An absurd number becomes the most extreme plausible one."""
        usual = Scaler.fit(y[train, None])
        if not usual.scale.all():
            return y
        absurd = np.abs(y - usual.center) > _ABSURD_DEVIATIONS * usual.scale
        plausible = y[train][~absurd[train]]
        return np.where(absurd, y.clip(plausible.min(), plausible.max()), y)

    def start(self, y: np.ndarray, weights: np.ndarray | None = None) -> State:
        return {MEAN: torch.tensor(y.mean()), STD: torch.tensor(y.std() or np.float64(1))}

    def for_training(self, y: np.ndarray, state: State) -> np.ndarray:
        return ((y - float(state[MEAN])) / float(state[STD])).astype(np.float32)

    def baseline_loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return (outputs[:, 0] - target).square()

    def scores(self, head: Head, outputs: Tensor, state: State) -> Tensor:
        values = torch.vmap(head.value)(outputs, state, median=self.metric.decoder == "median")
        return (values * state[STD].unsqueeze(1) + state[MEAN].unsqueeze(1)).unsqueeze(1)

    def spread_unit(self, state: State) -> Tensor:
        return state[STD]

    def decide(self, predictions: Tensor, state: State) -> Labels:
        return self.as_labels(predictions[:, 0])

    def fit_intervals(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        predicted: Labels,
        y: np.ndarray,
        weights: np.ndarray,
        seed: int,
    ) -> State:
        fitted = fit_intervals(features, rows, predicted.values[0].double().numpy(), y, weights, seed)
        return {name: torch.from_numpy(array) for name, array in fitted.items()}

    def with_intervals(self, prediction: Prediction, features: np.ndarray, fitted: State) -> Prediction:
        arrays = {name: tensor.numpy() for name, tensor in fitted.items()}
        return prediction._replace(interval=intervals(arrays, features, prediction.labels.values[0].numpy()))

    def against_truth(self, y: np.ndarray, predicted: Labels) -> dict[str, Any]:
        """An even sample of the rows."""
        rows = np.argsort(y)[np.linspace(0, len(y) - 1, min(len(y), _POINTS_PLOTTED)).astype(int)]
        return {"scatter": {"true": y[rows], "predicted": predicted.values[0].numpy()[rows]}}

    def constant(self, y: np.ndarray, weights: np.ndarray | None = None) -> Tensor:
        median = (
            np.median(y) if weights is None else np.quantile(y, 0.5, weights=weights, method="inverted_cdf")
        )
        best = median if self.metric.decoder == "median" else np.average(y, weights=weights)
        return torch.tensor(best).view(1, 1, 1)


def refuse_unscorable(name: str, values: np.ndarray) -> None:
    if abs(largest := values[np.abs(values).argmax()]) > _LARGEST:
        is_usual = np.median(np.abs(values) / 2) > _LARGEST / 1e50
        remedy = (
            "Use a larger unit, or its logarithm." if is_usual else "Correct it, or name it with --missing."
        )
        raise InputError(
            f"The target {quoted(name)} holds {largest:g}, and errors beyond {_LARGEST:g} cannot be scored. {remedy}"
        )
    if 0 < np.ptp(values) < 1 / _LARGEST:
        raise InputError(
            f"The values of the target {quoted(name)} differ by {np.ptp(values):g} at most, which is too little "
            "to score. Use a smaller unit, or their logarithm."
        )
