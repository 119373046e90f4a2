"""The usual losses, which the others have to beat."""

import torch
from torch import Tensor

from losswright.options import TrainingOptions
from losswright.recipes.base import Batch, Problem, Recipe, Setting, State, Usage
from losswright.tables.targets import Classes, Number
from losswright.tables.targets.classes import class_probabilities


class CrossEntropy(Recipe):
    name = "ce"
    summary = "Cross-entropy."
    tasks: tuple[str, ...] = ("classification", "ordinal")
    soft_targets = True

    def loss(self, batch: Batch, state: State) -> Tensor:
        return batch.baseline_loss()

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(Classes.example.baseline)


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
    soft_targets = True

    def loss(self, batch: Batch, state: State) -> Tensor:
        given, smoothing = class_probabilities(batch.outputs, batch.target), state["smoothing"]
        softened = given * (1 - smoothing) + smoothing / given.shape[1]
        return -(batch.outputs.log_softmax(1) * softened).sum(1)

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(f"F.cross_entropy(outputs, y[rows], label_smoothing={setting['smoothing']})")


class GCE(Recipe):
    name = "gce"
    summary = "Generalised cross-entropy, which gives up on labels that it finds very unlikely."
    tasks = ("classification",)
    settings = ({"q": 0.7},)

    def loss(self, batch: Batch, state: State) -> Tensor:
        return (1 - (batch.baseline_loss() * -state["q"]).exp()) / state["q"]

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        q = setting["q"]
        return Usage(f'(1 - (-{q} * F.cross_entropy(outputs, y[rows], reduction="none")).exp()).mean() / {q}')


class SSE(Recipe):
    name = "sse"
    summary = "Half the summed squared error of sigmoid outputs against 0/1 targets."
    tasks = ("classification",)

    def loss(self, batch: Batch, state: State) -> Tensor:
        errors = batch.outputs.sigmoid() - class_probabilities(batch.outputs, batch.target)
        return (errors * errors).sum(1) / 2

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
        return (batch.outputs[:, 0] - target).square()

    def logits(self, outputs: Tensor, state: State) -> Tensor:
        # A Gaussian around the output, whose width the calibration finds.
        return -(state["levels"].unsqueeze(1) - outputs.T).square().T

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        if not problem.levels:
            return Usage(Number.example.baseline)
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
        return small * (error - small / 2)

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(f"F.huber_loss(outputs[:, 0], y[rows], delta={setting['delta']})")
