"""Graph WaveNet: Wu et al., "Graph WaveNet for Deep Spatial-Temporal Graph Modeling", IJCAI 2019."""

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

_DILATIONS = (1, 2) * 4
_EMBEDDING = 10


class GraphWaveNet(nn.Module):
    """Forecast all horizons at once with dilated gated convolutions and a partly learned graph.

    Maps ``(batch, 12, sensors, in_channels)`` to ``(batch, sensors, horizons)``. The last linear layer
    is ``head``.

    Args:
        adjacency: Edge weights ``(sensors, sensors)``, directed or not.
        in_channels: Values for each sensor and step: in the paper, standardised speed and time of day.
        horizons: Steps to forecast.
        width: Channels of the layers. The skip has 8 and the head 16 times as many. The paper has 32.
        dropout: The share of each graph convolution's outputs that training drops.

    >>> GraphWaveNet(torch.ones(5, 5))(torch.randn(2, 12, 5, 2)).shape
    torch.Size([2, 5, 12])
    """

    walks: Tensor

    def __init__(
        self,
        adjacency: Any,
        in_channels: int = 2,
        *,
        horizons: int = 12,
        width: int = 32,
        dropout: float = 0.3,
    ) -> None:
        super().__init__()
        check_sizes(in_channels=in_channels, horizons=horizons, width=width)
        weights = as_adjacency(adjacency)
        self.sensors, self.in_channels = len(weights), in_channels
        self.register_buffer("walks", _fixed_walks(weights).to(torch.get_default_dtype()))
        self.source_embedding = nn.Parameter(torch.randn(self.sensors, _EMBEDDING))
        self.target_embedding = nn.Parameter(torch.randn(_EMBEDDING, self.sensors))
        self.start = TimeConv(in_channels, width)
        self.temporal = nn.ModuleList(_Gated(width, dilation) for dilation in _DILATIONS)
        # The last layer reaches the output through its skip alone, so it has no graph convolution.
        self.spatial = nn.ModuleList(_Spatial(width, dropout) for _ in _DILATIONS[:-1])
        # The sum of the layers' skip convolutions is one linear map of their joined outputs.
        self.skip = nn.Linear(len(_DILATIONS) * width, 8 * width)
        self.basis = nn.Linear(8 * width, 16 * width)
        self.head = nn.Linear(16 * width, horizons)

    def learned_adjacency(self) -> Tensor:
        """The graph that training has found, ``(sensors, sensors)``, with rows that sum to 1."""
        return (self.source_embedding @ self.target_embedding).relu().softmax(dim=1)

    def forward(self, history: Tensor) -> Tensor:
        check_history(history, self.sensors, self.in_channels)
        learned = self.learned_adjacency()
        learned_walks = interleave([learned, learned @ learned])
        x = self.start(F.pad(history, (0, 0, 0, 0, 1, 0)))
        gated = self.temporal[0](x)
        # Only the newest step of each skip reaches the output.
        newest = [gated[:, -1]]
        for spatial, temporal in zip(self.spatial, self.temporal[1:], strict=True):
            x = spatial(gated, x, self.walks, learned_walks)
            gated = temporal(x)
            newest.append(gated[:, -1])
        skip = self.skip(torch.cat(newest, dim=-1))
        return self.head(self.basis(skip.relu()).relu())


def _fixed_walks(weights: Tensor) -> Tensor:
    """No step, then one and two steps of a random walk along the links, and of one against them."""
    along, against = (w * inverse_or_zero(w.sum(1, keepdim=True)) for w in (weights, weights.T))
    stay = torch.eye(len(weights), dtype=weights.dtype, device=weights.device)
    return interleave([stay, along, along @ along, against, against @ against])


class _Gated(nn.Module):
    """tanh(conv) * sigmoid(conv) over pairs of steps, unpadded."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.value = TimeConv(width, width, 2, dilation=dilation)
        self.gate = TimeConv(width, width, 2, dilation=dilation)

    def forward(self, x: Tensor) -> Tensor:
        return self.value(x).tanh() * self.gate(x).sigmoid()


class _Spatial(nn.Module):
    """A diffusion convolution with dropout, the layer's shortcut, and batch norm."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        # Apart, so that backward computes no gradient for the fixed walks.
        self.fixed = TimeConv(5 * width, width)
        self.learned = TimeConv(2 * width, width, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.BatchNorm1d(width)

    def forward(self, gated: Tensor, shortcut: Tensor, walks: Tensor, learned_walks: Tensor) -> Tensor:
        mixed = self.fixed(diffuse(gated, walks)) + self.learned(diffuse(gated, learned_walks))
        x = self.dropout(mixed) + shortcut[:, -gated.shape[1] :]
        return self.norm(x.flatten(0, 2)).view_as(x)
