"""HL-Gauss: cross-entropy against a Gaussian around the target. A rival of label diversity.

Imani and White, "Improving Regression Performance with Distributional Losses", ICML 2018. Its bins are one
head of :class:`Bins`, so ``label_diversity_mean`` and ``label_diversity_median`` decode it.
"""

import math
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from losswright.losses._conventions import Reduction
from losswright.losses._probabilities import holds_probabilities
from losswright.losses.label_diversity import BinnedLoss, Bins
from losswright.losses.label_diversity.bins import Numbers, check_range, comparison_type
from losswright.losses.label_diversity.functions import (
    check_target,
    checked_classes,
    expected_loss,
    head_logits,
    is_valid,
    nan_unless,
    pool,
    reduce_targets,
)

_PADDING = 2


def hl_gauss_bins(bins: Bins) -> Bins:
    """One head of bins with two more beyond each end, so that the Gaussian's tails have room.

    A tail that is cut off pulls the mean inwards. Limits and levels stay as they are.

    >>> hl_gauss_bins(Bins.for_classes([1, 2, 3], bins=3)).values.tolist()
    [[-1.0, 0.0, 1.0, 2.0, 3.0, 4.0, 5.0]]
    """
    _check_one_head(bins)
    values, steps = bins.values[0], torch.arange(1, _PADDING + 1)
    below = values[0] - (values[1] - values[0]) * steps.flip(0)
    above = values[-1] + (values[-1] - values[-2]) * steps
    values = torch.cat([below, values, above])
    middles = (values[:-1] + values[1:]) / 2
    edges = torch.cat([middles[:_PADDING], bins.edges[0], middles[-_PADDING:]])
    return bins._replace(edges=edges[None], values=values[None], slots=torch.arange(len(values)))


def hl_gauss_loss(
    input: Tensor,
    target: Tensor,
    bins: Bins,
    sigma: float | Tensor = 0.75,
    *,
    classes: Tensor | None = None,
    clamp: bool = False,
    weight: Tensor | None = None,
    ignore_index: float | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """Cross-entropy against the share of a Gaussian, centred on the target, that falls in each bin.

    ``sigma`` is in bin widths. Where those differ, the axis is stretched to make the bins' values evenly
    spaced. The other arguments are those of ``label_diversity_loss``.

    >>> bins = hl_gauss_bins(Bins.for_classes([1, 2, 3], bins=3))
    >>> hl_gauss_loss(torch.zeros(1, 7), torch.tensor([2]), bins)
    tensor(1.9459)
    """
    _check_one_head(bins)
    if holds_probabilities(input, target):
        spread_of = partial(_gaussians, bins=bins, sigma=sigma)
        return expected_loss(input, target, bins, spread_of, classes, clamp, weight, reduction)
    losses = _cross_entropies(input, target, bins, sigma)
    losses = nan_unless(is_valid(target, bins, clamp, ignore_index), losses)
    return reduce_targets(losses, target, bins, weight, ignore_index, reduction)


def hl_gauss_probabilities(input: Tensor, bins: Bins, classes: Tensor | None = None) -> Tensor:
    """A probability for each of ``classes`` (by default ``bins.levels``): that of the bins nearest to it."""
    distances = (bins.values.unsqueeze(2) - checked_classes(classes, bins)).abs()
    nearest = distances == distances.amin(2, keepdim=True)
    return pool(input, bins, nearest.to(distances.dtype) / nearest.sum(2, keepdim=True))


class HLGaussLoss(BinnedLoss):
    """See :func:`hl_gauss_loss`. Its options and decoders are those of ``LabelDiversityLoss``.

    >>> loss = HLGaussLoss.for_classes([1, 2, 3])
    >>> loss.predict(torch.zeros(1, loss.out_features), "median")
    tensor([2.])
    """

    def __init__(self, bins: Bins, sigma: float = 0.75, **options: Any) -> None:
        _check_one_head(bins)
        if not 0 < sigma < math.inf:
            raise ValueError(f"sigma must be a positive number of bin widths, got {sigma}.")
        super().__init__(bins, **options)
        self.sigma = sigma

    @classmethod
    def for_classes(cls, classes: Numbers, **options: Any) -> Self:
        """One bin a class, and the padding."""
        return cls._over_classes(hl_gauss_bins(Bins.for_classes(classes, bins=max(len(classes), 2))), options)

    @classmethod
    def equal_width(cls, low: float, high: float, *, bins: int = 50, **options: Any) -> Self:
        """``bins`` bins of one width that cover the range, and the padding."""
        check_range(low, high)
        edges = torch.linspace(low, high, bins + 1, dtype=torch.float64)
        return cls(hl_gauss_bins(Bins.from_edges([edges])), **options)

    def _cross_entropies(self, input: Tensor, target: Tensor, bins: Bins) -> Tensor:
        return _cross_entropies(input, target, bins, self.sigma)

    def _spread_over_bins(self, classes: Tensor, bins: Bins) -> Tensor:
        return _gaussians(classes, bins, self.sigma)

    def _probabilities(self, input: Tensor, bins: Bins, classes: Tensor | None) -> Tensor:
        return hl_gauss_probabilities(input, bins, classes)


def _cross_entropies(input: Tensor, target: Tensor, bins: Bins, sigma: float | Tensor) -> Tensor:
    check_target(input, target)
    log_probabilities = head_logits(input, bins)[0].log_softmax(0)
    below = _below_borders(_position(target, bins).to(log_probabilities.dtype), bins, sigma)
    return ((below[:-1] - below[1:]) * log_probabilities).sum(0) / (below[-1] - below[0])


def _gaussians(classes: Tensor, bins: Bins, sigma: float | Tensor) -> Tensor:
    """Each class's share of each bin, ``(1, bins, len(classes))``."""
    below = _below_borders(_position(classes, bins), bins, sigma)
    return ((below[1:] - below[:-1]) / (below[-1] - below[0])).unsqueeze(0)


def _below_borders(position: Tensor, bins: Bins, sigma: float | Tensor) -> Tensor:
    """The Gaussian's mass below each border, up to a scale and an offset: ``(bins + 1, *position.shape)``."""
    borders = torch.arange(bins.out_features + 1, dtype=position.dtype, device=position.device) - 0.5
    return torch.erf((borders.view(-1, *[1] * position.ndim) - position) / (sigma * math.sqrt(2)))


def _position(target: Tensor, bins: Bins) -> Tensor:
    """The target on an axis where bin ``k`` has its value at ``k``."""
    dtype = comparison_type(target, bins.values)
    values, (low, high) = bins.values[0].to(dtype), bins.limits.to(dtype)
    # An ignored NaN must not reach the gradient.
    target = target.to(dtype).nan_to_num().clamp(low, high).contiguous()
    left = torch.searchsorted(values[1:-1].clone(), target)
    start = values[left]
    fraction = (target - start) / (values[left + 1] - start).clamp(min=torch.finfo(dtype).tiny)
    return left + fraction.clamp(-0.5, 1.5)


def _check_one_head(bins: Bins) -> None:
    if len(bins.values) != 1:
        raise ValueError(f"bins must have one head, got {len(bins.values)}. Build them with heads=1.")
