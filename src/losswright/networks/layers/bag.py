"""A linear layer on sparse inputs."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from losswright.networks.base import Cost, Weights
from losswright.networks.inference import take
from losswright.networks.layers.base import Layer, LayerBackward, Start


@dataclass(frozen=True)
class Bag(Layer):
    """The inputs are positions in a table of vectors, then as many weights. It gives the weighted sum.

    The vectors start at 0, so an n-gram that training never moves adds no noise. Adam moves a rare entry's
    vector about as fast as a common one's, which overfits, so each entry has a fixed gain that grows with its use.
    """

    entries: int
    units: int

    parameters = ("vectors",)

    def width(self, inputs: int) -> int:
        return self.units

    def cost(self, inputs: int) -> Cost:
        return Cost(self.entries * self.units, inputs + 2 * self.units)

    def initial(self, inputs: int, start: Start) -> Weights:
        gains = torch.ones(len(start.seeds), self.entries)
        for member, own in enumerate(map(start.inputs, range(len(gains))) if start.inputs else ()):
            places, amounts = (part.cpu().flatten() for part in own.chunk(2, dim=1))
            use = places.long().bincount(amounts.square(), minlength=self.entries)
            gains[member] = (use * use.count_nonzero() / use.sum().clamp(min=1e-12)) ** 0.25
        return {"vectors": torch.zeros(len(gains), self.entries, self.units), "gains": gains}

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        return self.traced(weights, x)[0]

    def traced(
        self, weights: Weights, x: Tensor, needs_gradient: bool = False
    ) -> tuple[Tensor, LayerBackward]:
        # All members' tables lie end to end, so one call serves the stack.
        members, table = len(x), weights["vectors"].flatten(0, 1)
        places, amounts = x.mT.chunk(2, dim=2)
        starts = self.entries * torch.arange(members, device=x.device).view(-1, 1, 1)
        places, amounts = (places.long() + starts).flatten(0, 1), amounts.flatten(0, 1)
        amounts = take(weights["gains"].flatten(), places) * amounts
        sums = F.embedding_bag(places, table, mode="sum", per_sample_weights=amounts)

        def backward(delta: Tensor, gradients: Weights) -> Tensor:
            # SciPy's sparse product takes a third of the time of torch's quickest scatter.
            from scipy.sparse import csc_array

            rows, slots = places.shape
            held = amounts.cpu().numpy().ravel(), places.cpu().numpy().ravel(), slots * np.arange(rows + 1)
            found = csc_array(held, shape=(len(table), rows)) @ delta.mT.flatten(0, 1).cpu().numpy()
            gradients["vectors"].copy_(torch.from_numpy(found).view(members, self.entries, self.units))
            return x

        return sums.view(members, -1, self.units).mT, backward

    def source(self, inputs: str) -> str:
        return f"nn.Linear({inputs}, {self.units}, bias=False)"
