"""Two ways to learn from several people's labels: agree on one first, or model each person's mistakes."""

import torch
from torch import Tensor, nn

from losswright.errors import InputError
from losswright.losses.annotator import annotator_loss, annotator_matrices
from losswright.options import TASKS
from losswright.recipes.base import Batch, Loss, Problem, Recipe, Setting, State, Usage

_MOST_PARAMETERS = 2_000_000


class Consensus(Recipe):
    name = "consensus"
    summary = "Cross-entropy or squared error on each item's likely label as estimated from all its votes."
    tasks = TASKS
    columns = ("consensus", "confidence")

    def loss(self, batch: Batch, state: State) -> Loss:
        return Loss(
            batch.problem.target.baseline_loss(batch.outputs, batch.consensus), weights=batch.confidence
        )

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(
            problem.target.example.baseline,
            before_model="# With one row an item, take y from the `label` column that losswright audit writes.",
        )


class Annotator(Recipe):
    name = "annotator"
    summary = "The likelihood of each label, through a confusion matrix that is learnt for its source."
    tasks = ("classification", "ordinal")
    columns = ("target", "sources")
    training_only = ("skill", "confusion", "learnt")

    def start(self, problem: Problem, target: Tensor) -> State:
        sources, classes = len(problem.trusted), len(problem.levels)
        if sources * classes**2 > _MOST_PARAMETERS:
            raise InputError(f"{sources:,} sources of {classes:,} classes are too many for a matrix each.")
        shapes = {"skill": (sources,), "confusion": (sources, classes, classes)}
        parameters = {name: nn.Parameter(torch.zeros(shape)) for name, shape in shapes.items()}
        # A trusted source keeps its first matrix, or a majority that errs alike could explain it away.
        return {**parameters, "learnt": 1 - torch.tensor(problem.trusted).float()}

    def loss(self, batch: Batch, state: State) -> Tensor:
        matrices = annotator_matrices(
            state["skill"] * state["learnt"], state["confusion"] * state["learnt"][:, None, None]
        )
        return annotator_loss(batch.outputs, batch.target, batch.sources, matrices, reduction="none")

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        sources, trusted = (
            len(problem.trusted),
            [n for n, is_trusted in enumerate(problem.trusted) if is_trusted],
        )
        frozen = (
            "\nfor parameter in criterion.parameters():  # trusted sources keep their first matrix\n"
            f"    parameter.register_hook(lambda gradient: gradient.index_fill(0, torch.tensor({trusted}), 0))"
        )
        return Usage(
            "criterion(outputs, y[rows], sources[rows])",
            imports="from losswright import AnnotatorLoss",
            before_model=f"sources = torch.randint({sources}, (len(x),))  # who gave each label\n"
            f"criterion = AnnotatorLoss({sources}, {len(problem.levels)})" + frozen * bool(trusted),
            parameters="criterion",
        )
