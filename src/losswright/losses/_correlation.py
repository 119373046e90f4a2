"""Total canonical correlation and its gradient, in closed form.

Autograd through a decomposition divides by gaps between eigenvalues, and gives NaN where they tie. With
``L L' = S + ridge`` for each view, ``L1^-1 S12 L2^-T = U diag(s) V'``, ``A = L1^-T U`` and ``B = L2^-T V``,
the sum of ``s`` has the slopes ``A B'`` in S12, ``-A diag(s) A' / 2`` in S11 and ``-B diag(s) B' / 2`` in
S22. No gap appears in them.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor

from losswright.losses._conventions import as_float64, without_autocast
from losswright.losses._ranks import sums_over_ranks, weigh_for_ranks
from losswright.losses._views import answer_dtype, centre, ridge, ridge_rate

# eigh sees squares, so it cannot tell a singular value from zero below this share of the largest.
_RESOLUTION = 1e-7


def negative_correlation(
    views: Sequence[Tensor],
    epsilon: float,
    top_k: int | None,
    whiten: bool,
    *,
    joined: bool = False,
    may_branch: bool = False,
) -> Tensor:
    """Minus the sum over all pairs of views of their ``top_k`` canonical correlations.

    With ``may_branch``, the products over rows are tried in float32 and kept if that was precise enough.
    """
    dtype = answer_dtype(views)
    with without_autocast(views[0]):
        batch = None
        if may_branch and whiten and dtype == torch.float32:
            batch = _measure([view.detach().float() for view in views], epsilon, whiten, joined)
        if batch is None or not _float32_suffices(batch, epsilon):
            batch = _measure([as_float64(view.detach()) for view in views], epsilon, whiten, joined)
        pairs = {pair: _canonical(batch, *pair, top_k) for pair in combinations(range(len(views)), 2)}
        device = views[0].device
        loss = -torch.cat([pair.values for pair in pairs.values()]).sum().to(device, dtype)
        if not torch.is_grad_enabled():
            return loss
        gradients = [_gradient(batch, pairs, view, epsilon).to(device, dtype) for view in range(len(views))]
    loss = _WithGradient.apply(loss, *views, *gradients)
    return weigh_for_ranks(loss) if joined else loss


class _Batch(NamedTuple):
    centred: list[Tensor]
    scatter: dict[tuple[int, int], Tensor]
    whiteners: list[Tensor] | None


class _Pair(NamedTuple):
    """Two views' canonical correlations, and each view's directions: A and B."""

    values: Tensor
    directions: tuple[Tensor, Tensor]


def _measure(views: list[Tensor], epsilon: float, whiten: bool, joined: bool) -> _Batch:
    """The ridge is relative, so sums of products serve as well as covariances."""
    centred = [centre(view, joined)[0] for view in views]
    blocks = [(i, j) for j in range(len(views)) for i in range(j + 1 if whiten else j)]
    scatter = {(i, j): (centred[i].T @ centred[j]).double() for i, j in blocks}
    if joined:
        scatter = dict(zip(scatter, sums_over_ranks(*scatter.values()), strict=True))
    whiteners = [_whitener(scatter[i, i], epsilon) for i in range(len(views))] if whiten else None
    return _Batch(centred, scatter, whiteners)


def _whitener(scatter: Tensor, epsilon: float) -> Tensor:
    """``L^-1``. Unlike ``cholesky``, ``cholesky_ex`` lets a NaN through without raising."""
    identity = torch.eye(len(scatter), dtype=scatter.dtype, device=scatter.device)
    ridged = scatter + identity * ridge(scatter.diagonal().sum(), epsilon, len(scatter))
    return torch.linalg.solve_triangular(torch.linalg.cholesky_ex(ridged).L, identity, upper=False)


def _float32_suffices(batch: _Batch, epsilon: float) -> bool:
    """Whether no view has a direction so weak that rounding would invent correlation in it.

    The test is on the sum of the inverse eigenvalues. Cholesky pivots miss a weak direction that is spread
    over all columns, such as the one that layer normalisation removes.
    """
    for view, whitener in enumerate(batch.whiteners or ()):
        width = len(whitener)
        mean_variance = batch.scatter[view, view].trace().item() / width
        weakness = mean_variance * torch.linalg.vector_norm(whitener).item() ** 2
        if not (weakness < 1000 + 10 * width and weakness * epsilon < 0.5):
            return False
    return True


def _canonical(batch: _Batch, i: int, j: int, top_k: int | None) -> _Pair:
    cross = batch.scatter[i, j]
    if batch.whiteners is not None:
        cross = batch.whiteners[i] @ cross @ batch.whiteners[j].T
    if len(cross) >= cross.shape[1]:
        left, values, right = _singular(cross, top_k)
    else:
        right, values, left = _singular(cross.T, top_k)
    left, right = left.to(batch.centred[i].dtype), right.to(batch.centred[j].dtype)
    if batch.whiteners is not None:
        left, right = batch.whiteners[i].T.to(left.dtype) @ left, batch.whiteners[j].T.to(left.dtype) @ right
    return _Pair(values, (left, right))


def _singular(tall: Tensor, top_k: int | None) -> tuple[Tensor, Tensor, Tensor]:
    """A singular value decomposition by ``eigh``, which is twice as fast, with zero vectors for zero values.

    ``eigh`` raises on NaN, for all of a ``vmap``'s members; the values get theirs back from ``tall``.
    """
    right = torch.linalg.eigh((tall.T @ tall).nan_to_num(0, 0, 0)).eigenvectors
    if top_k is not None:
        right = right[:, -top_k:]
    left = tall @ right
    values = (left * left).sum(0).sqrt()
    nonzero = values > _RESOLUTION * values[-1]
    return left * torch.where(nonzero, values.reciprocal(), 0), values, right * nonzero


def _gradient(batch: _Batch, pairs: dict[tuple[int, int], _Pair], view: int, epsilon: float) -> Tensor:
    through_cross, own_slopes = [], []
    for members, pair in pairs.items():
        if view in members:
            side = members.index(view)
            mine, theirs = pair.directions[side], pair.directions[1 - side]
            through_cross.append(batch.centred[members[1 - side]] @ -(theirs @ mine.T))
            if batch.whiteners is not None:
                own_slopes.append((mine * pair.values.to(mine.dtype)) @ mine.T)
    gradient = reduce(Tensor.add_, through_cross)
    if own_slopes:
        slope = reduce(torch.add, own_slopes)
        diagonal = slope.diagonal()
        diagonal.add_(diagonal.sum(), alpha=ridge_rate(epsilon, len(slope)))
        gradient.add_(batch.centred[view] @ slope)
    return gradient


class _WithGradient(torch.autograd.Function):
    """``apply(loss, *views, *gradients)`` is the loss, with those gradients in those views."""

    generate_vmap_rule = True

    @staticmethod
    def forward(*inputs: Tensor) -> Tensor:
        return inputs[0].clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        views, gradients = saved[: len(saved) // 2], saved[len(saved) // 2 :]
        if torch.is_grad_enabled():
            gradients = [_Final.apply(*both) for both in zip(gradients, views, strict=True)]
        return None, *(slope * gradient for gradient in gradients), *(None for _ in views)


class _Final(torch.autograd.Function):
    """Marks a gradient as depending on its view, so that a second derivative fails instead of being zero."""

    generate_vmap_rule = True

    @staticmethod
    def forward(gradient: Tensor, view: Tensor) -> Tensor:
        return gradient.view_as(gradient)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> None:
        raise NotImplementedError("The Deep CCA loss has no second derivative here. EckartYoungLoss has one.")
