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
from losswright.losses._probabilities import holds_probabilities, probability_shares, require_probabilities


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
        target: class indices from 0, ``(N, *)``. The loss of one out of range is NaN. Or probabilities,
            ``(N, K, *)``, for the expected loss and the expected number of tasks.

    >>> corn_loss(torch.zeros(2, 2), torch.tensor([0, 2]), reduction="none")
    tensor([0.6931, 1.3863])
    """
    _check(input, target)
    logits, tasks = at_least_float32(input).movedim(1, 0), input.shape[1]
    if holds_probabilities(input, target):
        chances, shares = probability_shares(input, target, tasks + 1, weight)
        chances = chances.movedim(1, 0)
        stops, passes = chances[:-1], chances[1:].flip(0).cumsum(0).flip(0)
        losses = -(stops * F.logsigmoid(-logits) + passes * F.logsigmoid(logits)).sum(0)
        counts = (stops + passes).sum(0).clamp(min=1)
    else:
        labels, shares = class_shares(target, tasks + 1, weight, ignore_index)
        losses, counts = _cross_entropies(logits, labels), (labels + 1).clamp(1, tasks)
    if reduction == "mean":
        return reduce_rows(losses / counts, reduction, shares * counts)
    return reduce_rows(losses, reduction, shares)


def corn_probabilities(input: Tensor) -> Tensor:
    """Each class's probability, ``(N, K, *)``: that of passing every earlier task and stopping at its own.

    >>> corn_probabilities(torch.zeros(1, 2))
    tensor([[0.5000, 0.2500, 0.2500]])
    """
    _check(input)
    logits = at_least_float32(input)
    # Under vmap, torch.cat would fix an export's number of rows.
    others = (0, 0) * (logits.ndim - 2)
    reached = nn.functional.pad(logits.sigmoid().cumprod(1), (*others, 1, 0), value=1.0)
    return reached * nn.functional.pad((-logits).sigmoid(), (*others, 0, 1), value=1.0)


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
        if holds_probabilities(input, target):
            require_probabilities(target)
        else:
            require_classes(target, input.shape[1] + 1, self.ignore_index)
        return corn_loss(
            input, target, weight=self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )

    def predict_proba(self, input: Tensor) -> Tensor:
        """See :func:`corn_probabilities`."""
        return corn_probabilities(input)


def _cross_entropies(logits: Tensor, labels: Tensor) -> Tensor:
    tasks = len(logits)
    task = torch.arange(tasks, dtype=logits.dtype, device=logits.device).view(-1, *[1] * labels.ndim)
    # -1 for a task that the row passes, 1 for the one that stops it, and 0 for those it never reaches.
    beyond = (labels.to(logits.dtype) - task).clamp(-1, 1)
    reached = (beyond + 1).clamp(max=1)
    losses = (F.softplus(logits * (reached - 2 * beyond.relu()), threshold=40) * reached).sum(0)
    return losses * torch.where(labels == labels.clamp(0, tasks), 1.0, math.nan)


def _check(input: Tensor, target: Tensor | None = None) -> None:
    if input.ndim < 2 or input.shape[1] < 1 or not input.is_floating_point():
        raise ValueError(
            f"input must be floating-point logits of shape (rows, classes - 1), got {input.dtype} of shape "
            f"{tuple(input.shape)}. Give the network one output fewer than there are classes."
        )
    if target is None or holds_probabilities(input, target):
        return
    rows = input.shape[:1] + input.shape[2:]
    if target.shape != rows or target.is_floating_point():
        raise ValueError(
            f"target must hold class indices of shape {tuple(rows)}, got {target.dtype} of shape "
            f"{tuple(target.shape)}. Pass integers, one for each row of input, or a probability a class."
        )
