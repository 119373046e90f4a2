"""What both rules do with a batch: line ids up with values, sum by id, and turn depression into weight."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

Pool = Callable[..., list[Tensor]]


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


def finite_part(values: Tensor) -> tuple[Tensor, Tensor]:
    """1 where a value is finite and 0 elsewhere, and the values with 0 for the rest; both flat."""
    values = values.flatten()
    finite = values.nan_to_num(0, 0, 0)
    return (finite == values).to(values.dtype), finite


def sum_by(ids: Tensor, columns: Tensor, size: int, start: float = 0) -> Tensor:
    """Add the columns of ``(C, N)`` that share an id, giving ``(C, size)``."""
    return columns.new_full((columns.shape[0], size), start).scatter_add(1, ids.expand_as(columns), columns)


def totals_by(ids: Tensor, losses: Tensor, size: int) -> Tensor:
    """Each id's number of finite losses and their sum, ``(2, size)``, in float64 on the ids' device."""
    return sum_by(ids, torch.stack(finite_part(losses.detach().to(ids.device).double())), size)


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
