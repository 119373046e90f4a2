"""CORN, a rival of label diversity."""

from torch import Tensor

from losswright.losses.corn import corn_loss, corn_probabilities
from losswright.recipes.base import Batch, Problem, Recipe, Setting, State, Usage


class CORN(Recipe):
    name = "corn"
    summary = "A chain of binary tasks: is the level higher than this one?"
    tasks = ("ordinal",)

    def width(self, problem: Problem) -> int:
        return len(problem.levels) - 1

    def loss(self, batch: Batch, state: State) -> Tensor:
        # The paper's mean is over the binary tasks that the rows reach, not over the rows.
        tasks = (batch.target + 1).clamp(max=batch.outputs.shape[1]).float().mean()
        return corn_loss(batch.outputs, batch.target, reduction="none") / tasks

    def logits(self, outputs: Tensor, state: State) -> Tensor:
        return corn_probabilities(outputs).clamp(min=1e-30).log()

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(
            "corn_loss(outputs, y[rows])",
            imports="from losswright.functional import corn_loss, corn_probabilities",
            width=str(self.width(problem)),
            predict="(corn_probabilities(model(x)).cumsum(1) < 0.5).sum(1)  # the median level",
        )
