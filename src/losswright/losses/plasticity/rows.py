"""What both rules do with a batch: line ids up with values, sum by id, and turn depression into weight."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor

from losswright.losses._conventions import require

Pool = Callable[..., list[Tensor]]


def bookkeeping(shared: bool) -> AbstractContextManager[Any]:
    """The context in which state moves: many tiny operations, to each of which autograd would add a fifth.

    Neither the compiler nor gloo's threads accept inference tensors.
    """
    return torch.no_grad() if shared or torch.compiler.is_compiling() else torch.inference_mode()


def spread_over(ids: Tensor, values: Tensor, name: str = "sources") -> Tensor:
    """One id for each of ``values``, flat. An id given for a row covers all its tokens or pixels."""
    if ids.is_floating_point():
        raise ValueError(f"{name} must hold indices, got {ids.dtype}. Pass {name}.long().")
    if ids.shape != values.shape:
        if ids.shape == (*values.shape, 1):
            ids = ids.squeeze(-1)
        elif values.ndim > 0 and ids.shape in (values.shape[:1], (len(values), 1)):
            ids = ids.reshape(len(values), *[1] * (values.ndim - 1)).expand_as(values)
        else:
            raise ValueError(
                f"{name} must hold one id a row, or one for each of the {tuple(values.shape)} losses, got "
                f"shape {tuple(ids.shape)}. If you flattened rows and tokens, repeat each id for its tokens."
            )
    return ids.flatten().long()


def widened(tensor: Tensor, shape: torch.Size) -> Tensor:
    """The tensor repeated over the trailing axes of ``shape`` that it lacks."""
    return (
        tensor if tensor.shape == shape else tensor[(..., *[None] * (len(shape) - tensor.ndim))].expand(shape)
    )


def checked_mask(mask: Tensor, losses: Tensor) -> Tensor:
    """True for each of ``losses`` that is real. An attention mask's 0 and 1 serve as well as booleans."""
    if mask.ndim == 0 or mask.shape != losses.shape[: mask.ndim]:
        raise ValueError(
            f"mask must have the losses' shape, {tuple(losses.shape)}, or its leading axes, got "
            f"{tuple(mask.shape)}. If you shifted or flattened the targets, do the same to the mask."
        )
    if mask.is_floating_point():  # it may be a weight, or an additive mask, in which 0 is real
        require((mask == 0) | (mask == 1), "mask must hold 1 for what is real and 0 for padding.", mask)
    return widened(mask.to(losses.device, torch.bool), losses.shape)


def sum_by(ids: Tensor, columns: Tensor, size: int, start: float = 0) -> Tensor:
    """Add the columns of ``(C, N)`` that share an id, giving ``(C, size)``."""
    return columns.new_full((columns.shape[0], size), start).scatter_add(1, ids.expand_as(columns), columns)


def totals_by(ids: Tensor, losses: Tensor, size: int, kept: Tensor | None = None) -> Tensor:
    """Each id's number of finite, kept losses and their sum, ``(2, size)``, in float64 on the ids' device."""
    losses = losses.detach() if kept is None else losses.detach().where(kept, torch.nan)
    losses = losses.to(ids.device).double().flatten()
    finite = losses.nan_to_num(0, 0, 0)
    return sum_by(ids, torch.stack([finite == losses, finite]), size)


def weight_curve(depression: Tensor) -> Tensor:
    """``1 - tanh(depression)^2``, in a form that does not cancel to zero."""
    return torch.cosh(depression).pow(-2)


def sparing(trusted: Tensor | None, values: Tensor, spared: float = 0) -> Tensor:
    """One value a source, with ``spared`` for those that are trusted."""
    if trusted is None:
        return values
    if trusted.shape != values.shape or trusted.dtype != torch.bool:
        raise ValueError(
            f"trusted must be {len(values)} booleans, one a source, got {trusted.dtype} of shape "
            f"{tuple(trusted.shape)}."
        )
    return values.masked_fill(trusted, spared)


def check_pace(history_length: int, **amounts: float) -> None:
    """Refuse settings that would mute every source or none for the wrong reason."""
    if not history_length >= 1 or history_length % 1:
        raise ValueError(f"history_length must be a whole number of at least 1, got {history_length}.")
    for name, amount in amounts.items():
        if not 0 <= amount < math.inf:
            raise ValueError(f"{name} must be a finite number, 0 or more, got {amount}.")
