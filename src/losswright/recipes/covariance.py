"""Covariance Loss on top of the task's baseline."""

import torch
from torch import Tensor

from losswright.losses.covariance import covariance_loss
from losswright.options import TASKS
from losswright.recipes.base import Batch, Loss, Problem, Recipe, Setting, State, Usage
from losswright.recipes.several import EachTarget, on_several


class Covariance(Recipe):
    name = "covariance"
    summary = "The baseline plus Covariance Loss: hidden features should relate as their targets do."
    tasks = TASKS
    settings = ({"strength": 1.0}, {"strength": 0.1})

    def loss(self, batch: Batch, state: State) -> Loss:
        return Loss(batch.baseline_loss(), _penalty(batch, batch.target, state))

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return _with_penalty(Usage(problem.target.example.baseline), "y", setting)


@on_several.register(Covariance)
class JointCovariance(EachTarget):
    """One penalty on the vector of all targets, which is how it learns that they depend on each other.

    The vector is divided by the root of their number, so that a strength means what it does for one target.
    A gap is 0 in it: the mean of a standardised number, or no class.
    """

    def loss(self, batch: Batch, state: State) -> Loss:
        columns = []
        for block in self.target.blocks:
            y = batch.target[:, block.targets]
            classes = torch.arange(block.kind.outputs, device=y.device)
            columns.append(
                (y[..., None] == classes).flatten(1).to(y.dtype) if block.kind.labels else y.nan_to_num(0)
            )
        vectors = torch.cat(columns, 1) / len(self.target.parts) ** 0.5
        return Loss(super().loss(batch, state).rows, _penalty(batch, vectors, state))

    def own_loss(self, batch: Batch, state: State, known: Tensor) -> Tensor:
        return batch.baseline_loss()

    def usage(self, problem: Problem, setting: Setting) -> Usage | None:
        usage = super().usage(problem, setting)
        assert usage is not None
        one_hot = "torch.cat([own[:, None] == torch.arange(width) for own, width in zip(y.T, widths)], 1)"
        vectors = (
            f"vectors = {one_hot if self.target.parts[0].labels else 'y.nan_to_num(0)'} / len(widths) ** 0.5"
        )
        return _with_penalty(
            usage._replace(before_model=f"{usage.before_model}\n{vectors}"), "vectors", setting
        )

    def own_usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(problem.target.example.baseline)


def _penalty(batch: Batch, target: Tensor, state: State) -> Tensor:
    return state["strength"] * covariance_loss(batch.features, target, batch.weight, normalize=True)


def _with_penalty(usage: Usage, target: str, setting: Setting) -> Usage:
    return usage._replace(
        loss=f"{usage.loss} + penalty({target}[rows])",
        imports="from losswright import CovarianceLoss",
        after_model=f"penalty = CovarianceLoss(model[-1], strength={setting['strength']})",
    )
