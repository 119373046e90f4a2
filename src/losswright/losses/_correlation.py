"""Total canonical correlation and its gradient, in closed form.

Autograd through a decomposition divides by gaps between eigenvalues, and gives NaN where they tie. With
``L L' = S + ridge`` for each view, ``L1^-1 S12 L2^-T = U diag(s) V'``, ``A = L1^-T U`` and ``B = L2^-T V``,
the sum of ``s`` has the slopes ``A B'`` in S12, ``-A diag(s) A' / 2`` in S11 and ``-B diag(s) B' / 2`` in
S22. No gap appears in them. For a sum of powers, each component's part is times ``power * s^(power - 1)``.
"""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor

from losswright.losses._conventions import as_float64, to_device, without_autocast
from losswright.losses._moments import column_products
from losswright.losses._ranks import sums_over_ranks, weigh_for_ranks
from losswright.losses._views import add_ridge, answer_dtype, centre, ridge_rate

# eigh sees squares, so beside a singular value of 1 it cannot tell a smaller one than this from zero.
_RESOLUTION = 1e-7


def negative_correlation(
    views: Sequence[Tensor],
    epsilon: float,
    top_k: int | None,
    whiten: bool,
    power: float,
    *,
    joined: bool = False,
    eager: bool = False,
) -> Tensor:
    """Minus the sum over all pairs of views of their ``top_k`` canonical correlations, each to a power.

    ``eager`` promises that no tracer or transform is at work. The products over rows may then be tried in
    float32, and kept if that was precise enough.
    """
    dtype, widths = answer_dtype(views), [view.shape[1] for view in views]
    with without_autocast(views[0]):
        batch = None
        # A branch would make the host wait for a GPU, and ranks might take different ones.
        if eager and whiten and dtype == torch.float32 and views[0].is_cpu and not joined:
            batch = _measure(_side_by_side(views).float(), widths, epsilon, whiten, joined)
        if batch is None or not _float32_suffices(batch, epsilon):
            batch = _measure(as_float64(_side_by_side(views)), widths, epsilon, whiten, joined)
        pairs = [_canonical(batch, i, j, top_k) for i, j in combinations(range(len(views)), 2)]
        totals = [(pair.values if power == 1 else pair.values**power).sum() for pair in pairs]
        loss = to_device(reduce(torch.add, totals).neg(), views[0].device, dtype)
        if not torch.is_grad_enabled():
            return loss
        slope = _slope(pairs, len(views), epsilon, whiten, power)
    if eager:
        loss = _EagerWithSlope.apply(loss, batch.centred, slope, *views)
    else:
        # torch.compile refuses a Function that gets one tensor twice.
        loss = _WithSlope.apply(loss, batch.centred, slope, *[view.view_as(view) for view in views])
    return weigh_for_ranks(loss) if joined else loss


class _Batch(NamedTuple):
    """The centred views side by side, their products in blocks, and each one's ``L^-1`` if whitened."""

    centred: Tensor
    blocks: list[Sequence[Tensor]]
    whiteners: list[Tensor]


class _Pair(NamedTuple):
    """The canonical correlations of views i and j, and their directions: ``-A`` and ``B``."""

    i: int
    j: int
    values: Tensor
    left: Tensor
    right: Tensor


def _side_by_side(views: Sequence[Tensor]) -> Tensor:
    return torch.cat([view.detach() for view in views], 1)


def _measure(rows: Tensor, widths: list[int], epsilon: float, whiten: bool, joined: bool) -> _Batch:
    """The ridge is relative, so sums of products serve as well as covariances."""
    centred = centre(rows, joined, overwrite=True)[0]
    products = column_products(centred)
    if joined:
        (products,) = sums_over_ranks(products)
    blocks: list[Sequence[Tensor]] = [
        strip.split_with_sizes(widths, 1) for strip in products.split_with_sizes(widths)
    ]
    whiteners = [_whitener(blocks[i][i], epsilon) for i in range(len(widths))] if whiten else []
    return _Batch(centred, blocks, whiteners)


def _whitener(products: Tensor, epsilon: float) -> Tensor:
    width = products.shape[0]
    add_ridge(products.diagonal(), epsilon, width)
    # Unlike cholesky, cholesky_ex lets a NaN through without raising.
    factor = torch.linalg.cholesky_ex(products).L
    identity = torch.eye(width, dtype=factor.dtype, device=factor.device)
    return torch.linalg.solve_triangular(factor, identity, upper=False)


def _float32_suffices(batch: _Batch, epsilon: float) -> bool:
    """Whether no view has a direction so weak that rounding would invent correlation in it.

    The test is on the sum of the inverse eigenvalues. Cholesky pivots miss a weak direction that is spread
    over all columns, such as the one that layer normalisation removes.
    """
    for view, whitener in enumerate(batch.whiteners):
        width = whitener.shape[0]
        mean_variance = batch.blocks[view][view].trace().item() / width
        weakness = mean_variance * torch.linalg.vector_norm(whitener).item() ** 2
        if not (weakness < 1000 + 10 * width and weakness * epsilon < 0.5):
            return False
    return True


def _canonical(batch: _Batch, i: int, j: int, top_k: int | None) -> _Pair:
    cross, dtype = batch.blocks[i][j], batch.centred.dtype
    if cross.shape[0] < cross.shape[1]:
        return _canonical(batch, j, i, top_k)
    if not batch.whiteners:
        size = torch.linalg.vector_norm(cross).clamp(min=torch.finfo(dtype).tiny)
        left, values, right = _singular(cross / size, top_k)
        return _Pair(i, j, values * size, left, right)
    first, second = batch.whiteners[i], batch.whiteners[j].T
    left, values, right = _singular(first.mm(cross).mm(second), top_k)
    return _Pair(i, j, values, first.T.to(dtype).mm(left.to(dtype)), second.to(dtype).mm(right.to(dtype)))


def _singular(tall: Tensor, top_k: int | None) -> tuple[Tensor, Tensor, Tensor]:
    """``-U``, ``s`` and ``V`` by ``eigh``, which is twice as fast as ``svd``. Zero values get a zero U.

    ``eigh`` raises on NaN, for all of a ``vmap``'s members; the values get theirs back from ``tall``.
    """
    right = torch.linalg.eigh(tall.T.mm(tall).nan_to_num(0, 0, 0), "U").eigenvectors
    if top_k is not None:
        right = right[:, -top_k:]
    left = tall.mm(right)
    values = torch.linalg.vector_norm(left, dim=0)
    return left / torch.threshold(values, _RESOLUTION, math.inf).neg(), values, right


def _slope(pairs: list[_Pair], count: int, epsilon: float, whiten: bool, power: float) -> Tensor:
    """The matrix that, times the centred rows, gives the loss's gradient in them."""
    blocks: dict[tuple[int, int], Tensor] = {}
    for i, j, values, left, right in pairs:
        if power != 1:
            root = (power * values ** (power - 1)).sqrt().to(left.dtype)
            left, right = left * root, right * root
        blocks[i, j] = left.mm(right.T)
        blocks[j, i] = blocks[i, j].T
        values = values.to(left.dtype) if whiten else torch.zeros_like(values)
        for view, directions in (i, left), (j, right):
            own = (directions * values).mm(directions.T)
            blocks[view, view] = blocks[view, view] + own if (view, view) in blocks else own
    for view in range(count):
        # The ridge grows with the view's variance.
        diagonal = blocks[view, view].diagonal()
        diagonal.add_(diagonal.sum(), alpha=ridge_rate(epsilon, diagonal.shape[0]))
    return torch.cat([torch.cat([blocks[i, j] for j in range(count)], 1) for i in range(count)])


class _WithSlope(torch.autograd.Function):
    """``apply(loss, centred, slope, *views)`` is the loss, with the gradient ``centred @ slope``."""

    generate_vmap_rule = True

    @staticmethod
    def forward(*inputs: Tensor) -> Tensor:
        return inputs[0].clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        centred, slope, *views = ctx.saved_tensors
        with without_autocast(centred):
            gradient = to_device(centred.mm(slope * scale.to(slope.device)), scale.device, scale.dtype)
        if torch.is_grad_enabled():
            gradient = _Final.apply(gradient, *views)
        return None, None, None, *gradient.split_with_sizes([view.shape[1] for view in views], 1)


class _EagerWithSlope(torch.autograd.Function):
    """The same in the older form, which ``vmap`` refuses but which takes a fifth off a small batch's step."""

    @staticmethod
    def forward(ctx: Any, loss: Tensor, *saved: Tensor) -> Tensor:
        ctx.save_for_backward(*saved)
        return loss.clone()

    backward = staticmethod(_WithSlope.backward)


class _Final(torch.autograd.Function):
    """Marks a gradient as depending on the views, so that a second derivative fails instead of being zero."""

    generate_vmap_rule = True

    @staticmethod
    def forward(*inputs: Tensor) -> Tensor:
        return inputs[0].clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> None:
        raise NotImplementedError("The Deep CCA loss has no second derivative here. EckartYoungLoss has one.")
