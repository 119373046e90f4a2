"""Label diversity's loss and its decoders. Logits are ``(N, bins.out_features, *)``, head after head."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from losswright.losses._conventions import Reduction, at_least_float32, reduce_rows, without_autocast
from losswright.losses._probabilities import holds_probabilities, probability_shares
from losswright.losses.label_diversity.bins import Bins, comparison_type

ROUNDS = 16


def label_diversity_loss(
    input: Tensor,
    target: Tensor,
    bins: Bins,
    *,
    classes: Tensor | None = None,
    clamp: bool = False,
    weight: Tensor | None = None,
    ignore_index: float | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """The mean over the heads of the cross-entropy against the bin that holds the target.

    The paper sums over the heads; the mean keeps the scale of one cross-entropy.

    Args:
        input: logits, ``(N, bins.out_features, *)``.
        target: values in the target's own units, integer or floating-point, ``(N, *)``; or probabilities,
            ``(N, len(classes), *)``, for the expected loss. A row of zeros is then ignored.
        classes: the value that each column of probabilities stands for; by default ``bins.levels``.
        clamp: send a target outside ``bins.limits`` to the end bin. Otherwise its loss is NaN, as is
            that of a target that is not finite.
        weight: one value for each of ``bins.levels``. A row takes that of the level nearest its target.
        ignore_index: a target whose rows count for nothing.

    >>> bins = Bins.from_centres([[0, 2, 4], [1, 3, 4]])
    >>> logits = torch.tensor([[0.2, 0.5, 0.3, 0.1, 0.6, 0.3]]).log()
    >>> label_diversity_loss(logits, torch.tensor([2]), bins)
    tensor(1.4979)
    """
    if holds_probabilities(input, target):
        spread_of = partial(bins_holding, bins=bins)
        return expected_loss(input, target, bins, spread_of, classes, clamp, weight, reduction)
    losses = nan_unless(is_valid(target, bins, clamp, ignore_index), cross_entropies(input, target, bins))
    return reduce_targets(losses, target, bins, weight, ignore_index, reduction)


def label_diversity_mean(input: Tensor, bins: Bins) -> Tensor:
    """The mean of the heads' expected values, ``(N, *)``: the prediction for RMSE.

    >>> bins = Bins.from_centres([[0, 2, 4], [1, 3, 4]])
    >>> label_diversity_mean(torch.tensor([[0.2, 0.5, 0.3, 0.1, 0.6, 0.3]]).log(), bins)
    tensor([2.6500])
    """
    return _head_means(input, bins).mean(0) + bins.levels[0].to(at_least_float32(input).dtype)


def label_diversity_spread(input: Tensor, bins: Bins) -> Tensor:
    """The variance of the heads' expected values, ``(N, *)``.

    The mean's squared error is the heads' average squared error minus this. It is no measure of
    uncertainty: sure heads differ by their bins' values, while unsure ones agree on an average.
    """
    means = _head_means(input, bins)
    return (means - means.mean(0)).square().mean(0)


def label_diversity_median(input: Tensor, bins: Bins) -> Tensor:
    """The one of ``bins.levels`` that halves the probability, ``(N, *)``: the prediction for MAE.

    Only the heads with a border between two levels say how likely the target is to lie below it. So
    wide end bins do not pull it inwards.
    """
    labels = bins.labels(bins.levels)
    divides = labels[:, 1:] != labels[:, :-1]
    position = torch.arange(bins.values.shape[1], device=labels.device).unsqueeze(1)
    is_above = position > labels[:, None, :-1]
    lean_above = pool(input, bins, divides.unsqueeze(1) * (2 * is_above - 1))
    # Counting the borders passed needs no monotone distribution, which the heads do not promise.
    passed = (lean_above > 0).sum(1, keepdim=True)
    # Tied levels have no border between them.
    borders_below = divides.any(0).cumsum(0).view(-1, *[1] * (input.ndim - 2))
    index = (borders_below < passed).sum(1) + (passed.squeeze(1) > 0)
    return nan_unless(lean_above.sum(1).isfinite(), bins.levels.to(lean_above.dtype)[index])


def label_diversity_probabilities(
    input: Tensor, bins: Bins, classes: Tensor | None = None, *, rounds: int = ROUNDS
) -> Tensor:
    """A probability for each of ``classes`` (by default ``bins.levels``), ``(N, len(classes), *)``.

    In one round, which is the paper's rule, each bin shares its probability equally among its classes and
    the heads are averaged. That smears wide bins over classes which the other heads rule out, so each
    further round shares in proportion to the last one's result: expectation-maximisation towards the one
    distribution that best explains all heads.

    >>> bins = Bins.from_centres([[0, 2, 4], [1, 3, 4]])
    >>> logits = torch.tensor([[0.2, 0.5, 0.3, 0.1, 0.6, 0.3]]).log()
    >>> label_diversity_probabilities(logits, bins, torch.arange(5), rounds=1)
    tensor([[0.0667, 0.0667, 0.1417, 0.4250, 0.3000]])
    """
    if rounds < 1:
        raise ValueError(f"rounds must be at least 1, got {rounds}.")
    of_bins = head_logits(input, bins).softmax(1).flatten(2).flatten(0, 1)
    holds = bins_holding(checked_classes(classes, bins), bins).flatten(0, 1).to(of_bins.dtype)
    mass = torch.ones_like(holds[:1].T)
    with without_autocast(input):
        for _ in range(rounds if len(bins.values) > 1 else 1):
            # The floors cover bins without a class, and keep clear of slow subnormal numbers.
            mass = (mass * (holds.T @ (of_bins / (holds @ mass).clamp(min=1e-18)))).clamp(min=1e-18)
    return (mass / mass.sum(0)).view(len(mass), input.shape[0], *input.shape[2:]).movedim(0, 1)


def cross_entropies(input: Tensor, target: Tensor, bins: Bins) -> Tensor:
    """Each row's loss."""
    check_target(input, target)
    labels, (heads, size) = bins.labels(target), bins.values.shape
    # A softmax along a head is several times slower than one across the rows, until the head fills a
    # vector register. From there on it wins, since it needs no transposed copy.
    if size >= 16 and input.shape[1:] == (heads * size,) and input.stride(1) == 1:
        _check_logits(input, bins)
        logits = at_least_float32(input).view(len(input), heads, size)
        return logits.log_softmax(2).gather(2, labels.T.unsqueeze(2)).sum((1, 2)) / -heads
    return head_logits(input, bins).log_softmax(1).gather(1, labels.unsqueeze(1)).sum((0, 1)) / -heads


def bins_holding(classes: Tensor, bins: Bins) -> Tensor:
    """Whether each bin holds each class, ``(heads, bins, len(classes))``."""
    position = torch.arange(bins.values.shape[1], device=bins.values.device).unsqueeze(1)
    return position == bins.labels(classes).unsqueeze(1)


def expected_loss(
    input: Tensor,
    target: Tensor,
    bins: Bins,
    spread_of: Callable[[Tensor], Tensor],
    classes: Tensor | None,
    clamp: bool,
    weight: Tensor | None,
    reduction: Reduction,
) -> Tensor:
    """The loss against probabilities. ``spread_of(classes)`` is each one's mass in each head's bins."""
    logits, classes = head_logits(input, bins), checked_classes(classes, bins)
    weight = None if weight is None else _weights_of(classes, bins, weight)
    chances, shares = probability_shares(input, target, len(classes), weight)
    # The floor makes a bin that is padding, and so has no mass, add 0 and not NaN.
    log_probabilities = logits.log_softmax(1).clamp(min=torch.finfo(logits.dtype).min)
    with without_autocast(input):
        masses = torch.einsum("hbk,nk...->hbn...", spread_of(classes).to(chances.dtype), chances)
    losses = (masses * log_probabilities).sum((0, 1)) / -len(masses)
    return reduce_rows(nan_unless(is_valid(classes, bins, clamp, None).all(), losses), reduction, shares)


def head_logits(input: Tensor, bins: Bins) -> Tensor:
    """The logits as ``(heads, bins, N, *)``, with minus infinity where a head has fewer bins."""
    _check_logits(input, bins)
    logits = at_least_float32(input).movedim(1, 0)
    if bins.out_features < bins.values.numel():
        padded = logits.new_full((bins.values.numel(), *logits.shape[1:]), -math.inf)
        logits = padded.index_copy(0, bins.slots, logits)
    return logits.reshape(*bins.values.shape, *logits.shape[1:])


def pool(input: Tensor, bins: Bins, shares: Tensor) -> Tensor:
    """The sum of all bins' probabilities times ``shares``, ``(heads, bins, K)``, as ``(N, K, *)``."""
    probabilities = head_logits(input, bins).softmax(1)
    with without_autocast(input):
        return torch.einsum("hbn...,hbk->nk...", probabilities, shares.to(probabilities.dtype))


def checked_classes(classes: Tensor | None, bins: Bins) -> Tensor:
    """The class values to give probabilities for."""
    if classes is not None and classes.ndim != 1:
        raise ValueError(
            f"classes must list the class values, such as [1, 2, 3], got shape {tuple(classes.shape)}."
        )
    return bins.levels if classes is None else classes


def check_target(input: Tensor, target: Tensor) -> None:
    """Check that there is one target for each row of logits."""
    expected = input.shape[:1] + input.shape[2:]
    if input.ndim > 1 and target.shape != expected:
        raise ValueError(
            f"target must have shape {tuple(expected)}, one value for each row of input, got "
            f"{tuple(target.shape)}. Squeeze a trailing axis; for T targets a row, pass logits of shape "
            "(rows, out_features, T)."
        )


def is_valid(target: Tensor, bins: Bins, clamp: bool, ignore_index: float | None) -> Tensor:
    """Where the target is ignored, or finite and, unless it is to be clamped, within the limits."""
    low, high = (bins.limits.to(target.dtype) if target.is_floating_point() else bins.limits).unbind()
    value = target.to(low.dtype)
    valid = value - (value if clamp else value.clamp(low, high)) == 0
    return valid if ignore_index is None else valid | _is_ignored(target, ignore_index)


def nan_unless(valid: Tensor, results: Tensor) -> Tensor:
    """Nothing can raise under ``vmap``, so a bad row spoils its result, and its gradient, instead."""
    return results * torch.where(valid, 1.0, math.nan)


def reduce_targets(
    losses: Tensor,
    target: Tensor,
    bins: Bins,
    weight: Tensor | None,
    ignore_index: float | None,
    reduction: Reduction,
) -> Tensor:
    """Weigh and reduce the rows' losses."""
    shares = None if weight is None else _weights_of(target, bins, weight)
    if ignore_index is not None:
        ignored = _is_ignored(target, ignore_index)
        losses = losses.masked_fill(ignored, 0)
        shares = ~ignored if shares is None else shares * ~ignored
    return reduce_rows(losses, reduction, shares)


def _weights_of(values: Tensor, bins: Bins, weight: Tensor) -> Tensor:
    """The weight of the level nearest each value."""
    if weight.shape != bins.levels.shape:
        raise ValueError(
            f"weight must have shape {tuple(bins.levels.shape)}, one value a class in ascending order, "
            f"got {tuple(weight.shape)}."
        )
    dtype = comparison_type(values, bins.levels)
    borders = ((bins.levels[:-1] + bins.levels[1:]) / 2).to(dtype)
    return weight[torch.searchsorted(borders, values.to(dtype).contiguous())]


def _check_logits(input: Tensor, bins: Bins) -> None:
    if input.ndim < 2 or input.shape[1] != bins.out_features or not input.is_floating_point():
        raise ValueError(
            f"input must be floating-point logits of shape (rows, {bins.out_features}), got {input.dtype} "
            f"of shape {tuple(input.shape)}. End the network with nn.Linear(hidden, loss.out_features)."
        )


def _is_ignored(target: Tensor, ignore_index: float) -> Tensor:
    """Where the target is ``ignore_index``, which may be NaN."""
    if math.isnan(ignore_index):
        return target.isnan()
    return (target if target.is_floating_point() else target.long()) == ignore_index


def _head_means(input: Tensor, bins: Bins) -> Tensor:
    """Each head's expected value, measured from the first level so that large offsets cost no precision."""
    probabilities = head_logits(input, bins).softmax(1)
    values = (bins.values - bins.levels[0]).to(probabilities.dtype)
    return (probabilities * values.view(*values.shape, *[1] * (input.ndim - 1))).sum(1)
