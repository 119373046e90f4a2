"""What every loss does alike: argument checks, reductions, precision, and when state may move."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Literal

import torch
from torch import Tensor, nn

Reduction = Literal["mean", "sum", "none"]


def is_learning(module: nn.Module) -> bool:
    """Whether a call may move state or talk to other ranks.

    ``model.eval()`` does not reach a separate criterion, so ``no_grad`` counts as evaluation too.
    """
    return module.training and torch.is_grad_enabled()


def without_autocast(tensor: Tensor) -> AbstractContextManager[object]:
    """A context in which matrix products keep their inputs' precision."""
    device = tensor.device.type
    # Meta tensors have no autocast. torch 2.11 cannot compile is_autocast_available, which would say so.
    if device != "meta" and torch.is_autocast_enabled(device):
        return torch.autocast(device, enabled=False)
    return nullcontext()


def at_least_float32(tensor: Tensor) -> Tensor:
    """Half precision overflows in sums and squares, so losses compute and answer in float32 or better."""
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def as_float64(tensor: Tensor) -> Tensor:
    """The tensor in float64, on the CPU if its device has no such type (Apple's GPUs)."""
    return (tensor.cpu() if tensor.device.type == "mps" else tensor).double()


def keeping_precision(convert: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Wrap the argument of ``nn.Module._apply`` so that buffers follow moves but not casts to half."""

    def converted(tensor: Tensor) -> Tensor:
        result = convert(tensor)
        halved = result.dtype in (torch.float16, torch.bfloat16)
        return tensor.to(result.device) if halved else result

    return converted


def require(holds: Tensor, message: str, values: Tensor) -> None:
    """Fail unless ``holds`` is true everywhere. For Modules only: it does not run under ``vmap``.

    On the CPU this raises ``ValueError`` with the first of ``values`` at fault. On a GPU and under
    ``torch.compile`` it asserts on the device, so that the host never waits.
    """
    if holds.device.type != "cpu" or torch.compiler.is_compiling():
        torch._assert_async(holds.all(), message)
    elif not holds.all():
        raise ValueError(f"{message} Got {values[~holds][0].item()}.")


def check_class_inputs(input: Tensor, target: Tensor) -> None:
    """Check the shapes and types of logits ``(N, K, *)`` and class indices ``(N, *)``."""
    if input.ndim < 2 or input.shape[1] < 2 or not input.is_floating_point():
        raise ValueError(
            f"input must be floating-point logits of shape (rows, classes), got {input.dtype} of shape "
            f"{tuple(input.shape)}. Give the network one output a class, two for a binary task."
        )
    expected = input.shape[:1] + input.shape[2:]
    if target.shape != expected:
        raise ValueError(
            f"target must have shape {tuple(expected)}, one class index for each row of input, "
            f"got {tuple(target.shape)}. Squeeze a trailing axis, or take argmax of one-hot rows."
        )
    if target.is_floating_point():
        raise ValueError(f"target must hold class indices, got {target.dtype}. Pass target.long().")


def require_classes(target: Tensor, num_classes: int, ignore_index: int) -> None:
    """Fail if a label is neither a class nor ``ignore_index``. For Modules only, like ``require``."""
    target = target.long()
    require(
        ((target >= 0) & (target < num_classes)) | (target == ignore_index),
        f"target must lie in 0..{num_classes - 1}: number the classes from 0, or set ignore_index.",
        target,
    )


def class_shares(
    target: Tensor, num_classes: int, weight: Tensor | None, ignore_index: int
) -> tuple[Tensor, Tensor]:
    """Labels that are safe to gather with, and each row's share of the loss: 0 if it is ignored."""
    target = target.long()
    kept = target != ignore_index
    labels = target * kept
    if weight is None:
        return labels, kept
    if weight.shape != (num_classes,):
        raise ValueError(
            f"weight must have shape ({num_classes},), one value a class, got {tuple(weight.shape)}."
        )
    return labels, weight.gather(0, labels.flatten()).view_as(labels) * kept


def reduce_rows(losses: Tensor, reduction: Reduction, shares: Tensor | None = None) -> Tensor:
    """Reduce as torch does: ``mean`` divides by the sum of the shares. No rows give 0, not NaN."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', got {reduction!r}.")
    if shares is not None:
        shares = shares.to(losses.dtype)
        losses = torch.where(shares == 0, 0, losses * shares)  # an ignored row may hold NaN
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    if shares is None:
        return losses.sum() / max(losses.numel(), 1)
    total = shares.sum()
    return losses.sum() / torch.where(total > 0, total, 1)
