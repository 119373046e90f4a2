"""Networks whose weights carry a leading member axis, so that one product serves a whole stack."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

Weights = dict[str, Tensor]

_INFERENCE_FLOATS = 2**20


class Ends(NamedTuple):
    """What a loss may read of a network, or its gradients with respect to them (None where unused)."""

    outputs: Tensor  # (members, rows, width)
    features: Tensor | None  # (members, rows, features): what enters the last layer
    weight: Tensor | None  # (members, width, features): that layer's weight


Backward = Callable[[Ends, Weights], None]


class Cost(NamedTuple):
    """The size of one member."""

    weights: float
    activations: float  # numbers that a step keeps for each row


class Network(Protocol):
    """An architecture. It holds no weights, so one object serves any number of stacks."""

    @property
    def cost(self) -> Cost: ...

    def initial(self, seeds: Sequence[int]) -> tuple[Weights, Weights]:
        """Each member's weights from its seed alone: those to train, and the others."""

    def forward(self, weights: Weights, inputs: Tensor, training: bool) -> tuple[Ends, Backward]:
        """Run ``(members, rows, ...)``. The function takes the ends' gradients and fills in the weights'."""


@dataclass(frozen=True)
class MLP:
    """Dense layers of the given sizes, from the inputs to the outputs.

    Activations lie in memory as (members, units, rows): with few classes, that is the only layout
    in which work along the class axis vectorises.
    """

    sizes: tuple[int, ...]
    activation: str = "relu"
    prefix: str = ""

    @property
    def cost(self) -> Cost:
        weights = sum((inputs + 1) * units for inputs, units in pairwise(self.sizes))
        return Cost(weights, self.sizes[0] + 2 * sum(self.sizes[1:-1]) + 6 * self.sizes[-1])

    def initial(self, seeds: Sequence[int]) -> tuple[Weights, Weights]:
        # The last layer is drawn last, so losses with other output widths share the hidden layers.
        count = int(self.cost.weights)
        draws = {seed: np.random.default_rng(seed).random(count, np.float32) for seed in set(seeds)}
        uniform = 2 * torch.from_numpy(np.stack([draws[seed] for seed in seeds])) - 1
        weights = {}
        for layer, (inputs, units) in enumerate(pairwise(self.sizes)):
            weight, bias, uniform = uniform.tensor_split([inputs * units, (inputs + 1) * units], dim=1)
            weights[f"{self.prefix}{layer}.weight"] = weight.reshape(-1, inputs, units) / inputs**0.5
            weights[f"{self.prefix}{layer}.bias"] = bias.reshape(-1, units, 1) / inputs**0.5
        return weights, {}

    def forward(self, weights: Weights, inputs: Tensor, training: bool) -> tuple[Ends, Backward]:
        layers = [(f"{self.prefix}{n}.weight", f"{self.prefix}{n}.bias") for n in range(len(self.sizes) - 1)]
        relu = self.activation == "relu"
        entering = [inputs.mT]
        for weight, bias in layers[:-1]:
            summed = torch.baddbmm(weights[bias], weights[weight].mT, entering[-1])
            entering.append(summed.relu_() if relu else summed.sigmoid_())
        last_weight, last_bias = (weights[name] for name in layers[-1])
        outputs = torch.baddbmm(last_bias, last_weight.mT, entering[-1])

        # By hand, because autograd's bookkeeping costs more than the products of a small network.
        def backward(ends: Ends, gradients: Weights) -> None:
            delta = ends.outputs.mT.contiguous()
            for layer in reversed(range(len(layers))):
                (weight, bias), below = layers[layer], entering[layer]
                torch.bmm(below, delta.mT, out=gradients[weight])
                torch.sum(delta, 2, keepdim=True, out=gradients[bias])
                if layer == 0:
                    break
                delta = torch.bmm(weights[weight], delta)
                if ends.features is not None and below is entering[-1]:
                    delta += ends.features.mT
                if relu:
                    torch.ops.aten.threshold_backward.grad_input(delta, below, 0, grad_input=delta)
                else:
                    torch.ops.aten.sigmoid_backward.grad_input(delta, below, grad_input=delta)
            if ends.weight is not None:
                gradients[layers[-1][0]] += ends.weight.mT

        return Ends(outputs.mT, entering[-1].mT, last_weight.mT), backward


@dataclass(frozen=True)
class Towers:
    """One MLP a view. The views lie side by side in the inputs, and so do their embeddings in the outputs."""

    towers: tuple[MLP, ...]

    @property
    def cost(self) -> Cost:
        return Cost(*(sum(sizes) for sizes in zip(*(tower.cost for tower in self.towers), strict=True)))

    def initial(self, seeds: Sequence[int]) -> tuple[Weights, Weights]:
        weights: Weights = {}
        for view, tower in enumerate(self.towers):
            weights |= tower.initial([seed * len(self.towers) + view for seed in seeds])[0]
        return weights, {}

    def forward(self, weights: Weights, inputs: Tensor, training: bool) -> tuple[Ends, Backward]:
        views = inputs.split([tower.sizes[0] for tower in self.towers], dim=2)
        passes = [tower.forward(weights, x, training) for tower, x in zip(self.towers, views, strict=True)]

        def backward(ends: Ends, gradients: Weights) -> None:
            parts = ends.outputs.split([tower.sizes[-1] for tower in self.towers], dim=2)
            for (_, tower_backward), part in zip(passes, parts, strict=True):
                tower_backward(Ends(part, None, None), gradients)

        return Ends(torch.cat([ends.outputs.mT for ends, _ in passes], dim=1).mT, None, None), backward


def infer(network: Network, weights: Weights, inputs: Tensor, rows: Tensor) -> Tensor:
    """Each member's outputs on its own ``rows`` of ``inputs``, in pieces that fit the cache."""
    piece = max(64, int(_INFERENCE_FLOATS / len(rows) / network.cost.activations))
    outputs = [
        network.forward(weights, take(inputs, part), training=False)[0].outputs.mT
        for part in rows.split(piece, dim=1)
    ]
    return (outputs[0] if len(outputs) == 1 else torch.cat(outputs, dim=2)).mT


def take(values: Tensor, rows: Tensor) -> Tensor:
    """``values[rows]``, several times faster."""
    return values.index_select(0, rows.reshape(-1)).view(*rows.shape, *values.shape[1:])


def padded(rows: Sequence[np.ndarray], device: torch.device | None = None) -> tuple[Tensor, Tensor]:
    """Lists of rows as one matrix, the shorter ones repeating their last row, and 1 where a row is real."""
    lengths = np.array([len(part) for part in rows])[:, None]
    positions = np.arange(lengths.max())
    starts = np.cumsum(lengths)[:, None] - lengths
    matrix = np.concatenate(rows)[starts + np.minimum(positions, lengths - 1)]
    real = torch.as_tensor(positions < lengths, dtype=torch.float32, device=device)
    return torch.as_tensor(matrix, device=device), real
