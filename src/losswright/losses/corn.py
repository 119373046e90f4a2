"""CORN: a chain of binary tasks for ordered classes. A rival of label diversity.

Shi, Cao and Raschka, "Deep Neural Networks for Rank-Consistent Ordinal Regression Based On Conditional
Probabilities", 2023. For K classes the network gives K - 1 logits; logit ``k`` models P(y > k | y >= k).
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from losswright.losses._conventions import (
    Reduction,
    at_least_float32,
    class_shares,
    reduce_rows,
    require_classes,
)


def corn_loss(
    input: Tensor,
    target: Tensor,
    *,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
) -> Tensor:
    """The sum of a row's binary cross-entropies on the tasks ``k <= y``.

    ``"mean"`` divides by the number of such tasks in the batch, as the paper does, not by the rows.

    Args:
        input: logits, ``(N, K - 1, *)``.
        target: class indices from 0, ``(N, *)``. The loss of one out of range is NaN.

    >>> corn_loss(torch.zeros(2, 2), torch.tensor([0, 2]), reduction="none")
    tensor([0.6931, 1.3863])
    """
    _check(input, target)
    logits, tasks = at_least_float32(input).movedim(1, 0), input.shape[1]
    labels, shares = class_shares(target, tasks + 1, weight, ignore_index)
    task = torch.arange(tasks, dtype=logits.dtype, device=input.device).view(-1, *[1] * target.ndim)
    # -1 for a task that the row passes, 1 for the one that stops it, and 0 for those it never reaches.
    beyond = (labels.to(logits.dtype) - task).clamp(-1, 1)
    reached = (beyond + 1).clamp(max=1)
    losses = (F.softplus(logits * (reached - 2 * beyond.relu()), threshold=40) * reached).sum(0)
    losses = losses * torch.where(labels == labels.clamp(0, tasks), 1.0, math.nan)
    if reduction == "mean":
        counts = (labels + 1).clamp(1, tasks)
        return reduce_rows(losses / counts, reduction, shares * counts)
    return reduce_rows(losses, reduction, shares)


def corn_probabilities(input: Tensor) -> Tensor:
    """Each class's probability, ``(N, K, *)``: that of passing every earlier task and stopping at its own.

    >>> corn_probabilities(torch.zeros(1, 2))
    tensor([[0.5000, 0.2500, 0.2500]])
    """
    _check(input)
    logits = at_least_float32(input)
    one = torch.ones_like(logits[:, :1])
    return torch.cat([one, logits.sigmoid().cumprod(1)], 1) * torch.cat([(-logits).sigmoid(), one], 1)


class CORNLoss(nn.Module):
    """See :func:`corn_loss`.

    >>> CORNLoss()(torch.zeros(2, 2), torch.tensor([0, 2]))
    tensor(0.6931)
    """

    weight: Tensor | None

    def __init__(
        self, *, weight: Tensor | None = None, ignore_index: int = -100, reduction: Reduction = "mean"
    ) -> None:
        super().__init__()
        self.ignore_index, self.reduction = ignore_index, reduction
        self.register_buffer("weight", weight)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        _check(input, target)
        require_classes(target, input.shape[1] + 1, self.ignore_index)
        return corn_loss(
            input, target, weight=self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )

    def predict_proba(self, input: Tensor) -> Tensor:
        """See :func:`corn_probabilities`."""
        return corn_probabilities(input)


def _check(input: Tensor, target: Tensor | None = None) -> None:
    if input.ndim < 2 or input.shape[1] < 1 or not input.is_floating_point():
        raise ValueError(
            f"input must be floating-point logits of shape (rows, classes - 1), got {input.dtype} of shape "
            f"{tuple(input.shape)}. Give the network one output fewer than there are classes."
        )
    rows = input.shape[:1] + input.shape[2:]
    if target is not None and (target.shape != rows or target.is_floating_point()):
        raise ValueError(
            f"target must hold class indices of shape {tuple(rows)}, got {target.dtype} of shape "
            f"{tuple(target.shape)}. Pass integers, one for each row of input."
        )
