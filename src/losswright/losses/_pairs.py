"""Covariance Loss's sum over all pairs of rows, from the n x n matrices. Small batches are cheapest so."""

from typing import Any

import torch
from torch import Tensor

from losswright.losses._conventions import is_eager, without_autocast


def sum_over_pairs(features: Tensor, target: Tensor, weight: Tensor, factor: float | Tensor) -> Tensor:
    """``factor`` times the sum of the squares of ``var(weight) features features' - target target'``."""
    if is_eager():
        return _ClosedForm.apply(features, target, weight, factor)
    gaps = variance(weight) * _Gram.apply(features) - target @ target.T
    return (gaps * gaps).sum() * factor


def variance(weight: Tensor) -> Tensor:
    """Several times faster on a CPU than ``Tensor.var``."""
    deviations = weight - weight.mean()
    return (deviations * deviations).mean()


class _ClosedForm(torch.autograd.Function):
    """The sum as one node of the graph, since on a hundred rows autograd's nodes outweigh the arithmetic.

    It has the older form of a Function, which ``vmap`` refuses but which is quicker to call.
    """

    @staticmethod
    def forward(ctx: Any, features: Tensor, target: Tensor, weight: Tensor, factor: float | Tensor) -> Tensor:
        *_, gaps = parts = _parts(features, target, weight)
        ctx.save_for_backward(features, target, weight, *parts)
        ctx.factor = factor
        return (gaps * gaps).sum().mul_(factor)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, None, Tensor, None]:
        features, target, weight, *parts = ctx.saved_tensors
        with without_autocast(features):
            # A second derivative needs the parts with their graph.
            deviations, spread, gaps = _parts(features, target, weight) if torch.is_grad_enabled() else parts
            pull = gaps.mm(features) * (slope * (4 / weight.numel() * ctx.factor))
        return pull * spread, None, deviations * (pull * features).sum(), None


def _parts(features: Tensor, target: Tensor, weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The weight's deviations from its mean, their sum of squares, and the pairs' gaps."""
    deviations = weight - weight.mean()
    spread = (deviations * deviations).sum()
    gaps = target.mm(target.T).addmm_(features * spread, features.T, beta=-1, alpha=1 / weight.numel())
    return deviations, spread, gaps


class _Gram(torch.autograd.Function):
    """``rows @ rows.T``, with one product backward, where autograd takes two."""

    generate_vmap_rule = True

    @staticmethod
    def forward(rows: Tensor) -> Tensor:
        return rows @ rows.T

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)
        ctx.transposed = inputs[0].stride(0) == 1

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> Tensor:
        (rows,) = ctx.saved_tensors
        with without_autocast(rows):
            # In the rows' own layout, since adding it to a gradient in the other one costs as much again.
            return (rows.T @ (slope + slope.T)).T if ctx.transposed else (slope + slope.T) @ rows
