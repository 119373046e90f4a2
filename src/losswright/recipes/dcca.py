"""Deep CCA."""

from torch import Tensor

from losswright.losses.dcca import dcca_loss
from losswright.recipes.base import Batch, Problem, Recipe, Setting, State, Usage


class DCCA(Recipe):
    name = "deep-cca"
    summary = "The total canonical correlation of the views' embeddings."
    tasks = ("views",)
    columns = ()
    epsilon = 1e-4

    def loss(self, batch: Batch, state: State) -> Tensor:
        return dcca_loss(*batch.outputs.split(self.width(batch.problem), dim=1), epsilon=self.epsilon)

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(
            "criterion(*outputs)",
            imports="from losswright import DCCALoss",
            before_model=f"criterion = DCCALoss(epsilon={self.epsilon:g})",
        )
