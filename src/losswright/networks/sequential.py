"""Layers one after another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

from torch import Tensor

from losswright.networks.base import Backward, Cost, Ends, Network, TrainingInputs, Weights, under
from losswright.networks.layers import Dense, Dropout, Layer, Start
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
        x, backwards = inputs.mT, []
        for number, (layer, _) in enumerate(self.layers):
            features, own = x, under(f"{number}.", weights)
            if training and number >= self._first_trained:
                x, backward = layer.traced(own, x, needs_gradient=number > self._first_trained)
                backwards.append((f"{number}.", backward))
            else:
                x = layer.forward(own, x, training)

        def whole_backward(ends: Ends, gradients: Weights) -> None:
            *hidden, (last, last_backward) = backwards
            delta = last_backward(ends.outputs.mT.contiguous(), under(last, gradients))
            if ends.weight is not None:
                gradients[f"{last}weight"] += ends.weight.mT
            if ends.features is not None and hidden:
                delta += ends.features.mT
            for prefix, backward in reversed(hidden):
                delta = backward(delta, under(prefix, gradients))

        return Ends(x.mT, features.mT, own["weight"].mT), whole_backward

    def source(self, outputs: str) -> str:
        widths = ["x.shape[1]", *(str(width) for _, width in self.layers[1:])]
        hidden = [layer.source(width) for layer, width in zip(self.hidden, widths, strict=False)]
        return f"nn.Sequential({', '.join([*hidden, f'nn.Linear({widths[-1]}, {outputs})'])})"

    @property
    def definitions(self) -> list[str]:
        return [text for layer in self.hidden for text in layer.definitions]

    @cached_property
    def _trained(self) -> list[str]:
        return [
            f"{number}.{name}" for number, (layer, _) in enumerate(self.layers) for name in layer.parameters
        ]

    @cached_property
    def _first_trained(self) -> int:
        return next(number for number, (layer, _) in enumerate(self.layers) if layer.parameters)


def dense_layers(options: TrainingOptions) -> list[Layer]:
    """The hidden layers that the options ask for, each with its dropout."""
    dropout = [Dropout(options.dropout)] if options.dropout else []
    return [layer for units in options.hidden or () for layer in (Dense(units, options.activation), *dropout)]
