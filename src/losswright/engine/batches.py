"""The order in which each member meets its training rows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from losswright.networks import padded


class Batches:
    """Each member's batches, from its own rows and seed alone.

    Every epoch reorders the one before by the member's own fixed permutation: that mixes as well as a new
    shuffle, for one gather over the whole stack. A member with too few rows for an epoch starts again on its
    first ones, so that every batch is full and all members keep in step.
    """

    def __init__(
        self, rows: Sequence[np.ndarray], seeds: Sequence[int], steps: int, size: int, device: torch.device
    ) -> None:
        shuffles = [
            np.random.default_rng(seed).permutation(len(own)) for own, seed in zip(rows, seeds, strict=True)
        ]
        self._order, self._shuffle = padded(rows, device)[0], padded(shuffles, device)[0]
        counts = torch.tensor([len(own) for own in rows], device=device).unsqueeze(1)
        self._positions = torch.arange(steps * size, device=device).view(steps, 1, size) % counts

    def next_epoch(self) -> Tensor:
        """The rows of one epoch, ``(steps, members, size)``."""
        self._order = self._order.gather(1, self._shuffle)
        return self._order.expand(len(self._positions), -1, -1).gather(2, self._positions)

    def keep(self, members: Tensor) -> None:
        """Drop every other member."""
        self._order, self._shuffle = self._order[members], self._shuffle[members]
        self._positions = self._positions[:, members]
