"""What the two networks share: their argument checks, and the products over time and over the graph.

Every activation has the input's layout, (batch, steps, sensors, channels).
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

STEPS = 12


def as_adjacency(adjacency: Any) -> Tensor:
    """A tensor, array or nested list of edge weights as a checked, dense float64 matrix on the CPU."""
    weights = torch.as_tensor(adjacency, dtype=torch.float64, device="cpu").detach().to_dense()
    if weights.ndim != 2 or weights.shape[0] != weights.shape[1] or len(weights) == 0:
        raise ValueError(
            f"adjacency must be a square matrix, one row a sensor, got shape {tuple(weights.shape)}."
        )
    faults = weights[~weights.isfinite() | (weights < 0)]
    if len(faults):
        raise ValueError(
            f"adjacency must hold finite weights of 0 or more, got {faults[0].item()}. "
            "Use 0 for no link, and turn distances into similarities first."
        )
    return weights


def check_sizes(**sizes: int) -> None:
    """Fail on a size below 1, for which torch would build empty layers."""
    for name, size in sizes.items():
        if size < 1:
            raise ValueError(f"{name} must be at least 1, got {size}.")


def check_history(history: Tensor, sensors: int, channels: int) -> None:
    """Fail on another shape than the network's, which unpadded convolutions could take without a word."""
    if history.shape[1:] != (STEPS, sensors, channels):
        raise ValueError(
            f"history must have shape (batch, {STEPS}, {sensors}, {channels}) for (batch, steps, sensors, "
            f"channels), got {tuple(history.shape)}."
        )


def inverse_or_zero(degrees: Tensor) -> Tensor:
    """One over each degree, and 0 for a sensor without links."""
    return torch.where(degrees > 0, 1 / degrees, 0)


def interleave(operators: Sequence[Tensor]) -> Tensor:
    """K graph operators as one (sensors * K, sensors) matrix for ``diffuse``."""
    return torch.stack(tuple(operators), dim=1).flatten(0, 1)


def diffuse(x: Tensor, operators: Tensor) -> Tensor:
    """Apply K interleaved operators over the sensors and join the results along the channels.

    Interleaved rows make one product land in the joined layout, so nothing is concatenated.
    """
    batch, steps, sensors, channels = x.shape
    spread = torch.bmm(operators.expand(batch * steps, -1, -1), x.flatten(0, 1))
    return spread.view(batch, steps, sensors, len(operators) // sensors * channels)


class TimeConv(nn.Conv2d):
    """An unpadded convolution over the steps, shared by all sensors.

    With a span of 1 it is a linear layer, and on a CPU the faster way to compute one on so few channels.
    """

    def __init__(self, inputs: int, outputs: int, span: int = 1, *, dilation: int = 1, bias: bool = True):
        super().__init__(inputs, outputs, (span, 1), dilation=(dilation, 1), bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
