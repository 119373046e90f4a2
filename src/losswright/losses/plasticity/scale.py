"""The recent mean and standard deviation of a numeric target, which put surprise into common units."""

import torch
from torch import Tensor

from losswright.losses.plasticity.memory import Memory
from losswright.losses.plasticity.rows import Pool

# In standard deviations. A sentinel such as 1e9 would otherwise flatten every other target for a long time.
_FURTHEST = 100


class RunningScale(Memory):
    """Decayed moments of the target: one set for each column of ``(N, D)`` targets, else one in all."""

    moments: Tensor

    def __init__(self, history_length: int) -> None:
        super().__init__()
        self.decay = 1 - 1 / history_length
        self.remember("moments", torch.zeros(3, 0), (3, 0))

    def update(self, target: Tensor, weights: Tensor, pool: Pool | None) -> tuple[Tensor, Tensor]:
        """Take in a batch with a weight for each target, and return the mean and the deviation, never 0."""
        if self.moments.shape[1] != 1:
            self._fit_width(target, pool)
        values = target.double().reshape(-1, self.moments.shape[1])
        weights = weights.reshape(values.shape) * values.isfinite()
        mean, deviation = self._mean_and_deviation()
        reach = torch.where((self.moments[0] > 8) & (deviation > 0), _FURTHEST * deviation, torch.inf)
        values = values.nan_to_num(0, 0, 0).clamp(mean - reach, mean + reach)
        sums = torch.stack([weights, weights * values, weights * values * values]).sum(1)
        self.moments.mul_(self.decay).add_(pool(sums)[0] if pool else sums)

        mean, deviation = self._mean_and_deviation()
        return mean, deviation.where(deviation > 0, 1)

    def _fit_width(self, target: Tensor, pool: Pool | None) -> None:
        """Targets whose width differs between calls or ranks are sequences, whose positions share a scale."""
        width = target.shape[1] if target.ndim == 2 else 1
        if pool and target.ndim == 2:
            ranks, total, squares = pool(torch.tensor([1, width, width**2], device=target.device))[0].tolist()
            width = width if ranks * squares == total**2 else 1
        if self.moments.shape[1] == 0:
            self.replace("moments", self.moments.new_zeros(3, width))
        elif self.moments.shape[1] != width:
            self.replace("moments", self.moments.sum(1, keepdim=True))

    def _mean_and_deviation(self) -> tuple[Tensor, Tensor]:
        _, mean, square = (self.moments / self.moments[0]).nan_to_num(0)
        variance = square - mean * mean
        return mean, (variance * (variance > 1e-14 * square)).sqrt()
