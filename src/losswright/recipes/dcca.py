"""Deep CCA. It has no labels, so ``correlate`` uses it and ``compare`` does not."""

from torch import Tensor

from losswright.losses.dcca import dcca_loss
from losswright.recipes.base import Batch, Recipe, State


class DCCA(Recipe):
    name = "deep-cca"
    summary = "The total canonical correlation of the views' embeddings."
    columns = ()
    views = 2
    epsilon = 1e-4

    def loss(self, batch: Batch, state: State) -> Tensor:
        return dcca_loss(*batch.outputs.chunk(self.views, dim=1), epsilon=self.epsilon)
