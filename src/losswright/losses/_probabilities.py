"""Targets that give each class a probability, as mixup or a consensus does. Their loss is the expected one."""

import torch
from torch import Tensor

from losswright.losses._conventions import check_weight, require

# Probabilities that were rounded to half precision, or to two decimals in a file, miss 1 by about this.
_SUM_TOLERANCE = 0.02


def holds_probabilities(input: Tensor, target: Tensor) -> bool:
    """Whether the target has an axis of classes where ``input`` has its logits."""
    return target.is_floating_point() and target.ndim == input.ndim > 1 and target.shape[1] > 1


def probability_shares(
    input: Tensor, target: Tensor, num_classes: int, weight: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The probabilities reweighted by class, and each row's share of the loss: 0 for a row of zeros.

    A share is the expected weight, so a one-hot row counts exactly as its class index does.
    """
    expected = (len(input), num_classes, *input.shape[2:])
    if target.shape != expected:
        raise ValueError(
            f"target must have shape {expected} as probabilities, one for each class of each row of input, "
            f"got {tuple(target.shape)}."
        )
    target = target.to(torch.promote_types(input.dtype, torch.float32))
    if weight is not None:
        check_weight(weight, num_classes)
        target = target * weight.to(target.dtype).view(-1, *[1] * (target.ndim - 2))
    shares = target.sum(1, keepdim=True)
    return target / torch.where(shares == 0, 1, shares), shares.squeeze(1)


def require_probabilities(target: Tensor) -> None:
    """Fail unless each row is a distribution or all zeros. For Modules only, like ``require``."""
    require(
        target >= 0, "target must not be negative or NaN as probabilities: apply softmax to logits.", target
    )
    sums = target.sum(1, dtype=torch.float32)
    require(
        ((sums - 1).abs() <= _SUM_TOLERANCE) | (sums == 0),
        "target must sum to 1 over axis 1 as probabilities, or to 0 in a row to ignore: divide counts by "
        "their sum.",
        sums,
    )
