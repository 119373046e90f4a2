"""What the wrapper needs to know about a criterion: what its input holds, and which rows it counts."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from losswright.losses._conventions import check_class_inputs, class_shares, require_classes
from losswright.losses.corn import CORNLoss
from losswright.losses.label_diversity.functions import check_target, reduce_targets
from losswright.losses.label_diversity.modules import BinnedLoss
from losswright.losses.plasticity.evidence import VALUE_STRATA

Outputs = Literal["classes", "binary", "values", "scores"]

_OF_SCORES = (nn.MultiLabelSoftMarginLoss, nn.PoissonNLLLoss, nn.SoftMarginLoss, nn.KLDivLoss)
_OF_VALUES = (nn.MSELoss, nn.L1Loss, nn.SmoothL1Loss, nn.HuberLoss, BinnedLoss, CORNLoss)


def guess_outputs(criterion: Callable[..., Tensor], input: Tensor, target: Tensor) -> Outputs:
    """By the criterion's type where that is known, else by the shapes."""
    if isinstance(criterion, nn.CrossEntropyLoss | nn.NLLLoss):
        return "classes"
    if isinstance(criterion, nn.BCEWithLogitsLoss):
        return "binary"
    if isinstance(criterion, _OF_SCORES):
        return "scores"
    if input.shape == target.shape or isinstance(criterion, _OF_VALUES):
        return "values"
    return "scores" if target.is_floating_point() and not hasattr(criterion, "ignore_index") else "classes"


def count_strata(outputs: Outputs, input: Tensor) -> int:
    """How many groups of rows are compared separately."""
    if outputs == "classes":
        return input.shape[1]
    return {"binary": 2, "values": 1, "scores": VALUE_STRATA}[outputs]


def predicted_values(criterion: Callable[..., Tensor], input: Tensor) -> Tensor:
    """The network's answer in the target's units."""
    if isinstance(criterion, BinnedLoss):
        return criterion.predict(input)
    if isinstance(criterion, CORNLoss):
        return input.sigmoid().cumprod(1).sum(1)
    return input


def checked_shares(
    criterion: Callable[..., Tensor], outputs: Outputs, input: Tensor, target: Tensor
) -> Tensor | None:
    """Each row's part in the divisor of the criterion's mean, 0 if it is ignored. ``None`` if all are 1."""
    if isinstance(criterion, BinnedLoss):
        check_target(input, target)
        ones = torch.ones_like(target, dtype=torch.float32)
        return reduce_targets(ones, target, criterion.bins, criterion.weight, criterion.ignore_index, "none")
    if isinstance(criterion, CORNLoss):
        tasks = input.shape[1]
        require_classes(target, tasks + 1, criterion.ignore_index)
        shares = class_shares(target, tasks + 1, criterion.weight, criterion.ignore_index)[1]
        return shares * (target + 1).clamp(max=tasks)
    if outputs == "classes" and not (target.shape == input.shape and target.is_floating_point()):
        ignore_index = getattr(criterion, "ignore_index", -100)
        check_class_inputs(input, target)
        require_classes(target, input.shape[1], ignore_index)
        return class_shares(target, input.shape[1], getattr(criterion, "weight", None), ignore_index)[1]
    if outputs in ("binary", "values") and input.shape != target.shape:
        raise ValueError(
            f"target must have input's shape, {tuple(input.shape)}, got {tuple(target.shape)}. "
            "Squeeze or add a trailing axis."
        )
    return None
