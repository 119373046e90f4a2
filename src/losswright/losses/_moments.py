"""The matrix products behind Covariance Loss and Deep CCA, which save work by their symmetry."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from losswright.losses._conventions import as_float64, at_least_float32, to_device, without_autocast

# Rows are widened to float64 a piece at a time: few pieces bound the kernel launches, and small ones
# the memory.
_PIECE_ROWS = 512
_MOST_PIECES = 16


def column_products(rows: Tensor) -> Tensor:
    """``rows.T @ rows`` as float64. Of a wide one only the upper triangle is computed, in strips."""
    width, columns = rows.shape[1], rows.T
    if width < 96:
        return columns.mm(rows).double()
    step = math.ceil(width / min(round(width / 50), 8))
    products = rows.new_empty((width, width), dtype=torch.float64)
    for start in range(0, width, step):
        strip = columns[start : start + step].mm(rows[:, start:])
        products[start : start + step, start:] = strip
        products[start:, start : start + step] = strip.T
    return products


class SecondMoments(torch.autograd.Function):
    """``Z.T @ Z`` in float64 for the kept rows of ``Z = [features, target]``, which is never built whole.

    Only ``features`` gets a gradient, and that needs no float64: it cancels far less than the value.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(features: Tensor, target: Tensor, kept: Tensor | None) -> Tensor:
        total: Any = 0
        for _, piece in _pieces(features, target, kept):
            total = total + column_products(as_float64(piece))
        return total

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor | None], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, None, None]:
        features, target, kept = ctx.saved_tensors
        slope = to_device((slope + slope.T)[:, : features.shape[1]], target.device, target.dtype)
        gradient = None
        with without_autocast(features):
            for place, piece in _pieces(features, target, kept):
                part = piece @ slope
                if gradient is None:
                    # Made from a result, so that under vmap it has the results' batch axis.
                    gradient = part.new_empty(features.shape, dtype=features.dtype)
                gradient[place] = part
        return gradient, None, None


def _pieces(features: Tensor, target: Tensor, kept: Tensor | None) -> Iterator[tuple[slice, Tensor]]:
    rows = max(len(features), 1)
    size = max(_PIECE_ROWS, -(-rows // _MOST_PIECES))
    for start in range(0, rows, size):
        place = slice(start, start + size)
        piece = torch.cat([at_least_float32(features[place]), target[place]], 1)
        yield place, piece if kept is None else torch.where(kept[place], piece, 0)
