"""Forecast errors that leave out missing readings, as the traffic benchmarks do.

A reading is missing where the target is NaN or equals ``missing``, which is 0 in those benchmarks, so pass
both tensors in raw units. Each error is a mean over all other entries, in float32 or better, and serves as
a loss too. With no reading at all it is 0, so that an empty batch leaves the weights alone.
"""

import torch
from torch import Tensor


def masked_mae(input: Tensor, target: Tensor, *, missing: float | None = 0.0) -> Tensor:
    """The mean absolute error over the readings that are neither NaN nor ``missing``.

    >>> masked_mae(torch.tensor([50.0, 61.0, 43.0]), torch.tensor([0.0, 60.0, 40.0]))
    tensor(2.)
    """
    errors, _, count = _errors(input, target, missing)
    return errors.abs().sum() / count


def masked_rmse(input: Tensor, target: Tensor, *, missing: float | None = 0.0) -> Tensor:
    """The root mean squared error over the readings that are neither NaN nor ``missing``.

    >>> masked_rmse(torch.tensor([50.0, 61.0, 47.0]), torch.tensor([0.0, 60.0, 40.0]))
    tensor(5.)
    """
    errors, _, count = _errors(input, target, missing)
    # A norm has the gradient 0 at 0, where the root of a mean has NaN.
    return torch.linalg.vector_norm(errors) / count.sqrt()


def masked_mape(input: Tensor, target: Tensor, *, missing: float | None = 0.0) -> Tensor:
    """The mean of ``|input - target| / |target|``, a fraction, over the same readings as ``masked_mae``.

    It is undefined if a target of 0 counts as a reading.

    >>> masked_mape(torch.tensor([50.0, 66.0, 28.0]), torch.tensor([0.0, 60.0, 40.0]))
    tensor(0.2000)
    """
    errors, present, count = _errors(input, target, missing)
    return (errors / torch.where(present, target, 1)).abs().sum() / count


def _errors(input: Tensor, target: Tensor, missing: float | None) -> tuple[Tensor, Tensor, Tensor]:
    """The errors, 0 where a reading is missing; where it is present; and how many are, at least 1."""
    if input.shape != target.shape:
        raise ValueError(
            f"target must have the shape of input, {tuple(input.shape)}, got {tuple(target.shape)}. "
            "The networks answer in (batch, sensors, horizons)."
        )
    present = ~target.isnan() if missing is None else ~target.isnan() & (target != missing)
    precision = torch.promote_types(torch.result_type(input, target), torch.float32)
    errors = torch.where(present, input.to(precision) - target.to(precision), 0)
    return errors, present, present.sum().clamp(min=1).to(precision)
