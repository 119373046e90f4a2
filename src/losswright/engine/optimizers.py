"""SGD with momentum and AdamW, with a learning rate and a weight decay for each member.

torch's optimisers take one rate, and one call a tensor. These keep all of a stack's gradients in one
flat buffer, so that most of a step is a handful of passes over it.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from losswright.engine.networks import Weights

_BETAS, _EPSILON = (0.9, 0.999), 1e-8


class Optimizer:
    """Updates ``weights`` in place from ``gradients``, which the network fills in before each step."""

    buffers = 0

    def __init__(self, weights: Weights, rates: Sequence[float], decays: Sequence[float]) -> None:
        self.steps, self._decaying = 0, any(decays)
        like = next(iter(weights.values()))
        self._adopt(weights, like.new_tensor(rates), like.new_tensor(decays))

    def step(self) -> None:
        raise NotImplementedError

    def keep(self, members: Tensor) -> None:
        """Drop every other member."""
        before = [self._by_name(moment) for moment in self._moments]
        weights = {name: weight[members] for name, weight in self.weights.items()}
        self._adopt(weights, self._rates[members], self._decays[members])
        for old, moment in zip(before, self._moments, strict=True):
            torch.cat([part[members].flatten() for part in old.values()], out=moment)

    def _adopt(self, weights: Weights, rates: Tensor, decays: Tensor) -> None:
        self.weights, self._rates, self._decays = weights, rates, decays
        size = sum(weight.numel() for weight in weights.values())
        self._gradient, *self._moments = (rates.new_zeros(size) for _ in range(1 + self.buffers))
        self.gradients = self._by_name(self._gradient)
        self._tensors = []
        for name, weight in weights.items():
            per_member = (-1,) + (1,) * (weight.ndim - 1)
            self._tensors.append(
                (weight, self.gradients[name], rates.view(per_member), decays.view(per_member))
            )

    def _by_name(self, flat: Tensor) -> Weights:
        parts = flat.split([weight.numel() for weight in self.weights.values()])
        return {name: part.view(w.shape) for (name, w), part in zip(self.weights.items(), parts, strict=True)}


class SGD(Optimizer):
    """``torch.optim.SGD`` with momentum."""

    buffers = 1

    def __init__(
        self, weights: Weights, rates: Sequence[float], decays: Sequence[float], momentum: float
    ) -> None:
        super().__init__(weights, rates, decays)
        self.momentum = momentum

    def step(self) -> None:
        (velocity,) = self._moments
        if self._decaying:
            for weight, gradient, _, decay in self._tensors:
                gradient.addcmul_(weight, decay)
        velocity.copy_(self._gradient.add_(velocity, alpha=self.momentum))
        for weight, direction, rate, _ in self._tensors:
            weight.addcmul_(direction, rate, value=-1)


class AdamW(Optimizer):
    """``torch.optim.AdamW`` with its default betas and epsilon."""

    buffers = 2

    def step(self) -> None:
        self.steps += 1
        (mean, square), gradient = self._moments, self._gradient
        mean_bias, square_bias = 1 - _BETAS[0] ** self.steps, (1 - _BETAS[1] ** self.steps) ** 0.5
        mean.lerp_(gradient, 1 - _BETAS[0])
        square.lerp_(gradient.mul_(gradient), 1 - _BETAS[1])
        # The gradient's buffer is in the cache, so it takes the direction.
        torch.div(mean, torch.sqrt(square, out=gradient).add_(_EPSILON * square_bias), out=gradient)
        for weight, direction, rate, decay in self._tensors:
            if self._decaying:
                weight.mul_(1 - rate * decay)
            weight.addcmul_(direction, rate, value=-square_bias / mean_bias)
