"""Chains of layers side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby

import torch
from torch import Tensor

from losswright.described import Described
from losswright.networks.base import Cost, Weights, under
from losswright.networks.layers.base import Layer, LayerBackward, Start

Spans = tuple[tuple[int, int], ...]  # runs of inputs, each from its start to before its stop


@dataclass(frozen=True)
class Branch(Described):
    """Layers that read some of the inputs."""

    spans: Spans
    layers: tuple[Layer, ...]

    @cached_property
    def widths(self) -> list[int]:
        """What enters each layer, and what leaves the last."""
        inputs = sum(stop - start for start, stop in self.spans)
        return list(accumulate(self.layers, lambda width, layer: layer.width(width), initial=inputs))

    def part_of(self, x: Tensor) -> Tensor:
        """The branch's inputs, from a tensor whose second axis has all of them."""
        parts = [x[:, start:stop] for start, stop in self.spans]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def source(self) -> str:
        columns = ", ".join(f"*range({start}, {stop})" for start, stop in self.spans)
        layers = ", ".join(
            layer.source(str(width)) for layer, width in zip(self.layers, self.widths, strict=False)
        )
        return f"Branch(x, [{columns}], lambda x: [{layers}])"


@dataclass(frozen=True)
class Branches(Layer):
    """Every branch's outputs, end to end. It is a network's first layer, so its inputs get no gradient."""

    branches: tuple[Branch, ...]

    definition = """
class Branch(nn.Module):
    def __init__(self, x, columns, layers):
        super().__init__()
        self.columns, self.layers = columns, nn.Sequential(*layers(x[:, columns]))

    def forward(self, x):
        return self.layers(x[:, self.columns])

class Branches(nn.ModuleList):
    def forward(self, x):
        return torch.cat([branch(x) for branch in self], dim=1)
"""

    @property
    def definitions(self) -> list[str]:
        return [self.definition, *(text for _, layer, _, _ in self._layers() for text in layer.definitions)]

    @property
    def parameters(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(prefix + name for prefix, layer, _, _ in self._layers() for name in layer.parameters)

    def width(self, inputs: int) -> int:
        return sum(branch.widths[-1] for branch in self.branches)

    def cost(self, inputs: int) -> Cost:
        return Cost.total(
            [super().cost(inputs), *(layer.cost(width) for _, layer, width, _ in self._layers())]
        )

    def initial(self, inputs: int, start: Start) -> Weights:
        return {
            prefix + name: weight
            for prefix, layer, width, branch in self._layers()
            for name, weight in layer.initial(width, start.on(branch.part_of)).items()
        }

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        outputs = [branch.part_of(x) for branch in self.branches]
        for number, branch in enumerate(self.branches):
            for depth, layer in enumerate(branch.layers):
                outputs[number] = layer.forward(
                    under(f"{number}.{depth}.", weights), outputs[number], training
                )
        return torch.cat(outputs, dim=1)

    def traced(
        self, weights: Weights, x: Tensor, needs_gradient: bool = True
    ) -> tuple[Tensor, LayerBackward]:
        outputs = [branch.part_of(x) for branch in self.branches]
        backwards: list[list[tuple[str, LayerBackward]]] = [[] for _ in outputs]
        for number, (branch, own) in enumerate(zip(self.branches, backwards, strict=True)):
            for depth, layer in enumerate(branch.layers):
                prefix = f"{number}.{depth}."
                if own or layer.parameters:
                    outputs[number], step = layer.traced(under(prefix, weights), outputs[number], bool(own))
                    own.append((prefix, step))
                else:
                    outputs[number] = layer.forward(under(prefix, weights), outputs[number], training=True)

        def backward(delta: Tensor, gradients: Weights) -> Tensor:
            for part, own in zip(
                delta.split([out.shape[1] for out in outputs], dim=1), backwards, strict=True
            ):
                for prefix, step in reversed(own):
                    part = step(part.contiguous(), under(prefix, gradients))
            return x

        return torch.cat(outputs, dim=1), backward

    def source(self, inputs: str) -> str:
        return "Branches([\n" + "".join(f"    {branch.source()},\n" for branch in self.branches) + "])"

    def _layers(self) -> Iterator[tuple[str, Layer, int, Branch]]:
        """Each layer's prefix, the layer, the number of its inputs, and its branch."""
        for number, branch in enumerate(self.branches):
            for depth, layer in enumerate(branch.layers):
                yield f"{number}.{depth}.", layer, branch.widths[depth], branch


def spans_of(chosen: Sequence[bool]) -> Spans:
    """Where the chosen inputs lie.

    >>> spans_of([True, True, False, True])
    ((0, 2), (3, 4))
    """
    runs = [list(run) for is_chosen, run in groupby(range(len(chosen)), chosen.__getitem__) if is_chosen]
    return tuple((run[0], run[-1] + 1) for run in runs)
