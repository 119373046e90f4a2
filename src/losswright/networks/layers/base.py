"""What a layer is."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from losswright.described import Described
from losswright.networks.base import Cost, TrainingInputs, Weights

# From the gradient of a layer's outputs, which it may overwrite, it fills in those of the layer's parameters
# and returns that of its inputs.
LayerBackward = Callable[[Tensor, Weights], Tensor]


class Start:
    """What the layers of a stack start from: each member's own random numbers and training inputs."""

    def __init__(self, seeds: Sequence[int], inputs: TrainingInputs | None) -> None:
        self.seeds, self.inputs = seeds, inputs
        self._generators = {seed: np.random.default_rng(seed) for seed in seeds}

    def on(self, select: Callable[[Tensor], Tensor]) -> "Start":
        """The same random numbers, for layers that read a part of the inputs."""
        part, inputs = copy(self), self.inputs
        part.inputs = None if inputs is None else lambda member: select(inputs(member))
        return part

    def uniform(self, *shape: int) -> Tensor:
        """``(members, *shape)`` between -1 and 1."""
        draws = {seed: generator.random(shape, np.float32) for seed, generator in self._generators.items()}
        return 2 * torch.from_numpy(np.stack([draws[seed] for seed in self.seeds])) - 1


@dataclass(frozen=True)
class Layer(Described):
    """Maps ``(members, units, rows)`` to the same with other units.

    With few classes, that is the only layout in which work along the class axis vectorises.
    """

    parameters: ClassVar[tuple[str, ...]] = ()  # the weights that train; the others are buffers
    definition: ClassVar[str] = ""  # of the plain PyTorch class that ``source`` names, if torch has none

    @property
    def definitions(self) -> list[str]:
        return [self.definition] if self.definition else []

    def width(self, inputs: int) -> int:
        return inputs

    def cost(self, inputs: int) -> Cost:
        return Cost(0, 2 * self.width(inputs))

    def initial(self, inputs: int, start: Start) -> Weights:
        return {}

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        raise NotImplementedError

    def traced(
        self, weights: Weights, x: Tensor, needs_gradient: bool = True
    ) -> tuple[Tensor, LayerBackward]:
        """A training pass and its backward pass, whose result is unused unless ``x`` needs a gradient.

        Autograd works it out here. Written out in a subclass, it takes down to half as long.
        """
        leaves = {name: weights[name].detach().requires_grad_() for name in self.parameters}
        with torch.enable_grad():
            x = x.detach().requires_grad_(needs_gradient)
            outputs = self.forward(weights | leaves, x, training=True)

        def backward(delta: Tensor, gradients: Weights) -> Tensor:
            wanted = [*leaves.values(), *[x] * needs_gradient]
            found = torch.autograd.grad(outputs, wanted, delta, materialize_grads=True)
            for name, gradient in zip(leaves, found, strict=False):
                gradients[name].copy_(gradient)
            return found[-1].contiguous()

        return outputs.detach(), backward

    def source(self, inputs: str) -> str:
        """The layer as plain PyTorch modules, given an expression for the number of its inputs."""
        raise NotImplementedError
