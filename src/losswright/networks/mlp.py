"""The multilayer perceptron."""

from collections.abc import Sequence
from dataclasses import dataclass

from losswright.networks.layers import Branch, Branches, Layer, spans_of
from losswright.networks.sequential import Sequential, dense_layers
from losswright.options import TrainingOptions
from losswright.tables.inputs import Inputs


@dataclass(frozen=True)
class MLP(Sequential):
    """Dense layers alone."""

    @classmethod
    def layers_for(cls, options: TrainingOptions, inputs: Inputs) -> Sequence[Layer]:
        if "code" not in inputs.holds:
            return dense_layers(options)
        # A code's digits mean nothing one by one.
        return [Branches((Branch(spans_of((inputs.holds != "code").tolist()), ()),)), *dense_layers(options)]
