"""A learnt vector for each of many categories."""

from dataclasses import dataclass

import torch
from torch import Tensor

from losswright.networks.base import Cost, Weights
from losswright.networks.layers.base import Layer, Start


@dataclass(frozen=True)
class Embedding(Layer):
    """The inputs are the binary digits of a category's code, lowest first: once standardised, a 1 is above 0.

    Vectors start at 0, so a category that training lacked counts for nothing.
    """

    size: int

    parameters = ("weight",)
    definition = """
class Embedding(nn.Module):
    def __init__(self, digits, size):  # x holds the binary digits of a category's code
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(2**digits, size))

    def forward(self, x):
        return self.weight[((x > 0) * 2 ** torch.arange(x.shape[1])).sum(1)]
"""

    def width(self, inputs: int) -> int:
        return self.size

    def cost(self, inputs: int) -> Cost:
        return Cost(2**inputs * self.size, 2 * inputs + self.size)

    def initial(self, inputs: int, start: Start) -> Weights:
        return {"weight": torch.zeros(len(start.seeds), self.size, 2**inputs)}

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        places = 2 ** torch.arange(x.shape[1], device=x.device).unsqueeze(1)
        codes = ((x > 0) * places).sum(1, keepdim=True)
        return weights["weight"].gather(2, codes.expand(-1, self.size, -1))

    def source(self, inputs: str) -> str:
        return f"Embedding({inputs}, size={self.size})"
