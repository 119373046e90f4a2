"""Covariance Loss on top of the task's baseline."""

from torch import Tensor

from losswright.losses.covariance import covariance_loss
from losswright.options import TASKS
from losswright.recipes.base import Batch, Problem, Recipe, Setting, State, Usage
from losswright.recipes.baselines import CROSS_ENTROPY, SQUARED_ERROR, row_baseline


class Covariance(Recipe):
    name = "covariance"
    summary = "The baseline plus Covariance Loss: hidden features should relate as their targets do."
    tasks = TASKS
    settings = ({"strength": 1.0}, {"strength": 0.1})

    def loss(self, batch: Batch, state: State) -> Tensor:
        penalty = covariance_loss(batch.features, batch.target, batch.weight, normalize=True)
        return row_baseline(batch).mean() + state["strength"] * penalty

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(
            f"{CROSS_ENTROPY if problem.levels else SQUARED_ERROR} + penalty(y[rows])",
            imports="from losswright import CovarianceLoss",
            after_model=f"penalty = CovarianceLoss(model[-1], strength={setting['strength']})",
        )
