"""The evidence that the safe rule weighs: how far a row's label contradicts a network that is sure.

Cross-entropy minus the prediction's entropy equals ``d loss(t * logits) / dt`` at ``t = 1``: what the row's
loss would gain if the network were surer still. On rows where the network is as sure as it should be, that
averages 0, however hard they are. Evidence carries no gradient.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from losswright.losses._conventions import at_least_float32, check_class_inputs

VALUE_STRATA = 8
_NUDGE = 0.05
# A class that the network rules out must not dominate a mean of logits.
_LOWEST_LOGIT = -30.0


class ClassEvidence(NamedTuple):
    """The surprise ``(N, *)`` and its two factors ``(N, K, *)``: it is their product, summed over classes."""

    surprise: Tensor
    logits: Tensor
    residuals: Tensor


class ValueEvidence(NamedTuple):
    """A point prediction does not say how sure it is, so its error is weighed beside the prediction."""

    surprise: Tensor
    predictions: Tensor


Evidence = Tensor | ClassEvidence | ValueEvidence


def class_surprise(input: Tensor, target: Tensor) -> ClassEvidence:
    """Cross-entropy minus entropy, for logits ``(N, K, *)``.

    ``target`` holds class indices ``(N, *)``, or probabilities shaped like ``input``. Log-probabilities serve
    as logits, and a class may be masked with ``-inf``.

    >>> class_surprise(torch.tensor([[3.0, 0.0], [3.0, 0.0], [0.0, 0.0]]), torch.tensor([0, 1, 1])).surprise
    tensor([-0.1423,  2.8577,  0.0000])
    """
    soft = target.shape == input.shape and target.is_floating_point()
    check_class_inputs(input, target[:, 0].long() if soft and input.ndim > 1 else target)
    logits = at_least_float32(input.detach())
    logits = (logits - logits.amax(1, keepdim=True)).clamp(min=_LOWEST_LOGIT)
    odds = logits.exp()
    probabilities = odds / odds.sum(1, keepdim=True)
    if soft:
        residuals = probabilities - target.detach()
    else:
        labels = target.long().unsqueeze(1)
        residuals = probabilities.scatter_add(1, labels, torch.full_like(labels, -1, dtype=logits.dtype))
    return ClassEvidence((residuals * logits).sum(1), logits, residuals)


def value_surprise(prediction: Tensor, target: Tensor) -> ValueEvidence:
    """Half the squared error, with the prediction. Pass both in standard deviations from the mean target.

    >>> value_surprise(torch.tensor([1.0, 1.0]), torch.tensor([1.0, -1.0]))
    ValueEvidence(surprise=tensor([0., 2.]), predictions=tensor([1., 1.]))
    """
    if prediction.shape != target.shape:
        raise ValueError(
            f"target must have the predictions' shape, {tuple(prediction.shape)}, got {tuple(target.shape)}. "
            "Squeeze or add a trailing axis."
        )
    prediction = at_least_float32(prediction.detach())
    return ValueEvidence((prediction - target.detach()).square() / 2, prediction)


def score_surprise(losses_of: Callable[[Tensor], Tensor], input: Tensor) -> Tensor:
    """The surprise under any per-row loss of logits, such as a Poisson or a hinge loss.

    It takes the slope by a central difference, without gradients so that a stateful loss stays as it is.

    >>> logits, target = torch.tensor([3.0, 3.0]), torch.tensor([1.0, 0.0])
    >>> binary = torch.nn.BCEWithLogitsLoss(reduction="none")
    >>> score_surprise(lambda scores: binary(scores, target), logits).round(decimals=2)
    tensor([-0.1400,  2.8600])
    """
    with torch.no_grad():
        scores = at_least_float32(input.detach())
        return (losses_of(scores * (1 + _NUDGE)) - losses_of(scores * (1 - _NUDGE))) / (2 * _NUDGE)


def value_strata(target: Tensor) -> Tensor:
    """Which of 8 bins stands for a standardised target's class. They are half a standard deviation wide.

    >>> value_strata(torch.tensor([-9.0, -0.1, 0.1, 1.2, 9.0]))
    tensor([0, 3, 4, 6, 7])
    """
    return (2 * target.detach() + VALUE_STRATA / 2).nan_to_num(0).clamp(0, VALUE_STRATA - 1).long()
