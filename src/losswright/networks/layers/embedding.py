"""A learnt vector for each of many categories."""

from dataclasses import dataclass

import torch
from torch import Tensor

from losswright.networks.base import Cost, Weights
from losswright.networks.layers.base import Start
from losswright.networks.layers.select import Select


@dataclass(frozen=True)
class Embedding(Select):
    """The columns are the binary digits of a category's code, lowest first: once standardised, a 1 is above 0.

    Vectors start at 0, so a category that training lacked counts for nothing.
    """

    size: int

    parameters = ("weight",)
    definition = """
class Embedding(nn.Module):
    def __init__(self, columns, size):  # the columns are the binary digits of a category's code
        super().__init__()
        self.columns, self.weight = columns, nn.Parameter(torch.zeros(2 ** len(columns), size))

    def forward(self, x):
        return self.weight[sum((x[:, column] > 0) * 2**n for n, column in enumerate(self.columns))]
"""

    def width(self, inputs: int) -> int:
        return self.size

    def cost(self, inputs: int) -> Cost:
        return Cost(2 ** len(self.columns) * self.size, 2 * len(self.columns) + self.size)

    def initial(self, inputs: int, start: Start) -> Weights:
        return {"weight": torch.zeros(len(start.seeds), self.size, 2 ** len(self.columns))}

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        places = 2 ** torch.arange(len(self.columns), device=x.device).unsqueeze(1)
        codes = ((self.selected(x) > 0) * places).sum(1, keepdim=True)
        return weights["weight"].gather(2, codes.expand(-1, self.size, -1))

    def source(self, inputs: str) -> str:
        return f"Embedding({self.columns_source}, size={self.size})"
