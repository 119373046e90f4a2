"""A learnt piecewise-linear function of each number."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from losswright.networks.base import Cost, Weights
from losswright.networks.layers.base import Layer, LayerBackward, Start

_NARROWEST = 1e-6  # below this, float32 could not tell a bin's edges apart


@dataclass(frozen=True)
class PiecewiseLinear(Layer):
    """Each number fills its ``bins`` from 0 to 1, and those are mixed into ``size`` (Gorishniy et al., 2022).

    The edges are quantiles of the distinct training values, so a common value takes no bins from the rest.
    """

    bins: int
    size: int

    parameters = ("weight",)
    definition = """
class PiecewiseLinear(nn.Module):
    def __init__(self, x, bins, size):
        super().__init__()
        levels = torch.arange(bins + 1)
        distinct = [column.unique() for column in x.T]
        edges = torch.stack([values[levels * (len(values) - 1) // bins] for values in distinct])
        self.register_buffer("start", edges[:, :-1])
        self.register_buffer("slope", torch.where(edges.diff() > 1e-6, 1 / edges.diff(), 0))
        self.register_buffer("mean", self.filled(x).mean(0))
        self.weight = nn.Parameter(torch.empty(x.shape[1], size, bins).uniform_(-1, 1) / bins**0.5)

    def filled(self, x):
        return ((x[:, :, None] - self.start) * self.slope).clamp(0, 1)

    def forward(self, x):
        return torch.einsum("rcb,csb->rcs", self.filled(x) - self.mean, self.weight).flatten(1)
"""

    def width(self, inputs: int) -> int:
        return inputs * self.size

    def cost(self, inputs: int) -> Cost:
        return Cost(self.width(inputs) * self.bins, inputs * (self.bins + self.size))

    def initial(self, inputs: int, start: Start) -> Weights:
        assert start.inputs is not None
        members = [self._fitted(start.inputs(n).cpu().numpy()) for n in range(len(start.seeds))]
        fitted = torch.from_numpy(np.stack(members, axis=1)).unsqueeze(4)
        weight = start.uniform(inputs, self.size, self.bins) / self.bins**0.5
        return {"weight": weight} | {
            name: part.clone() for name, part in zip(("start", "slope", "mean"), fitted, strict=True)
        }

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        return self.traced(weights, x)[0]

    def traced(
        self, weights: Weights, x: Tensor, needs_gradient: bool = False
    ) -> tuple[Tensor, LayerBackward]:
        assert not needs_gradient
        filled = x.contiguous().unsqueeze(2) - weights["start"]
        filled = filled.mul_(weights["slope"]).clamp_(0, 1).sub_(weights["mean"])

        def backward(delta: Tensor, gradients: Weights) -> Tensor:
            return torch.matmul(delta.unflatten(1, (-1, self.size)), filled.mT, out=gradients["weight"])

        return (weights["weight"] @ filled).flatten(1, 2), backward

    def source(self, inputs: str) -> str:
        return f"PiecewiseLinear(x, bins={self.bins}, size={self.size})"

    def _fitted(self, numbers: np.ndarray) -> np.ndarray:
        """Each bin's start, slope and mean, ``(3, columns, bins)``."""
        fitted = np.zeros((3, numbers.shape[1], self.bins), np.float32)
        for number, column in enumerate(numbers.T):
            values, counts = np.unique(column, return_counts=True)
            places = np.arange(self.bins + 1) * (len(values) - 1) // self.bins
            start, width = values[places[:-1]], np.diff(values[places])
            slope = (width > _NARROWEST) / np.maximum(width, _NARROWEST)
            filled = ((values[:, None] - start) * slope).clip(0, 1)
            fitted[:, number] = start, slope, counts.astype(np.float32) @ filled / len(column)
        return fitted
