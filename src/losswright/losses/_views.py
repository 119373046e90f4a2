"""What the losses and the linear CCA of several views share: argument checks, centring and the ridge."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from losswright.losses._ranks import centre_over_ranks

# Below this share of the mean variance, a ridge is lost in float64's rounding of a singular covariance.
_LEAST_EPSILON = 1e-12
_LEAST_RIDGE = 1e-30


def check_views(views: Sequence[Tensor]) -> None:
    """Check that each view is a float matrix with a row for each item."""
    for number, view in enumerate(views, 1):
        if not isinstance(view, Tensor):
            raise ValueError(
                f"h{number} must be a tensor, got {type(view).__name__}. Pass each view as an argument of "
                "its own, and options by name."
            )
        if view.ndim != 2 or view.shape[1] == 0 or not view.is_floating_point():
            raise ValueError(
                f"h{number} must be floats of shape (rows, columns), got {view.dtype} of shape "
                f"{tuple(view.shape)}. Flatten each item's embedding to one row."
            )
        if view.shape[0] != views[0].shape[0]:
            raise ValueError(
                f"h{number} must have {len(views[0])} rows, as h1 has, got {len(view)}. Row i of every view "
                "must describe the same item."
            )


def kept_rows(views: Sequence[Tensor], mask: Tensor | None) -> Sequence[Tensor]:
    """The rows of each ``(*rows, columns)`` view that ``mask`` marks True, as a matrix."""
    if mask is None:
        return views
    if mask.dtype != torch.bool or any(view.shape[:-1] != mask.shape for view in views):
        raise ValueError(
            f"mask must be booleans with the shape of each view's rows, True for those to keep, got "
            f"{mask.dtype} of shape {tuple(mask.shape)} for views of shapes "
            f"{[tuple(view.shape) for view in views]}. Pass attention_mask.bool()."
        )
    return [view[mask] for view in views]


def check_epsilon(epsilon: float) -> None:
    if not 0 <= epsilon < math.inf:
        raise ValueError(f"epsilon must be finite and at least 0, got {epsilon}.")


def views_and_option(arguments: Sequence[Any], option: Any) -> tuple[Sequence[Tensor], Any]:
    """A number after the views is the first option, so that ``f(h1, h2, 10)`` reads as it looks."""
    if len(arguments) > 2 and isinstance(arguments[-1], Real):
        return arguments[:-1], arguments[-1]
    return arguments, option


def answer_dtype(views: Sequence[Tensor]) -> torch.dtype:
    """The views' common type, and at least float32."""
    return torch.float64 if any(view.dtype == torch.float64 for view in views) else torch.float32


def centre(rows: Tensor, joined: bool = False, overwrite: bool = False) -> tuple[Tensor, int]:
    """The rows minus their mean, and their number. Both are those of all ranks if ``joined``."""
    if joined:
        rows, count = centre_over_ranks(rows)
        # The second pass removes the first one's rounding error, so that a constant column is exactly zero.
        return centre_over_ranks(rows)[0], int(count)
    # Subtracting a row first has the same effect.
    rows = rows.sub_(rows[:1].clone()) if overwrite else rows - rows[:1]
    return rows.sub_(rows.sum(0), alpha=1 / max(rows.shape[0], 1)), rows.shape[0]


def ridge_rate(epsilon: float, width: int) -> float:
    """The ridge for each unit of a view's total variance."""
    return max(epsilon, _LEAST_EPSILON) / width


def add_ridge(variances: Tensor, epsilon: float, width: int) -> Tensor:
    """Add ``epsilon`` times the mean variance of a view's ``width`` columns, and never zero, in place."""
    return variances.add_(variances.sum(), alpha=ridge_rate(epsilon, width)).add_(_LEAST_RIDGE)
