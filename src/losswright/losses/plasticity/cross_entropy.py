"""torch's cross-entropy for each row, in a form that shares its softmax and is cheap over a vocabulary."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from losswright.losses._conventions import class_shares, is_eager

# From this many logits on, memory costs more than a backward pass in Python.
_MANY_LOGITS = 2**17


def cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, label_smoothing: float
) -> tuple[Tensor, Tensor]:
    """The losses in float32 or better, and the log-probabilities with the classes on the last axis.

    That is where a language model has them. torch would copy its logits into the other order.
    """
    logits = input if input.ndim == 2 else input.movedim(1, -1)
    if input.numel() < _MANY_LOGITS or not is_eager():
        losses, log_probabilities = _forward(logits, target, weight, ignore_index)
    else:
        losses, log_probabilities = _InOneBuffer.apply(logits, target, weight, ignore_index)
    if label_smoothing:
        uniform = -(
            log_probabilities.mean(-1) if weight is None else log_probabilities @ weight / len(weight)
        )
        losses = losses.lerp(uniform.where(target != ignore_index, 0), label_smoothing)
    return losses, log_probabilities


def _forward(
    logits: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int
) -> tuple[Tensor, Tensor]:
    log_probabilities = logits.log_softmax(-1, dtype=None if logits.dtype == torch.float64 else torch.float32)
    rows, labels = log_probabilities.flatten(0, -2), target.flatten()
    losses = functional.nll_loss(rows, labels, weight, ignore_index=ignore_index, reduction="none")
    return losses if target.ndim == 1 else losses.view_as(target).clone(), log_probabilities


class _InOneBuffer(torch.autograd.Function):
    """Autograd fills one tensor of the logits' size with the labels' gradient, and a second with theirs."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int) -> Any:
        losses, log_probabilities = _forward(logits, target, weight, ignore_index)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(
            log_probabilities, *class_shares(target, logits.shape[-1], weight, ignore_index)
        )
        return losses, log_probabilities

    @staticmethod
    def backward(ctx: Any, of_losses: Tensor | None, of_logs: Tensor | None) -> Any:
        log_probabilities, labels, shares = ctx.saved_tensors
        pull = (shares * (0.0 if of_losses is None else of_losses)).to(log_probabilities.dtype).unsqueeze(-1)
        push = pull if of_logs is None else pull - of_logs.sum(-1, keepdim=True)
        # A second derivative needs the probabilities intact.
        gradient = (
            log_probabilities.exp() * push if torch.is_grad_enabled() else log_probabilities.exp().mul_(push)
        )
        gradient.scatter_add_(-1, labels.unsqueeze(-1), -pull)
        return gradient if of_logs is None else gradient.add_(of_logs), None, None, None
