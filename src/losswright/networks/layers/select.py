"""Some of the inputs."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import torch
from torch import Tensor

from losswright.networks.base import Weights
from losswright.networks.layers.base import Layer


@dataclass(frozen=True)
class Select(Layer):
    """The inputs at these positions. Its subclasses make more of them."""

    columns: tuple[int, ...]

    definition = """
class Select(nn.Module):
    def __init__(self, columns):
        super().__init__()
        self.columns = columns

    def forward(self, x):
        return x[:, self.columns]
"""

    def width(self, inputs: int) -> int:
        return len(self.columns)

    def forward(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        return self.selected(x)

    def selected(self, x: Tensor) -> Tensor:
        """A copy, in which each column's rows lie side by side."""
        return torch.cat([x[:, run.start : run.stop] for run in self._runs], dim=1).contiguous()

    def source(self, inputs: str) -> str:
        return f"Select({self.columns_source})"

    @property
    def columns_source(self) -> str:
        runs = (
            f"*range({run.start}, {run.stop})" if len(run) > 2 else str([*run])[1:-1] for run in self._runs
        )
        return f"[{', '.join(runs)}]"

    @cached_property
    def _runs(self) -> list[range]:
        runs = ([*run] for _, run in groupby(enumerate(self.columns), lambda pair: pair[1] - pair[0]))
        return [range(run[0][1], run[-1][1] + 1) for run in runs]
