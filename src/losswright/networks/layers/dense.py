"""A linear layer and its activation."""

from dataclasses import dataclass

import torch
from torch import Tensor

from losswright.networks.base import Cost, Weights
from losswright.networks.layers.base import Layer, Start

_ACTIVATIONS = {"relu": (Tensor.relu_, "nn.ReLU()"), "sigmoid": (Tensor.sigmoid_, "nn.Sigmoid()")}


@dataclass(frozen=True)
class Dense(Layer):
    """It starts as ``nn.Linear`` does."""

    units: int
    activation: str | None = None

    parameters = ("weight", "bias")

    def width(self, inputs: int) -> int:
        return self.units

    def cost(self, inputs: int) -> Cost:
        return Cost((inputs + 1) * self.units, 2 * self.units)

    def initial(self, inputs: int, start: Start) -> Weights:
        shapes = {"weight": (inputs, self.units), "bias": (self.units, 1)}
        return {name: start.uniform(*shape) / inputs**0.5 for name, shape in shapes.items()}

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        return self.apply(weights["weight"], weights["bias"], x)

    def apply(self, weight: Tensor, bias: Tensor, x: Tensor) -> Tensor:
        summed = torch.baddbmm(bias, weight.mT, x)
        return _ACTIVATIONS[self.activation][0](summed) if self.activation else summed

    def source(self, inputs: str) -> str:
        linear = f"nn.Linear({inputs}, {self.units})"
        return f"{linear}, {_ACTIVATIONS[self.activation][1]}" if self.activation else linear
