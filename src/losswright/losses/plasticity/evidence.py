"""The evidence that the safe rule weighs: how far a row's label contradicts a network that is sure.

Cross-entropy minus the prediction's entropy equals ``d loss(t * logits) / dt`` at ``t = 1``: what the row's
loss would gain if the network were surer still. On rows where the network is as sure as it should be, that
averages 0, however hard they are. The three functions here are that one slope for three kinds of output.
None of them carries a gradient.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from losswright.losses._conventions import at_least_float32, check_class_inputs

VALUE_STRATA = 8
_GROSS_ERROR = 1.5
_NUDGE = 0.05


def class_surprise(input: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy minus entropy for logits ``(N, K, *)``, as ``(N, *)``.

    ``target`` holds class indices ``(N, *)``, or probabilities shaped like ``input``. Log-probabilities serve
    as logits, and a class masked with ``-inf`` counts for nothing.

    >>> class_surprise(torch.tensor([[3.0, 0.0], [3.0, 0.0], [0.0, 0.0]]), torch.tensor([0, 1, 1]))
    tensor([-0.1423,  2.8577,  0.0000])
    """
    soft = target.shape == input.shape and target.is_floating_point()
    check_class_inputs(input, target[:, 0].long() if soft and input.ndim > 1 else target)
    logits = at_least_float32(input.detach())
    logits = (logits - logits.amax(1, keepdim=True)).clamp(min=-1e4)
    odds = logits.exp()
    observed = (target.detach() * logits).sum(1) if soft else logits.gather(1, target.long()[:, None])[:, 0]
    return (odds * logits).sum(1) / odds.sum(1) - observed


def value_surprise(prediction: Tensor, target: Tensor) -> Tensor:
    """The surprise of point predictions. Both are in standard deviations from the mean target.

    With ``error = prediction - target`` it is ``max(error * prediction, error^2 / 2 - 1.5)``. The first term
    is the slope for half the squared error: an unsure network predicts the mean, 0, and is not surprised. The
    second catches labels that are shifted or drowned in noise, by more than any input could excuse.

    >>> value_surprise(torch.tensor([1.0, 1.0, 0.0, 0.0]), torch.tensor([1.0, -1.0, -1.0, 3.0]))
    tensor([0., 2., 0., 3.])
    """
    if prediction.shape != target.shape:
        raise ValueError(
            f"target must have the predictions' shape, {tuple(prediction.shape)}, got {tuple(target.shape)}. "
            "Squeeze or add a trailing axis."
        )
    prediction = at_least_float32(prediction.detach())
    error = prediction - target.detach()
    return torch.maximum(error * prediction, error.square() / 2 - _GROSS_ERROR)


def score_surprise(losses_of: Callable[[Tensor], Tensor], input: Tensor) -> Tensor:
    """The surprise under any per-row loss of logits, such as label diversity or binary cross-entropy.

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
