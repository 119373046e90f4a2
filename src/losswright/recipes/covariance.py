"""Covariance Loss on top of the task's baseline."""

from losswright.losses.covariance import covariance_loss
from losswright.options import TASKS
from losswright.recipes.base import Batch, Loss, Problem, Recipe, Setting, State, Usage


class Covariance(Recipe):
    name = "covariance"
    summary = "The baseline plus Covariance Loss: hidden features should relate as their targets do."
    tasks = TASKS
    settings = ({"strength": 1.0}, {"strength": 0.1})

    def loss(self, batch: Batch, state: State) -> Loss:
        penalty = covariance_loss(batch.features, batch.target, batch.weight, normalize=True)
        return Loss(batch.baseline_loss(), state["strength"] * penalty)

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(
            f"{problem.target.example.baseline} + penalty(y[rows])",
            imports="from losswright import CovarianceLoss",
            after_model=f"penalty = CovarianceLoss(model[-1], strength={setting['strength']})",
        )
