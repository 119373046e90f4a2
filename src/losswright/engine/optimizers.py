"""SGD with momentum and AdamW, with a learning rate and a weight decay for each member.

torch's optimisers take one rate, and one call a tensor. These keep all of a stack's gradients in one
flat buffer, so that most of a step is a handful of passes over it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from losswright.losses._torch_private import fused_adamw
from losswright.networks import Weights

_UNIT_ADAMW: dict[str, Any] = {"lr": 1.0, "weight_decay": 1.0, "beta1": 0.9, "eps": 1e-8}
_UNIT_ADAMW |= {"amsgrad": False, "maximize": False}


class Optimizer:
    """Updates ``weights`` in place from ``gradients``, which the network fills in before each step."""

    buffers = 1  # flat ones like the gradient's. The first holds a step's direction.

    def __init__(self, weights: Weights, rates: Sequence[float], decays: Sequence[float]) -> None:
        like, self._factors = next(iter(weights.values())), dict.fromkeys(weights, 1.0)
        self.steps, self._decaying = like.new_zeros(()), any(decays)
        self._adopt(weights, like.new_tensor(rates), like.new_tensor(decays))

    def step(self, share: float = 1.0) -> None:
        """Move at that share of each member's rate."""
        raise NotImplementedError

    def scale_rates(self, factor: Callable[[str], float]) -> None:
        """Before the first step, multiply each weight's rates by the factor for its name."""
        self._factors = {name: factor(name) for name in self.weights}
        self._adopt(self.weights, self._rates, self._decays)

    def keep(self, members: Tensor) -> None:
        """Drop every other member."""
        before = [self._by_name(buffer) for buffer in self._buffers]
        weights = {name: weight[members] for name, weight in self.weights.items()}
        self._adopt(weights, self._rates[members], self._decays[members])
        for old, buffer in zip(before, self._buffers, strict=True):
            torch.cat([part[members].flatten() for part in old.values()], out=buffer)

    def _adopt(self, weights: Weights, rates: Tensor, decays: Tensor) -> None:
        self.weights, self._rates, self._decays = weights, rates, decays
        size = sum(weight.numel() for weight in weights.values())
        self._gradient, *self._buffers = (rates.new_zeros(size) for _ in range(1 + self.buffers))
        self.gradients = self._by_name(self._gradient)
        directions, self._tensors = self._by_name(self._buffers[0]), []
        for name, weight in weights.items():
            pace = (part.view(-1, *[1] * (weight.ndim - 1)) for part in (rates * self._factors[name], decays))
            self._tensors.append((weight, self.gradients[name], directions[name], *pace))

    def _by_name(self, flat: Tensor) -> Weights:
        parts = flat.split([weight.numel() for weight in self.weights.values()])
        return {name: part.view(w.shape) for (name, w), part in zip(self.weights.items(), parts, strict=True)}


class SGD(Optimizer):
    """``torch.optim.SGD`` with momentum."""

    def __init__(
        self, weights: Weights, rates: Sequence[float], decays: Sequence[float], momentum: float
    ) -> None:
        super().__init__(weights, rates, decays)
        self.momentum = momentum

    def step(self, share: float = 1.0) -> None:
        if self._decaying:
            for weight, gradient, _, _, decay in self._tensors:
                gradient.addcmul_(weight, decay)
        torch.add(self._gradient, self._buffers[0], alpha=self.momentum, out=self._buffers[0])
        for weight, _, velocity, rate, _ in self._tensors:
            weight.addcmul_(velocity, rate, value=-share)


class AdamW(Optimizer):
    """``torch.optim.AdamW`` with its default first beta and epsilon."""

    buffers = 3

    def __init__(
        self, weights: Weights, rates: Sequence[float], decays: Sequence[float], beta2: float
    ) -> None:
        super().__init__(weights, rates, decays)
        self.beta2 = beta2

    def step(self, share: float = 1.0) -> None:
        move, mean, square = self._buffers
        self.steps += 1
        # At a rate and a decay of 1, torch's fused kernel replaces its "weights" by their move at that rate.
        fused_adamw(
            [move], [self._gradient], [mean], [square], [], [self.steps], beta2=self.beta2, **_UNIT_ADAMW
        )
        for weight, _, move, rate, decay in self._tensors:
            if self._decaying:
                weight.mul_(1 - share * rate * decay)
            weight.addcmul_(move, rate, value=share)
