"""From a stack's outputs to predictions, the same way for every loss.

A *forecast* is ``(members, classes, rows)`` of calibrated probabilities, or ``(members, 1, rows)`` of
values in the target's units.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from losswright.metrics import Labels, Metric, Scored
from losswright.recipes import Recipe, State
from losswright.tables import Scaler

_ABSURD_DEVIATIONS = 200

# Entries that the readout adds to each member's state.
SHARPNESS, SHARES, CENTRE, SCALE = (f"readout.{name}" for name in ("sharpness", "shares", "centre", "scale"))


@dataclass(frozen=True)
class Readout:
    """How forecasts are made, decoded and scored for one target."""

    task: str
    levels: tuple[float, ...]
    metric: Metric

    def tamed(self, y: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Targets to train and choose by: an absurd number becomes the most extreme plausible one."""
        if self.levels:
            return y
        usual = Scaler.fit(y[train, None])
        if not usual.scale.all():
            return y
        absurd = np.abs(y - usual.center) > _ABSURD_DEVIATIONS * usual.scale
        plausible = y[train][~absurd[train]]
        return np.where(absurd, y.clip(plausible.min(), plausible.max()), y)

    def start(self, y: np.ndarray) -> State:
        """The readout's part of a member's state, from its training targets."""
        if self.levels:
            shares = (np.bincount(y, minlength=len(self.levels)) + 0.5) / (len(y) + 0.5 * len(self.levels))
            return {SHARPNESS: torch.ones(()), SHARES: torch.from_numpy(shares.astype(np.float32))}
        return {CENTRE: torch.tensor(y.mean()), SCALE: torch.tensor(y.std() or np.float64(1))}

    def start_alone(self, y: np.ndarray) -> State:
        """The same for a stack of one."""
        return {name: tensor[None] for name, tensor in self.start(y).items()}

    def scores(self, recipe: Recipe, outputs: Tensor, state: State) -> Tensor:
        """The forecast before calibration."""
        if not self.levels:
            values = torch.vmap(recipe.value)(outputs, state, median=self.metric.decoder == "median")
            return (values * state[SCALE].unsqueeze(1) + state[CENTRE].unsqueeze(1)).unsqueeze(1)
        as_they_are = type(recipe).logits is Recipe.logits
        return (outputs if as_they_are else torch.vmap(recipe.logits)(outputs, state)).mT.contiguous()

    def forecast(self, scores: Tensor, state: State) -> Tensor:
        """The scores as probabilities, at each member's own temperature."""
        return (scores * state[SHARPNESS].view(-1, 1, 1)).softmax(1) if self.levels else scores

    def calibrate(self, scores: Tensor, truth: Labels, weights: Tensor, state: State, rounds: int) -> None:
        """Move each member's temperature towards the least log loss on these rows, by Newton's method."""
        if not self.levels:
            return
        weights, sharpness = weights / weights.sum(1, keepdim=True), state[SHARPNESS]
        labels = truth.classes.unsqueeze(1)
        behind = scores - scores.gather(1, labels)
        # Half a mistake of the usual size is imagined, or a hold-out without one would ask for certainty.
        margins = behind.scatter(1, labels, -torch.inf).amax(1).abs()
        doubt = 0.5 * (margins * weights).sum(1) * weights.amax(1)
        for _ in range(rounds):
            weighted = self.forecast(behind, state).mul_(behind)
            mean = weighted.sum(1)
            slope = (mean * weights).sum(1) + doubt
            curvature = ((weighted.mul_(behind).sum(1) - mean * mean) * weights).sum(1).clamp_(min=1e-20)
            step = (sharpness - slope / curvature).clamp_(sharpness / 3, sharpness * 3)
            sharpness.copy_(step.clamp_(1e-3, 1e4))

    def labels(self, y: Tensor) -> Labels:
        """Encoded targets as a metric reads them."""
        if self.task != "ordinal":
            return Labels(y, y)
        return Labels(y, torch.tensor(self.levels, dtype=torch.float64, device=y.device)[y])

    def decode(self, forecast: Tensor, state: State) -> Labels:
        """The prediction that suits the metric."""
        decoder = self.metric.decoder
        if not self.levels:
            return self.labels(forecast[:, 0])
        if decoder == "mean":
            levels = torch.tensor(self.levels, dtype=torch.float64, device=forecast.device)
            means = levels[0] + (forecast * (levels - levels[0]).unsqueeze(1)).sum(1)
            return Labels(torch.bucketize(means, (levels[:-1] + levels[1:]) / 2), means)
        if decoder == "median":
            return self.labels((forecast[:, :-1].cumsum(1) < 0.5).sum(1))
        if decoder == "balanced mode":
            forecast = forecast / state[SHARES].unsqueeze(2)
        return self.labels(forecast.max(1).indices)

    def scored(self, forecast: Tensor, state: State, truth: Labels, weights: Tensor) -> Scored:
        """What the metrics read."""
        return Scored(truth, self.decode(forecast, state), forecast, weights)

    def roughness(self, scored: Scored) -> Tensor:
        """A smooth error, to choose by where a small hold-out's score would mostly tie."""
        if not self.levels:
            return 0 * scored.average(scored.guess.values)
        labels, probabilities = scored.truth.classes.unsqueeze(1), scored.probabilities
        wrong = probabilities.scatter_add(1, labels, torch.full_like(probabilities[:, :1], -1))
        if self.task == "ordinal":
            wrong = wrong.cumsum(1)  # the ranked probability score; otherwise Brier's
        return scored.average(wrong.mul_(wrong).sum(1))
