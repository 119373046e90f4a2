"""Networks for several views, which lie side by side in the inputs and in the outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from losswright.networks.base import Backward, Cost, Ends, Network, TrainingInputs, Weights, under
from losswright.networks.sequential import Sequential


@dataclass(frozen=True)
class Towers(Network):
    """One network a view."""

    towers: tuple[Sequential, ...]

    @property
    def cost(self) -> Cost:
        return Cost.total([tower.cost for tower in self.towers])

    def initial(self, seeds: Sequence[int], inputs: TrainingInputs | None = None) -> tuple[Weights, Weights]:
        weights: tuple[Weights, Weights] = {}, {}
        for view, tower in enumerate(self.towers):
            own_inputs = partial(self._of_view, inputs, view) if inputs else None
            own = tower.initial([seed * len(self.towers) + view for seed in seeds], own_inputs)
            for whole, part in zip(weights, own, strict=True):
                whole |= {f"{view}.{name}": weight for name, weight in part.items()}
        return weights

    def forward(self, weights: Weights, inputs: Tensor, training: bool) -> tuple[Ends, Backward]:
        views = enumerate(zip(self.towers, self._views(inputs), strict=True))
        passes = [tower.forward(under(f"{view}.", weights), x, training) for view, (tower, x) in views]

        def backward(ends: Ends, gradients: Weights) -> None:
            for view, part in enumerate(ends.outputs.chunk(len(passes), dim=2)):
                passes[view][1](Ends(part, None, None), under(f"{view}.", gradients))

        return Ends(torch.cat([ends.outputs.mT for ends, _ in passes], dim=1).mT, None, None), backward

    def source(self, outputs: str) -> str:
        sources = [tower.source(outputs) for tower in self.towers]
        if len(set(sources)) == 1:
            return f"nn.ModuleList({sources[0]} for x in views)"
        return f"nn.ModuleList(make(x) for make, x in zip([{', '.join(f'lambda x: {own}' for own in sources)}], views))"

    @property
    def definitions(self) -> list[str]:
        return [text for tower in self.towers for text in tower.definitions]

    def _of_view(self, inputs: TrainingInputs, view: int, member: int) -> Tensor:
        return self._views(inputs(member))[view]

    def _views(self, inputs: Tensor) -> Sequence[Tensor]:
        return inputs.split([tower.inputs for tower in self.towers], dim=-1)


@dataclass(frozen=True)
class Identity(Network):
    """No network at all: linear CCA aligns the inputs themselves."""

    inputs: int

    @property
    def cost(self) -> Cost:
        return Cost(0, self.inputs)

    def forward(self, weights: Weights, inputs: Tensor, training: bool) -> tuple[Ends, Backward]:
        return Ends(inputs, None, None), lambda ends, gradients: None
