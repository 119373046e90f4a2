"""Inputs with their outliers drawn in, and a learnt scale each."""

from dataclasses import dataclass

import torch
from torch import Tensor

from losswright.networks.base import Cost, Weights
from losswright.networks.layers.base import Layer, LayerBackward, Start


def softly_clipped(x: Tensor) -> Tensor:
    """Nearly ``x`` for small values, and never beyond ±3."""
    return x * (x * x / 9 + 1).rsqrt()


@dataclass(frozen=True)
class Scaled(Layer):
    """As in RealMLP (Holzmüller et al., 2024). The scale lets a network mute a column with one weight."""

    parameters = ("scale",)
    definition = """
class Scaled(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(inputs))

    def forward(self, x):
        return self.scale * x / (1 + x**2 / 9).sqrt()
"""

    def cost(self, inputs: int) -> Cost:
        return Cost(inputs, 2 * inputs)

    def initial(self, inputs: int, start: Start) -> Weights:
        return {"scale": torch.ones(len(start.seeds), inputs, 1)}

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        return self.traced(weights, x)[0]

    def traced(
        self, weights: Weights, x: Tensor, needs_gradient: bool = False
    ) -> tuple[Tensor, LayerBackward]:
        assert not needs_gradient
        clipped = softly_clipped(x.contiguous())

        def backward(delta: Tensor, gradients: Weights) -> Tensor:
            return torch.sum(clipped.mul_(delta), 2, keepdim=True, out=gradients["scale"])

        return clipped * weights["scale"], backward

    def source(self, inputs: str) -> str:
        return f"Scaled({inputs})"
