"""The likelihood of each annotator's label, through a confusion matrix that is learnt for that annotator.

Rodrigues and Pereira, "Deep Learning from Crowds", 2018, with matrices of probabilities as in Tanno et al., "Learning
From Noisy Labels By Regularized Estimation Of Annotator Confusion", 2019. The network predicts the true class, so a
source that errs in a regular way still teaches it, where weighting could only mute that source.
"""

import math

import torch
from torch import Tensor, nn

from losswright.losses._conventions import (
    Reduction,
    at_least_float32,
    check_class_inputs,
    class_shares,
    reduce_rows,
    require,
    require_classes,
)


def annotator_loss(
    input: Tensor,
    target: Tensor,
    sources: Tensor,
    matrices: Tensor,
    *,
    prior: float = 0.05,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
) -> Tensor:
    """``-log (softmax(input) @ M)[target] - prior * mean(log diag(M))``, where M is the row's source's matrix.

    Without the second term, the network and the matrices could swap the classes' names between them. Tanno et al.
    penalise the trace, which pulls the other way, and rely on starting near the identity.

    Args:
        input: logits of the true class, ``(N, K, *)``.
        target: the labels that the sources gave, ``(N, *)``.
        sources: each label's source, from 0: ``(N, *)``, or ``(N,)`` for one source a row.
        matrices: logits, ``(sources, K, K)``. The softmax of ``[s, true]`` is over what source ``s`` answers.
        prior: as if, beside each label, its source had been seen to give this many right ones.

    >>> swaps = torch.tensor([[[0.0, 20.0], [20.0, 0.0]]])
    >>> annotator_loss(torch.tensor([[9.0, 0.0]]), torch.tensor([1]), torch.tensor([0]), swaps, prior=0)
    tensor(0.0001)
    """
    _check(input, target, sources, matrices.shape[-1])
    classes = input.shape[1]
    logs = at_least_float32(input).movedim(1, -1).log_softmax(-1)
    labels, shares = class_shares(target, classes, weight, ignore_index)
    sources = _for_each_label(sources, target) * (target != ignore_index)
    log_matrices = matrices.to(logs.dtype).log_softmax(-1)
    columns = log_matrices.mT.reshape(-1, classes).index_select(0, (sources * classes + labels).flatten())
    diagonals = log_matrices.diagonal(dim1=1, dim2=2).mean(1).index_select(0, sources.flatten())
    losses = -(logs + columns.view_as(logs)).logsumexp(-1) - prior * diagonals.view_as(labels)
    # A label out of range would otherwise read another source's matrix.
    return reduce_rows(
        losses * torch.where(labels == labels.clamp(0, classes - 1), 1.0, math.nan), reduction, shares
    )


def annotator_matrices(skill: Tensor, confusion: Tensor, accuracy: float = 0.95) -> Tensor:
    """The logits for :func:`annotator_loss`, from parameters ``(sources,)`` and ``(sources, K, K)``.

    At zero, where they start and where weight decay pulls them, every source has this ``accuracy``. It is high,
    or the matrices would fit an untrained network's guesses before the network had fitted the labels.
    """
    classes, confusion = confusion.shape[-1], at_least_float32(confusion)
    lead = math.log(accuracy / (1 - accuracy) * (classes - 1)) + at_least_float32(skill)
    identity = torch.eye(classes, dtype=confusion.dtype, device=confusion.device)
    return confusion + lead[:, None, None] * identity


class AnnotatorLoss(nn.Module):
    """See :func:`annotator_loss`. It has parameters: give them to the optimiser with the network's.

    >>> criterion = AnnotatorLoss(num_sources=3, num_classes=2)
    >>> optimizer = torch.optim.Adam([*nn.Linear(4, 2).parameters(), *criterion.parameters()])
    >>> criterion(torch.zeros(2, 2), torch.tensor([0, 1]), torch.tensor([2, 0]))
    tensor(0.6957, grad_fn=<DivBackward0>)
    >>> criterion.matrices[0]
    tensor([[0.9500, 0.0500],
            [0.0500, 0.9500]])
    """

    weight: Tensor | None

    def __init__(
        self,
        num_sources: int,
        num_classes: int,
        *,
        accuracy: float = 0.95,
        prior: float = 0.05,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: Reduction = "mean",
    ) -> None:
        super().__init__()
        if num_sources < 1 or num_classes < 2:
            raise ValueError(f"There must be a source and two classes, got {num_sources} and {num_classes}.")
        if not 1 / num_classes < accuracy < 1:
            raise ValueError(f"accuracy must lie between chance and 1, got {accuracy}.")
        if not prior >= 0:
            raise ValueError(f"prior must not be negative, got {prior}.")
        self.accuracy, self.prior, self.ignore_index, self.reduction = (
            accuracy,
            prior,
            ignore_index,
            reduction,
        )
        self.skill = nn.Parameter(torch.zeros(num_sources))
        self.confusion = nn.Parameter(torch.zeros(num_sources, num_classes, num_classes))
        self.register_buffer("weight", weight)

    def forward(self, input: Tensor, target: Tensor, sources: Tensor) -> Tensor:
        _check(input, target, sources, self.confusion.shape[-1])
        require_classes(target, input.shape[1], self.ignore_index)
        ids, count = _for_each_label(sources, target), len(self.skill)
        known = ((ids >= 0) & (ids < count)) | (target == self.ignore_index)
        require(known, f"sources must lie in 0..{count - 1}: number them from 0.", ids)
        return annotator_loss(
            input,
            target,
            sources,
            annotator_matrices(self.skill, self.confusion, self.accuracy),
            prior=self.prior,
            weight=self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
        )

    @property
    def matrices(self) -> Tensor:
        """The chance of each answer, ``(sources, true class, answer)``."""
        return annotator_matrices(self.skill, self.confusion, self.accuracy).softmax(-1).detach()


def _for_each_label(sources: Tensor, target: Tensor) -> Tensor:
    return sources.long().reshape(*sources.shape, *[1] * (target.ndim - sources.ndim)).expand_as(target)


def _check(input: Tensor, target: Tensor, sources: Tensor, classes: int) -> None:
    check_class_inputs(input, target)
    if input.shape[1] != classes:
        raise ValueError(
            f"input must have {classes} classes on axis 1, like the matrices, got {input.shape[1]}."
        )
    if sources.shape not in (target.shape, target.shape[:1]) or sources.is_floating_point():
        raise ValueError(
            f"sources must hold one whole number for each row or each label, {tuple(target.shape)}, "
            f"got {sources.dtype} of shape {tuple(sources.shape)}."
        )
