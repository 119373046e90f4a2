"""A constant factor."""

from dataclasses import dataclass

from torch import Tensor

from losswright.networks.base import Weights
from losswright.networks.layers.base import Layer, LayerBackward


@dataclass(frozen=True)
class Gain(Layer):
    """Adam moves all weights at one pace, so this sets how fast one branch learns beside the others."""

    factor: float

    definition = """
class Gain(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        return self.factor * x
"""

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        return x * self.factor

    def traced(
        self, weights: Weights, x: Tensor, needs_gradient: bool = True
    ) -> tuple[Tensor, LayerBackward]:
        return x * self.factor, lambda delta, gradients: delta.mul_(self.factor)

    def source(self, inputs: str) -> str:
        return f"Gain({self.factor:g})"
