"""The rule that CB1, CB2 and CB3 share: how far the outputs fall short of the true class's margins."""

from typing import Literal

import torch
from torch import Tensor

from losswright.losses._conventions import (
    Reduction,
    at_least_float32,
    check_class_inputs,
    check_logits,
    class_shares,
    reduce_rows,
)
from losswright.losses._probabilities import holds_probabilities, probability_shares

Space = Literal["logits", "sigmoid"]


def margin_loss(
    input: Tensor,
    target: Tensor,
    margin: float | Tensor,
    space: Space,
    weight: Tensor | None,
    ignore_index: int,
    reduction: Reduction,
) -> tuple[Tensor, Tensor]:
    """The loss, and the true class's lead over each rival (in its own place, over the best rival).

    For probabilities, both are expectations over the true class.
    """
    logits = at_least_float32(input)
    outputs = logits.sigmoid() if space == "sigmoid" else logits
    now, variances = outputs.detach(), None
    if holds_probabilities(input, target):
        check_logits(input)
        target = target.detach()
        chances, shares = probability_shares(input, target, input.shape[1], weight)
        own_leads = _leads_over_best_rival(now)
        pushes, variances = _expected_pushes(now, own_leads, chances, margin, space)
        if weight is not None:
            chances = probability_shares(input, target, input.shape[1], None)[0]
        leads = (chances * now).sum(1, keepdim=True) - now + chances * own_leads
    else:
        check_class_inputs(input, target)
        labels, shares = class_shares(target, input.shape[1], weight, ignore_index)
        pushes, leads = _pushes(now, labels.unsqueeze(1), margin)

    if space == "sigmoid":
        errors = (now + pushes).clamp(0, 1) - outputs
    else:
        # Uncentred logits would all sink together, since more of them are pushed down than up. Only the
        # gradient is centred: a mean that holds a class masked with -1e9 would round the leads away.
        zeros = outputs - now
        errors = pushes - zeros + zeros.mean(1, keepdim=True)
    squares = errors.square() if variances is None else errors.square() + variances
    return reduce_rows(0.5 * squares.sum(1), reduction, shares), leads


def _pushes(now: Tensor, labels: Tensor, margin: float | Tensor) -> tuple[Tensor, Tensor]:
    """How far each output lies below its goal, and the leads."""
    own = now.gather(1, labels)
    is_true = torch.zeros_like(now).scatter_add_(1, labels, torch.ones_like(own))
    best_rival = now.sub(is_true, alpha=torch.finfo(now.dtype).max / 2).amax(1, keepdim=True)
    leads = own - now.lerp(best_rival, is_true)
    return (margin - leads).relu() * (2 * is_true - 1), leads


def _leads_over_best_rival(now: Tensor) -> Tensor:
    best, second = now.topk(2, dim=1).values.split(1, 1)
    return now - torch.where(now == best, second, best)


def _expected_pushes(
    now: Tensor, own_leads: Tensor, chances: Tensor, margin: float | Tensor, space: Space
) -> tuple[Tensor, Tensor]:
    """The mean and the variance of each output's push, when the true class is drawn with these chances."""
    up, reach = (margin - own_leads).relu(), now + margin
    down, down_squared = _excess(reach, now, chances)
    from_itself = reach - now
    if space == "sigmoid":
        # A goal stops at 0, which spares a rival whatever the margin exceeds the true class's output by.
        spared, spared_squared = _excess(from_itself, now, chances)
        down, down_squared = down - spared, down_squared - spared_squared - 2 * now * spared
        up, from_itself = up.minimum(1 - now), from_itself.minimum(now)
    # A class is not its own rival. The chance multiplies first, since a masked class's square overflows.
    mean = chances * up - (down - chances * from_itself)
    mean_square = chances * up * up + (down_squared - chances * from_itself * from_itself)
    return mean, (mean_square - mean * mean).relu()


def _excess(points: Tensor, values: Tensor, chances: Tensor) -> tuple[Tensor, Tensor]:
    """For each point, the expectations of ``relu(point - value)`` and its square, over the values on axis 1.

    Running sums over the sorted values avoid a table of classes by classes. No term is negative, so
    nothing cancels.
    """
    values, order = values.movedim(1, -1).contiguous().sort()
    chances, points = chances.movedim(1, -1).gather(-1, order), points.movedim(1, -1).contiguous()
    gaps = torch.cat([values[..., 1:], values[..., -1:]], -1) - values
    mass = chances.cumsum(-1)
    first = _sums_before(mass * gaps)
    second = _sums_before((2 * first + mass * gaps) * gaps)
    below = (torch.searchsorted(values, points, right=True) - 1).clamp(min=0)
    values, mass, first, second = (each.gather(-1, below) for each in (values, mass, first, second))
    rest = (points - values).relu()
    return (first + mass * rest).movedim(-1, 1), (second + (2 * first + mass * rest) * rest).movedim(-1, 1)


def _sums_before(terms: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(terms[..., :1]), terms[..., :-1].cumsum(-1)], -1)
