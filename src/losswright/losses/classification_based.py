"""CB1, CB2 and CB3: errors that ask only that the true class leads by a margin.

After Rimer and Martinez (2002-2006). The rule is a reconstruction from the authors' slides and
abstracts, and CB3's constants are ours.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import torch
import torch.distributed as dist
from torch import Tensor, nn

from losswright.losses._conventions import (
    Reduction,
    at_least_float32,
    check_class_inputs,
    is_learning,
    is_recomputing,
    keeping_precision,
    once_per_call,
    require,
    require_classes,
)
from losswright.losses._margins import Space, margin_loss
from losswright.losses._probabilities import holds_probabilities, require_probabilities
from losswright.losses._ranks import joins_ranks

_CONFIDENCE_RATE = 0.1


class _Margins(NamedTuple):
    least: float
    most: float


_MARGINS = {"logits": _Margins(1.0, 5.0), "sigmoid": _Margins(0.2, 1.0)}


def cb1_loss(
    input: Tensor,
    target: Tensor,
    margin: float | Tensor | None = None,
    *,
    space: Space = "logits",
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
) -> Tensor:
    """Half the squared distance from the outputs to goals that give the true class its margin.

    With outputs ``o``, true class ``y`` and best rival ``r``, the true class is pushed up to ``r + margin``
    and each rival down to ``o[y] - margin``, unless it is there already. The goals are constants.

    Args:
        input: logits, ``(N, K, *)``.
        target: class indices, ``(N, *)``; or probabilities, ``(N, K, *)``, for the expected loss. They get no
            gradient, and a row of zeros is ignored.
        margin: the lead to ask for; by default 1 on logits and 0.2 on sigmoids.
        space: ``"logits"`` takes ``o`` as the centred logits, and ``"sigmoid"`` as their sigmoids,
            with goals clipped to [0, 1].

    >>> cb1_loss(torch.tensor([[2.0, 0.0], [0.0, 0.0]]), torch.tensor([0, 0]), reduction="none")
    tensor([0., 1.])
    """
    least = _margins(space).least
    margin = least if margin is None else margin
    return margin_loss(input, target, margin, space, weight, ignore_index, reduction)[0]


def cb2_loss(
    input: Tensor,
    target: Tensor,
    step: Tensor,
    total_steps: int | Tensor,
    *,
    space: Space = "logits",
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
) -> tuple[Tensor, Tensor]:
    """:func:`cb1_loss` with a margin that grows from 0 to 5 (1 on sigmoids) over ``total_steps``.

    ``step`` counts the earlier calls. Returns the loss and the next step.

    >>> cb2_loss(torch.zeros(1, 2), torch.tensor([0]), torch.tensor(4), total_steps=10)
    (tensor(4.), tensor(5))
    """
    progress = (step.to(torch.promote_types(input.dtype, torch.float32)) / total_steps).clamp(max=1)
    margin = _margins(space).most * progress
    return margin_loss(input, target, margin, space, weight, ignore_index, reduction)[0], step + 1


def cb3_loss(
    input: Tensor,
    target: Tensor,
    index: Tensor,
    leads: Tensor,
    *,
    space: Space = "logits",
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
    inplace: bool = False,
) -> tuple[Tensor, Tensor]:
    """:func:`cb1_loss` with a margin for each row and class: twice the lead that the row usually has.

    Margins stay within 1 to 5 (0.2 to 1 on sigmoids). Returns the loss, and ``leads`` moved a tenth of
    the way to the leads of this batch. With probabilities as the target, those are the expected leads.

    Args:
        input: logits, ``(N, K)``.
        index: each row's position in the data set, ``(N,)``.
        leads: the state, ``(num_samples, K)``, zeros at first.
        inplace: update ``leads`` itself, which saves a copy of the whole table.

    >>> cb3_loss(torch.tensor([[2.0, 0.0]]), torch.tensor([0]), torch.tensor([0]), torch.zeros(1, 2))
    (tensor(0.), tensor([[0.2000, 0.2000]]))
    """
    index = _checked_index(index, input)
    usual = leads.gather(0, index.unsqueeze(1).expand(-1, leads.shape[1]))
    loss, moves, index = _cb3_rule(input, target, index, usual, space, weight, ignore_index, reduction)
    scatter_add = leads.scatter_add_ if inplace else leads.scatter_add
    return loss, scatter_add(0, *_averaged(index, moves))


def label_confidence(leads: Tensor) -> Tensor:
    """Each row's usual lead of its own label, from CB3's state. Low values point at wrong labels."""
    # The lead over the best rival is the least of a row's leads, so the labels need not be stored.
    return leads.amin(-1)


class CB1Loss(nn.Module):
    """A fixed margin: see :func:`cb1_loss`.

    >>> CB1Loss()(torch.tensor([[0.0, 0.0, -3.0]]), torch.tensor([0]))
    tensor(1.)
    """

    weight: Tensor | None

    def __init__(
        self,
        margin: float | None = None,
        *,
        space: Space = "logits",
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: Reduction = "mean",
    ) -> None:
        super().__init__()
        if margin is not None and not 0 <= margin < torch.inf:
            raise ValueError(f"margin must be a finite number, 0 or more, got {margin}.")
        _margins(space)
        self.margin, self.space, self.ignore_index, self.reduction = margin, space, ignore_index, reduction
        self.register_buffer("weight", weight)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return cb1_loss(input, target, self.margin, **_checked_options(self, input, target))


class CB2Loss(nn.Module):
    """A margin that grows over ``total_steps`` training calls, micro-batches included: see :func:`cb2_loss`.

    >>> criterion = CB2Loss(total_steps=5)
    >>> [criterion(torch.zeros(1, 2), torch.tensor([0])).item() for _ in range(3)]
    [0.0, 1.0, 4.0]
    """

    weight: Tensor | None
    step: Tensor

    def __init__(
        self,
        total_steps: int,
        *,
        space: Space = "logits",
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: Reduction = "mean",
    ) -> None:
        super().__init__()
        if total_steps < 1:
            raise ValueError(f"total_steps must be at least 1, got {total_steps}. Pass epochs * len(loader).")
        _margins(space)
        self.total_steps, self.space = total_steps, space
        self.ignore_index, self.reduction = ignore_index, reduction
        self.register_buffer("weight", weight)
        self.register_buffer("step", torch.tensor(0))

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        options = _checked_options(self, input, target)
        step = once_per_call(self, self.step.clone, *_sample(input, target))
        loss, step = cb2_loss(input, target, step, self.total_steps, **options)
        if is_learning(self) and not is_recomputing():
            self.step.copy_(step)
        return loss


class CB3Loss(nn.Module):
    """A learned margin for each row and class: see :func:`cb3_loss`.

    Under ``torch.distributed`` every rank applies every rank's updates, unless ``distributed=False``.

    >>> criterion = CB3Loss(num_samples=2, num_classes=2)
    >>> loss = criterion(torch.tensor([[3.0, 0.0], [3.0, 0.0]]), torch.tensor([0, 1]), torch.tensor([0, 1]))
    >>> criterion.confidence
    tensor([ 0.3000, -0.3000])
    """

    weight: Tensor | None
    leads: Tensor

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        space: Space = "logits",
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: Reduction = "mean",
        distributed: bool = True,
    ) -> None:
        super().__init__()
        if num_samples < 1 or num_classes < 2:
            raise ValueError(
                f"num_samples must be at least 1 and num_classes at least 2, got {num_samples} and "
                f"{num_classes}. Pass len(dataset) and the number of logits."
            )
        _margins(space)
        self.space, self.ignore_index, self.reduction = space, ignore_index, reduction
        self.distributed = distributed
        self.register_buffer("weight", weight)
        self.register_buffer("leads", at_least_float32(torch.zeros(num_samples, num_classes)))

    @property
    def confidence(self) -> Tensor:
        """Each row's confidence in its own label, ``(num_samples,)``. Low values point at wrong labels."""
        return label_confidence(self.leads)

    def forward(self, input: Tensor, target: Tensor, index: Tensor) -> Tensor:
        options = _checked_options(self, input, target)
        index, last = _checked_index(index, input).to(self.leads.device), len(self.leads) - 1
        require(
            (index >= 0) & (index <= last),
            f"index must lie in 0..{last}: pass each row's position in the training set.",
            index,
        )
        usual = once_per_call(self, lambda: self.leads.index_select(0, index), index, *_sample(input, target))
        loss, moves, index = _cb3_rule(input, target, index, usual, **options)
        if is_learning(self) and not is_recomputing():
            if joins_ranks(self, self.distributed):
                index, moves = _from_all_ranks(index, moves)
            self.leads.scatter_add_(0, *_averaged(index, moves))
        return loss

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return super()._apply(keeping_precision(fn), recurse)


def _margins(space: Space) -> _Margins:
    if space not in _MARGINS:
        raise ValueError(f"space must be 'logits' or 'sigmoid', got {space!r}.")
    return _MARGINS[space]


def _checked_options(module: CB1Loss | CB2Loss | CB3Loss, input: Tensor, target: Tensor) -> dict:
    if holds_probabilities(input, target):
        require_probabilities(target)
    else:
        check_class_inputs(input, target)
        require_classes(target, input.shape[1], module.ignore_index)
    return {name: getattr(module, name) for name in ("space", "weight", "ignore_index", "reduction")}


def _sample(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Enough of a call's arguments to tell it from another."""
    return input.detach()[:, 0], target.select(1, 0) if target.ndim == input.ndim else target


def _checked_index(index: Tensor, input: Tensor) -> Tensor:
    if index.shape != input.shape[:1] or index.is_floating_point() or index.dtype == torch.bool:
        raise ValueError(
            f"index must hold {len(input)} integers, each row's position in the data set, "
            f"got {index.dtype} of shape {tuple(index.shape)}."
        )
    return index.long()


def _cb3_rule(
    input: Tensor,
    target: Tensor,
    index: Tensor,
    usual: Tensor,
    space: Space,
    weight: Tensor | None,
    ignore_index: int,
    reduction: Reduction,
) -> tuple[Tensor, Tensor, Tensor]:
    """The loss, each row's move of the state, and the index with -1 for rows that must not move it."""
    if input.shape != usual.shape:
        raise ValueError(
            f"input must have shape (rows, {usual.shape[1]}), got {tuple(input.shape)}. "
            "Set num_classes to the number of logits."
        )
    margin = (2 * usual).clamp(*_margins(space))
    loss, observed = margin_loss(input, target, margin, space, weight, ignore_index, reduction)
    moves = (_CONFIDENCE_RATE * (observed - usual)).to(usual.dtype)
    # One overflow under mixed precision must not poison a row's state for good.
    labelled = target.sum(1) > 0 if holds_probabilities(input, target) else target != ignore_index
    counts = labelled & (moves.abs().amax(1) < torch.inf)
    return loss, moves, torch.where(counts, index, -1)


def _averaged(index: Tensor, moves: Tensor) -> tuple[Tensor, Tensor]:
    """Arguments for ``scatter_add`` that give a repeated index the mean of its moves, and -1 none."""
    if len(index) <= 64:  # comparing all pairs beats sorting on small batches
        repeats = (index.unsqueeze(0) == index.unsqueeze(1)).sum(1, dtype=torch.uint8)
    else:
        ordered = index.sort().values
        repeats = torch.searchsorted(ordered, index, right=True) - torch.searchsorted(ordered, index)
    moves = moves.nan_to_num(0, 0, 0) * ((index >= 0) / repeats.to(moves.dtype)).unsqueeze(1)
    return index.clamp(min=0).unsqueeze(1).expand_as(moves), moves


def _from_all_ranks(index: Tensor, moves: Tensor) -> tuple[Tensor, Tensor]:
    """Every rank's rows. Shorter batches are padded with the index -1."""
    longest = torch.tensor(len(index), device=index.device)
    dist.all_reduce(longest, dist.ReduceOp.MAX)
    missing = int(longest) - len(index)
    joined = []
    for mine in (
        nn.functional.pad(index, (0, missing), value=-1),
        nn.functional.pad(moves, (0, 0, 0, missing)),
    ):
        parts = [torch.empty_like(mine) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, mine)
        joined.append(torch.cat(parts))
    return joined[0], joined[1]
