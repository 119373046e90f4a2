"""Dropout."""

from dataclasses import dataclass

import torch
from torch import Tensor

from losswright.networks.base import Weights
from losswright.networks.layers.base import Layer, LayerBackward


@dataclass(frozen=True)
class Dropout(Layer):
    """All members get the same draws, so none depends on the size of its stack, and drawing costs little."""

    share: float

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        return self.traced(weights, x)[0] if training else x

    def traced(
        self, weights: Weights, x: Tensor, needs_gradient: bool = True
    ) -> tuple[Tensor, LayerBackward]:
        mask = torch.rand(x.shape[1:], device=x.device).ge_(self.share).div_(1 - self.share)
        return x * mask, lambda delta, gradients: delta.mul_(mask)

    def source(self, inputs: str) -> str:
        return f"nn.Dropout({self.share:g})"
