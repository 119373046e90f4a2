"""Layers one after another, on autograd."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

from torch import Tensor

from losswright.networks.base import (
    Backward,
    Cost,
    Ends,
    Network,
    TrainingInputs,
    Weights,
    by_autograd,
    under,
)
from losswright.networks.layers import Dense, Layer, Start
from losswright.options import TrainingOptions
from losswright.tables.inputs import Inputs


@dataclass(frozen=True)
class Sequential(Network):
    """``hidden`` layers, then a linear one. An architecture is a subclass that says which, in ``layers_for``."""

    inputs: int
    hidden: tuple[Layer, ...]
    outputs: int

    @classmethod
    def layers_for(cls, options: TrainingOptions, inputs: Inputs) -> Sequence[Layer]:
        raise NotImplementedError

    @classmethod
    def of(cls, options: TrainingOptions, inputs: Inputs, outputs: int) -> Self:
        return cls(inputs.shape[0], tuple(cls.layers_for(options, inputs)), outputs)

    @cached_property
    def layers(self) -> list[tuple[Layer, int]]:
        """Every layer, with the number of its inputs."""
        widths = accumulate(self.hidden, lambda width, layer: layer.width(width), initial=self.inputs)
        return list(zip([*self.hidden, Dense(self.outputs)], widths, strict=True))

    @cached_property
    def cost(self) -> Cost:
        batch_and_loss = Cost(0, self.inputs + 4 * self.outputs)
        return Cost.total([batch_and_loss, *(layer.cost(inputs) for layer, inputs in self.layers)])

    def initial(self, seeds: Sequence[int], inputs: TrainingInputs | None = None) -> tuple[Weights, Weights]:
        # The last layer is drawn last, so losses with other output widths share the hidden layers.
        start, weights = Start(seeds, inputs), Weights()
        for number, (layer, width) in enumerate(self.layers):
            weights |= {f"{number}.{name}": weight for name, weight in layer.initial(width, start).items()}
        return {name: weights.pop(name) for name in self._trained}, weights

    def forward(self, weights: Weights, inputs: Tensor, training: bool) -> tuple[Ends, Backward]:
        def run(weights: Weights) -> tuple[Tensor, Tensor, Tensor]:
            x = inputs.mT
            for number, (layer, _) in enumerate(self.layers):
                features, own = x, under(f"{number}.", weights)
                x = layer.forward(own, x, training)
            return x.mT, features.mT, own["weight"].mT

        return by_autograd(run, weights, self._trained, training)

    def source(self, outputs: str) -> str:
        widths = ["x.shape[1]", *(str(width) for _, width in self.layers[1:])]
        hidden = [layer.source(width) for layer, width in zip(self.hidden, widths, strict=False)]
        return f"nn.Sequential({', '.join([*hidden, f'nn.Linear({widths[-1]}, {outputs})'])})"

    @cached_property
    def _trained(self) -> list[str]:
        return [
            f"{number}.{name}" for number, (layer, _) in enumerate(self.layers) for name in layer.parameters
        ]
