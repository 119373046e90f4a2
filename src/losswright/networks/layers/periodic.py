"""Cosines of each number, at learnt frequencies."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from losswright.networks.base import Cost, Weights
from losswright.networks.layers.base import Layer, LayerBackward, Start
from losswright.networks.layers.scaled import softly_clipped


@dataclass(frozen=True)
class Periodic(Layer):
    """Each number's ``waves`` are mixed into ``size`` outputs (Gorishniy et al., 2022)."""

    waves: int
    size: int

    parameters = ("frequency", "phase", "weight")
    definition = """
class Periodic(nn.Module):
    def __init__(self, count, waves, size):
        super().__init__()
        self.frequency = nn.Parameter(torch.empty(count, waves).uniform_(-0.5, 0.5))
        self.phase = nn.Parameter(torch.empty(count, waves).uniform_(-math.pi, math.pi))
        self.weight = nn.Parameter(torch.empty(count, size, waves).uniform_(-1, 1) / waves**0.5)

    def forward(self, x):
        x = x[:, :, None]
        angles = 2 * math.pi * x / (1 + x**2 / 9).sqrt() * self.frequency + self.phase
        return torch.einsum("rcw,csw->rcs", angles.cos(), self.weight).flatten(1)
"""

    def width(self, inputs: int) -> int:
        return inputs * self.size

    def cost(self, inputs: int) -> Cost:
        return Cost(inputs * self.waves * (2 + self.size), inputs * (3 * self.waves + self.size))

    def initial(self, inputs: int, start: Start) -> Weights:
        return {
            "frequency": start.uniform(inputs, self.waves, 1) / 2,
            "phase": start.uniform(inputs, self.waves, 1) * math.pi,
            "weight": start.uniform(inputs, self.size, self.waves) / self.waves**0.5,
        }

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        return self.traced(weights, x)[0]

    def traced(
        self, weights: Weights, x: Tensor, needs_gradient: bool = False
    ) -> tuple[Tensor, LayerBackward]:
        assert not needs_gradient
        turns = softly_clipped(x.contiguous()).unsqueeze(2) * (2 * math.pi)
        angles = (turns * weights["frequency"]).add_(weights["phase"])
        cosines = angles.cos()

        def backward(delta: Tensor, gradients: Weights) -> Tensor:
            delta = delta.unflatten(1, (-1, self.size)).contiguous()
            torch.matmul(delta, cosines.mT, out=gradients["weight"])
            of_angles = (-weights["weight"].mT @ delta).mul_(angles.sin_())
            torch.sum(of_angles, 3, keepdim=True, out=gradients["phase"])
            return torch.sum(of_angles.mul_(turns), 3, keepdim=True, out=gradients["frequency"])

        return (weights["weight"] @ cosines).flatten(1, 2), backward

    def source(self, inputs: str) -> str:
        return f"Periodic({inputs}, waves={self.waves}, size={self.size})"
