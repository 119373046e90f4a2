"""Running a stack on rows of a table."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from losswright.networks.base import Network, Weights

_FLOATS_AT_ONCE = 2**20


def infer(network: Network, weights: Weights, inputs: Tensor, rows: Tensor) -> Tensor:
    """Each member's outputs on its own ``rows`` of ``inputs``, in pieces that fit the cache."""
    piece = max(64, int(_FLOATS_AT_ONCE / len(rows) / network.cost.activations))
    outputs = [
        network.forward(weights, take(inputs, part), training=False)[0].outputs.mT
        for part in rows.split(piece, dim=1)
    ]
    return (outputs[0] if len(outputs) == 1 else torch.cat(outputs, dim=2)).mT


def take(values: Tensor, rows: Tensor) -> Tensor:
    """``values[rows]``, several times faster."""
    return values.index_select(0, rows.reshape(-1)).view(*rows.shape, *values.shape[1:])


def padded(rows: Sequence[np.ndarray], device: torch.device | None = None) -> tuple[Tensor, Tensor]:
    """Lists of rows as one matrix, the shorter ones repeating their last row; and a mask, 0 on that padding."""
    lengths = np.array([len(part) for part in rows])[:, None]
    positions = np.arange(lengths.max())
    starts = np.cumsum(lengths)[:, None] - lengths
    matrix = np.concatenate(rows)[starts + np.minimum(positions, lengths - 1)]
    mask = torch.as_tensor(positions < lengths, dtype=torch.float32, device=device)
    return torch.as_tensor(matrix, device=device), mask
