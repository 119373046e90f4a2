"""Losses that make several views of the same items agree. A batch's outputs hold the views side by side."""

from itertools import combinations

import torch
from torch import Tensor

from losswright.losses.dcca import dcca_loss, eckart_young_loss
from losswright.recipes.base import Batch, Problem, Recipe, Setting, State, Usage


class _ForViews(Recipe):
    tasks = ("views",)
    columns = ()

    def embeddings(self, batch: Batch) -> tuple[Tensor, ...]:
        return batch.outputs.split(self.width(batch.problem), dim=1)


class DCCA(_ForViews):
    name = "deep-cca"
    summary = "The sum of the squared canonical correlations of the views' embeddings."
    epsilon, power = 1e-4, 2

    def loss(self, batch: Batch, state: State) -> Tensor:
        return dcca_loss(*self.embeddings(batch), epsilon=self.epsilon, power=self.power)

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(
            "criterion(*outputs)",
            imports="from losswright import DCCALoss",
            before_model=f"criterion = DCCALoss(epsilon={self.epsilon:g}, power={self.power:g})",
        )


class EckartYoung(_ForViews):
    name = "eckart-young"
    summary = "The aim of Deep CCA, with a gradient that small batches do not bias."

    def loss(self, batch: Batch, state: State) -> Tensor:
        return eckart_young_loss(*self.embeddings(batch))

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(
            "criterion(*outputs)",
            imports="from losswright import EckartYoungLoss",
            before_model="criterion = EckartYoungLoss()",
        )


class InfoNCE(_ForViews):
    """Similarity is minus the squared distance. A cosine would ignore length, which correlation does not."""

    name = "infonce"
    summary = "Contrastive: each row must pick out its partner among the batch's rows of another view."

    def loss(self, batch: Batch, state: State) -> Tensor:
        pairs = combinations(self.embeddings(batch), 2)
        return torch.stack([_picking(a, b) + _picking(b, a) for a, b in pairs]).sum(0)

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return Usage(
            "sum(F.cross_entropy(-torch.cdist(a, b).square() / 2, torch.arange(len(a))) "
            "for a, b in permutations(outputs, 2))",
            imports="from itertools import permutations",
        )


def _picking(queries: Tensor, keys: Tensor) -> Tensor:
    """Each query's cross-entropy for its own key. The query's own length drops out of the softmax."""
    return -torch.addmm(keys.square().sum(1) / -2, queries, keys.T).log_softmax(1).diagonal()
