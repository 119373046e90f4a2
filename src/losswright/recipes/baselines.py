"""The usual losses, which the others have to beat."""

import torch
from torch import Tensor

from losswright.options import TrainingOptions
from losswright.recipes.base import Batch, Problem, Recipe, Setting, State, Usage

CROSS_ENTROPY = "F.cross_entropy(outputs, y[rows])"
SQUARED_ERROR = "F.mse_loss(outputs[:, 0], y[rows])"


def one_hot(batch: Batch) -> Tensor:
    """The labels as 0/1 rows, laid out in memory like the outputs so that arithmetic on both vectorises."""
    labels = batch.target.unsqueeze(1)
    return torch.zeros_like(batch.outputs).scatter_add_(1, labels, torch.ones_like(batch.outputs[:, :1]))


def row_cross_entropy(batch: Batch) -> Tensor:
    """Each row's cross-entropy."""
    return -(batch.outputs.log_softmax(1) * one_hot(batch)).sum(1)


def row_baseline(batch: Batch) -> Tensor:
    """Each row's loss under the task's baseline."""
    if batch.target.is_floating_point():
        return (batch.outputs[:, 0] - batch.target).square()
    return row_cross_entropy(batch)


class CrossEntropy(Recipe):
    name = "ce"
    summary = "Cross-entropy."
    tasks: tuple[str, ...] = ("classification", "ordinal")

    def loss(self, batch: Batch, state: State) -> Tensor:
        return (batch.outputs.log_softmax(1) * one_hot(batch)).sum() / -len(batch.target)

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(CROSS_ENTROPY)


class WeightDecay(CrossEntropy):
    name = "ce-wd"
    summary = "Cross-entropy with weight decay."
    tasks = ("classification",)
    settings = ({"weight_decay": 0.3}, {"weight_decay": 0.1}, {"weight_decay": 0.03})

    def candidates(self, options: TrainingOptions) -> list[Setting]:
        # SGD's usual rates are some thirty times AdamW's, and its momentum multiplies the decay by ten.
        scale = 1 / 300 if options.optimizer == "sgd" and self.settings is WeightDecay.settings else 1
        return [{**own, "weight_decay": own["weight_decay"] * scale} for own in super().candidates(options)]


class LabelSmoothing(Recipe):
    name = "label-smoothing"
    summary = "Cross-entropy against softened labels."
    tasks = ("classification",)
    settings = ({"smoothing": 0.1},)

    def loss(self, batch: Batch, state: State) -> Tensor:
        rows, classes = batch.outputs.shape
        softened = one_hot(batch) * (1 - state["smoothing"]) + state["smoothing"] / classes
        return (batch.outputs.log_softmax(1) * softened).sum() / -rows

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(f"F.cross_entropy(outputs, y[rows], label_smoothing={setting['smoothing']})")


class GCE(Recipe):
    name = "gce"
    summary = "Generalised cross-entropy, which gives up on labels that it finds very unlikely."
    tasks = ("classification",)
    settings = ({"q": 0.7},)

    def loss(self, batch: Batch, state: State) -> Tensor:
        return (1 - (row_cross_entropy(batch) * -state["q"]).exp().mean()) / state["q"]

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        q = setting["q"]
        return Usage(f'(1 - (-{q} * F.cross_entropy(outputs, y[rows], reduction="none")).exp()).mean() / {q}')


class SSE(Recipe):
    name = "sse"
    summary = "Half the summed squared error of sigmoid outputs against 0/1 targets."
    tasks = ("classification",)

    def loss(self, batch: Batch, state: State) -> Tensor:
        errors = batch.outputs.sigmoid() - one_hot(batch)
        return (errors * errors).sum() / (2 * len(errors))

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(
            "0.5 * (outputs.sigmoid() - F.one_hot(y[rows], outputs.shape[1])).square().sum(1).mean()"
        )


class MSE(Recipe):
    name = "mse"
    summary = "Mean squared error."
    tasks: tuple[str, ...] = ("ordinal", "regression")

    def width(self, problem: Problem) -> int:
        return 1

    def start(self, problem: Problem, target: Tensor) -> State:
        if not problem.levels:
            return {}
        levels = torch.tensor(problem.levels, dtype=torch.float64)
        deviation, mean = torch.std_mean(levels[target], correction=0)
        return {"levels": ((levels - mean) / (float(deviation) or 1)).float()}

    def loss(self, batch: Batch, state: State) -> Tensor:
        target = state["levels"].gather(0, batch.target) if "levels" in state else batch.target
        return (batch.outputs[:, 0] - target).square().mean()

    def logits(self, outputs: Tensor, state: State) -> Tensor:
        # A Gaussian around the output, whose width the calibration finds.
        return -(state["levels"].unsqueeze(1) - outputs.T).square().T

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        if not problem.levels:
            return Usage(SQUARED_ERROR)
        return Usage(
            "F.mse_loss(outputs[:, 0], levels[y[rows]])",
            before_model=f"levels = torch.tensor({[float(level) for level in problem.levels]})\n"
            "levels = (levels - levels[y].mean()) / levels[y].std()",
            width="1",
            predict="(model(x) - levels).abs().argmin(1)",
        )


class Huber(Recipe):
    name = "huber"
    summary = "Squared error for small errors, absolute error for large ones."
    tasks = ("regression",)
    settings = ({"delta": 0.5},)

    def loss(self, batch: Batch, state: State) -> Tensor:
        error = (batch.outputs[:, 0] - batch.target).abs()
        small = torch.minimum(error.detach(), state["delta"])
        return (small * (error - small / 2)).mean()

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(f"F.huber_loss(outputs[:, 0], y[rows], delta={setting['delta']})")
