"""The multilayer perceptron."""

from collections.abc import Sequence
from dataclasses import dataclass

from losswright.networks.layers import Layer, Select
from losswright.networks.sequential import Sequential, dense_layers
from losswright.options import TrainingOptions
from losswright.tables.inputs import Inputs


@dataclass(frozen=True)
class MLP(Sequential):
    """Dense layers alone."""

    @classmethod
    def layers_for(cls, options: TrainingOptions, inputs: Inputs) -> Sequence[Layer]:
        return [*[Select(inputs.outside_codes)] * bool(inputs.codes), *dense_layers(options)]
