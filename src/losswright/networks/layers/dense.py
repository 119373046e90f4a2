"""A linear layer and its activation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from losswright.networks.base import Cost, Weights
from losswright.networks.layers.base import Layer, LayerBackward, Start

aten = torch.ops.aten


class _Activation(NamedTuple):
    forward: Callable[[Tensor], Tensor]
    backward: Callable[
        [Tensor, Tensor], Tensor
    ]  # in place, from the gradient and what forward left of its input
    source: str


_ACTIVATIONS = {
    "relu": _Activation(
        Tensor.relu_, lambda d, x: aten.threshold_backward(d, x, 0, grad_input=d), "nn.ReLU()"
    ),
    "sigmoid": _Activation(
        Tensor.sigmoid_, lambda d, x: aten.sigmoid_backward(d, x, grad_input=d), "nn.Sigmoid()"
    ),
    "silu": _Activation(F.silu, lambda d, x: aten.silu_backward(d, x, grad_input=d), "nn.SiLU()"),
}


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
        return self.traced(weights, x)[0]

    def traced(
        self, weights: Weights, x: Tensor, needs_gradient: bool = True
    ) -> tuple[Tensor, LayerBackward]:
        summed = torch.baddbmm(weights["bias"], weights["weight"].mT, x)

        def backward(delta: Tensor, gradients: Weights) -> Tensor:
            if self.activation:
                _ACTIVATIONS[self.activation].backward(delta, summed)
            torch.bmm(x, delta.mT, out=gradients["weight"])
            torch.sum(delta, 2, keepdim=True, out=gradients["bias"])
            return torch.bmm(weights["weight"], delta) if needs_gradient else x

        return (_ACTIVATIONS[self.activation].forward(summed) if self.activation else summed), backward

    def source(self, inputs: str) -> str:
        linear = f"nn.Linear({inputs}, {self.units})"
        return f"{linear}, {_ACTIVATIONS[self.activation].source}" if self.activation else linear
