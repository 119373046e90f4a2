"""The evidence that the safe rule weighs: how far a row's label contradicts a network that is sure.

Cross-entropy minus the prediction's entropy equals ``d loss(t * logits) / dt`` at ``t = 1``: what the row's
loss would gain if the network were surer still. On rows where the network is as sure as it should be, that
averages 0, however hard they are. Evidence carries no gradient.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from losswright.losses._conventions import at_least_float32, check_class_inputs

GROUPS = 16
"""Labels are compared within this many groups, so that the state does not grow with the classes."""

_VALUE_STRATA = 8
_NUDGE = 0.05
# The probabilities over a vocabulary are summed up in pieces, of a size that a core's cache holds.
_PIECE = 2**17
# A GPU has no such cache, and pays for each piece.
_MOST_PIECES_ON_A_GPU = 16
_RAREST_TAG = 1e-6


class Evidence(NamedTuple):
    """What :func:`lap_step` needs to know of rows of shape ``(N, *)``."""

    surprise: Tensor
    loss: Tensor
    chance: Tensor | None
    """The loss of a model that ignores the input. For classes the state knows it, from their frequencies."""
    strata: Tensor
    """The label's class, or what stands for one."""
    predicted_groups: Tensor
    """``(N, *, M)``: groups of labels, in ``0..GROUPS-1``."""
    probabilities: Tensor
    """``(N, *, M)``: how likely the network finds each of those groups."""
    num_classes: int = 0


def class_surprise(input: Tensor, target: Tensor) -> Evidence:
    """Cross-entropy minus entropy, for logits ``(N, K, *)``.

    ``target`` holds class indices ``(N, *)``, or probabilities shaped like ``input``. Log-probabilities serve
    as logits, and a class may be masked with ``-inf``.

    >>> class_surprise(torch.tensor([[3.0, 0.0], [3.0, 0.0], [0.0, 0.0]]), torch.tensor([0, 1, 1])).surprise
    tensor([-0.1423,  2.8577,  0.0000])
    """
    soft = target.shape == input.shape and target.is_floating_point()
    check_class_inputs(input, target[:, 0].long() if soft and input.ndim > 1 else target)
    log_probabilities = at_least_float32(input.detach()).movedim(1, -1).log_softmax(-1)
    if not soft:
        return label_surprise(log_probabilities, target.long())
    chances = target.detach().movedim(1, -1)
    loss = -(chances * log_probabilities).where(chances > 0, 0).sum(-1)
    return label_surprise(log_probabilities, chances.argmax(-1), loss.where(chances.any(-1), torch.nan))


def label_surprise(log_probabilities: Tensor, labels: Tensor, loss: Tensor | None = None) -> Evidence:
    """:func:`class_surprise` for a softmax that has been taken already, with the classes on the last axis."""
    classes = log_probabilities.shape[-1]
    if loss is None:
        loss = -log_probabilities.gather(-1, labels.unsqueeze(-1)).squeeze(-1)
    pieces = 1 if torch.compiler.is_compiling() else log_probabilities.numel() // _PIECE
    if pieces > 1:
        pieces = pieces if log_probabilities.is_cpu else min(pieces, _MOST_PIECES_ON_A_GPU)
        parts = map(_summed_up, log_probabilities.flatten(0, -2).chunk(pieces))
        certainty, grouped = (torch.cat(part).unflatten(0, labels.shape) for part in zip(*parts, strict=True))
    else:
        certainty, grouped = _summed_up(log_probabilities)
    groups = torch.arange(grouped.shape[-1], device=labels.device)
    return Evidence(loss + certainty, loss, None, labels, groups, grouped, classes)


def tag_surprise(input: Tensor, target: Tensor, rates: Tensor) -> Evidence:
    """Cross-entropy minus entropy, for one logit a label. The columns of ``(N, C)`` are tags.

    ``rates`` says how often each tag is set.

    >>> tag_surprise(torch.tensor([3.0, 3.0]), torch.tensor([1.0, 0.0]), torch.tensor(0.5)).surprise
    tensor([-0.1423,  2.8577])
    """
    check_same_shape(input, target)
    logits = at_least_float32(input.detach())
    target, probability = target.detach().to(logits.dtype), logits.sigmoid()
    loss = functional.softplus(logits) - target * logits
    rates = rates.to(logits.dtype).clamp(_RAREST_TAG, 1 - _RAREST_TAG)
    chance = -(1 - rates).log() - target * rates.logit()
    tags = torch.arange(input.shape[1] if input.ndim == 2 else 1, device=input.device)
    unset = 2 * tags % GROUPS
    groups, probabilities = (
        torch.stack([unset, unset + 1], -1),
        torch.stack([1 - probability, probability], -1),
    )
    return Evidence(
        (probability - target) * logits, loss, chance, unset + (target > 0.5), groups, probabilities
    )


def value_surprise(prediction: Tensor, target: Tensor) -> Evidence:
    """``(f - y)(3f - y) / 4`` for a prediction f of y. Pass both in standard deviations from the mean target.

    It is the mean of half the squared error, which noisy and offset labels raise, and of ``(f - y) f``, the
    slope of that as the predictions get bolder, which rows that are only hard do not raise.

    >>> value_surprise(torch.tensor([1.0, 1.0]), torch.tensor([1.0, -1.0])).surprise
    tensor([0., 2.])
    """
    check_same_shape(prediction, target)
    prediction = at_least_float32(prediction.detach())
    error = prediction - target.detach()
    loss, groups = error * error / 2, value_strata(prediction).unsqueeze(-1)
    surprise = loss.addcmul(error, prediction) / 2
    sure = torch.ones_like(groups, dtype=loss.dtype)
    return Evidence(surprise, loss, torch.full_like(loss, 0.5), value_strata(target), groups, sure)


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
    return (2 * target.detach() + _VALUE_STRATA / 2).nan_to_num(0).clamp(0, _VALUE_STRATA - 1).long()


def check_same_shape(input: Tensor, target: Tensor) -> None:
    """Refuse what torch would broadcast."""
    if input.shape != target.shape:
        raise ValueError(
            f"target must have input's shape, {tuple(input.shape)}, got {tuple(target.shape)}. "
            "Squeeze or add a trailing axis."
        )


def _summed_up(log_probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """Minus the entropy, and the probability of each group. Class k is in group ``k % GROUPS``."""
    grouped = probabilities = log_probabilities.exp()
    if (classes := probabilities.shape[-1]) > GROUPS:
        whole, rest = probabilities.tensor_split([classes - classes % GROUPS], -1)
        grouped = whole.unflatten(-1, (-1, GROUPS)).sum(-2) + functional.pad(
            rest, (0, GROUPS - rest.shape[-1])
        )
    return (probabilities * log_probabilities).nansum(-1), grouped  # a masked class adds 0 times -inf
