"""The multilayer perceptron."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from losswright.networks.base import Backward, Ends, Weights
from losswright.networks.layers import Dense
from losswright.networks.sequential import Sequential
from losswright.options import TrainingOptions
from losswright.tables.inputs import Inputs


@dataclass(frozen=True)
class MLP(Sequential):
    """Dense layers alone. Its backward pass is written out: autograd's takes up to twice as long."""

    hidden: tuple[Dense, ...]

    @classmethod
    def layers_for(cls, options: TrainingOptions, inputs: Inputs) -> Sequence[Dense]:
        return [Dense(units, options.activation) for units in options.hidden]

    def forward(self, weights: Weights, inputs: Tensor, training: bool) -> tuple[Ends, Backward]:
        names = [(f"{number}.weight", f"{number}.bias") for number in range(len(self.layers))]
        entering = [inputs.mT]
        for layer, (weight, bias) in zip(self.hidden, names, strict=False):
            entering.append(layer.apply(weights[weight], weights[bias], entering[-1]))
        last_weight, last_bias = (weights[name] for name in names[-1])
        outputs = torch.baddbmm(last_bias, last_weight.mT, entering[-1])

        def backward(ends: Ends, gradients: Weights) -> None:
            delta = ends.outputs.mT.contiguous()
            for number in reversed(range(len(names))):
                (weight, bias), below = names[number], entering[number]
                torch.bmm(below, delta.mT, out=gradients[weight])
                torch.sum(delta, 2, keepdim=True, out=gradients[bias])
                if number == 0:
                    break
                delta = torch.bmm(weights[weight], delta)
                if ends.features is not None and below is entering[-1]:
                    delta += ends.features.mT
                if self.hidden[number - 1].activation == "relu":
                    torch.ops.aten.threshold_backward.grad_input(delta, below, 0, grad_input=delta)
                else:
                    torch.ops.aten.sigmoid_backward.grad_input(delta, below, grad_input=delta)
            if ends.weight is not None:
                gradients[names[-1][0]] += ends.weight.mT

        return Ends(outputs.mT, entering[-1].mT, last_weight.mT), backward
