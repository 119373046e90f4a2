"""Several layers on the same inputs."""

from dataclasses import dataclass

import torch
from torch import Tensor

from losswright.networks.base import Cost, Weights, under
from losswright.networks.layers.base import Layer, LayerBackward, Start


@dataclass(frozen=True)
class Beside(Layer):
    """The outputs of all its parts. It is a network's first layer: no gradient passes through it."""

    parts: tuple[Layer, ...]

    definition = """
class Beside(nn.ModuleList):
    def forward(self, x):
        return torch.cat([part(x) for part in self], dim=1)
"""

    @property
    def parameters(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(f"{n}.{name}" for n, part in enumerate(self.parts) for name in part.parameters)

    @property
    def definitions(self) -> list[str]:
        return [*(text for part in self.parts for text in part.definitions), self.definition]

    def width(self, inputs: int) -> int:
        return sum(part.width(inputs) for part in self.parts)

    def cost(self, inputs: int) -> Cost:
        return Cost.total([super().cost(inputs), *(part.cost(inputs) for part in self.parts)])

    def initial(self, inputs: int, start: Start) -> Weights:
        parts = enumerate(part.initial(inputs, start) for part in self.parts)
        return {f"{n}.{name}": weight for n, own in parts for name, weight in own.items()}

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        outputs = [part.forward(under(f"{n}.", weights), x, training) for n, part in enumerate(self.parts)]
        return torch.cat(outputs, dim=1)

    def traced(
        self, weights: Weights, x: Tensor, needs_gradient: bool = False
    ) -> tuple[Tensor, LayerBackward]:
        assert not needs_gradient
        passes = [part.traced(under(f"{n}.", weights), x, False) for n, part in enumerate(self.parts)]

        def backward(delta: Tensor, gradients: Weights) -> Tensor:
            for n, own in enumerate(delta.split([outputs.shape[1] for outputs, _ in passes], dim=1)):
                passes[n][1](own, under(f"{n}.", gradients))
            return delta

        return torch.cat([outputs for outputs, _ in passes], dim=1), backward

    def source(self, inputs: str) -> str:
        return "Beside([\n" + "".join(f"    {part.source(inputs)},\n" for part in self.parts) + "])"
