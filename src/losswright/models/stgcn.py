"""STGCN: Yu, Yin and Zhu, "Spatio-Temporal Graph Convolutional Networks", IJCAI 2018."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from losswright.models._layers import (
    TimeConv,
    as_adjacency,
    check_history,
    check_sizes,
    diffuse,
    interleave,
    inverse_or_zero,
)


class STGCN(nn.Module):
    """Forecast every sensor's next step with gated temporal and Chebyshev graph convolutions.

    Maps standardised readings ``(batch, 12, sensors, in_channels)`` to ``(batch, sensors, 1)``.
    ``forecast`` reaches later steps. The last linear layer is ``head``.

    Args:
        adjacency: Edge weights ``(sensors, sensors)``. The Laplacian needs an undirected graph, so the
            two directions of a link are averaged.
        in_channels: Values for each sensor and step.
        width: Channels of the graph layers. The blocks end in 2 and 4 times as many. The paper has 32.

    >>> model = STGCN(torch.ones(5, 5))
    >>> model.forecast(torch.randn(2, 12, 5, 1), horizons=3).shape
    torch.Size([2, 5, 3])
    """

    chebyshev: Tensor

    def __init__(self, adjacency: Any, in_channels: int = 1, *, width: int = 32) -> None:
        super().__init__()
        check_sizes(in_channels=in_channels, width=width)
        weights = as_adjacency(adjacency)
        self.sensors, self.in_channels = len(weights), in_channels
        self.register_buffer("chebyshev", _chebyshev_terms(weights).to(torch.get_default_dtype()))
        features = 4 * width
        self.blocks = nn.ModuleList(
            [
                _Block(self.sensors, in_channels, width, 2 * width),
                _Block(self.sensors, 2 * width, width, features),
            ]
        )
        self.collapse = _Temporal(features, features, span=4, gated=True)
        self.norm = nn.LayerNorm([self.sensors, features])
        self.basis = nn.Linear(features, features)
        self.head = nn.Linear(features, 1, bias=False)
        self.sensor_bias = nn.Parameter(torch.zeros(self.sensors, 1))

    def forward(self, history: Tensor) -> Tensor:
        check_history(history, self.sensors, self.in_channels)
        x = history
        for block in self.blocks:
            x = block(x, self.chebyshev)
        x = self.norm(self.collapse(x).squeeze(1))
        return self.head(self.basis(x).sigmoid()) + self.sensor_bias

    def forecast(self, history: Tensor, horizons: int = 12) -> Tensor:
        """The next steps ``(batch, sensors, horizons)``, each fed back as the newest reading."""
        check_sizes(horizons=horizons)
        if self.in_channels != 1:
            raise ValueError(
                f"forecast needs in_channels=1, got {self.in_channels}: the other channels' future is "
                "unknown. Call the model step by step and supply them."
            )
        steps = []
        for _ in range(horizons):
            steps.append(self(history))
            history = torch.cat([history[:, 1:], steps[-1].unsqueeze(1)], dim=1)
        return torch.cat(steps, dim=-1)


def _chebyshev_terms(weights: Tensor) -> Tensor:
    """T0, T1 and T2 of the normalised Laplacian, scaled to a spectrum within [-1, 1]."""
    weights = (weights + weights.T) / 2
    degrees = weights.sum(1)
    scale = inverse_or_zero(degrees.sqrt())
    laplacian = scale[:, None] * (degrees.diag() - weights) * scale
    largest = torch.linalg.eigvalsh(laplacian)[-1]
    identity = torch.eye(len(weights), dtype=weights.dtype, device=weights.device)
    scaled = 2 * laplacian * inverse_or_zero(largest) - identity
    return interleave([identity, scaled, 2 * scaled @ scaled - identity])


class _Temporal(nn.Module):
    """An unpadded convolution over time with a shortcut, ending in a gate or a ReLU."""

    def __init__(self, inputs: int, outputs: int, *, span: int = 3, gated: bool) -> None:
        super().__init__()
        self.span = span
        self.value = TimeConv(inputs, outputs, span)
        self.gate = TimeConv(inputs, outputs, span) if gated else None
        self.shrink = TimeConv(inputs, outputs, bias=False) if inputs > outputs else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        value = self.value(x)
        shortcut = self.shrink(x[:, self.span - 1 :])
        value = value + F.pad(shortcut, (0, value.shape[-1] - shortcut.shape[-1]))
        return value.relu() if self.gate is None else value * self.gate(x).sigmoid()


class _Block(nn.Module):
    """A graph convolution between two temporal ones. It takes four steps off the sequence."""

    def __init__(self, sensors: int, inputs: int, middle: int, outputs: int) -> None:
        super().__init__()
        self.before = _Temporal(inputs, middle, gated=True)
        self.graph = TimeConv(3 * middle, middle)
        self.after = _Temporal(middle, outputs, gated=False)
        self.norm = nn.LayerNorm([sensors, outputs])

    def forward(self, x: Tensor, chebyshev: Tensor) -> Tensor:
        x = self.before(x)
        x = (self.graph(diffuse(x, chebyshev)) + x).relu()
        return self.norm(self.after(x))
