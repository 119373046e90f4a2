"""Linear CCA of two or more views: it aligns Deep CCA's embeddings, and is the reference to beat."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from numbers import Integral
from typing import Self

import torch
from torch import Tensor, nn

from losswright.losses._conventions import (
    as_float64,
    at_least_float32,
    keeping_precision,
    to_device,
    without_autocast,
)
from losswright.losses._views import (
    add_ridge,
    answer_dtype,
    centre,
    check_epsilon,
    check_views,
    views_and_option,
)


class CCAProjection(nn.Module):
    """Maps each view into one shared space, in which column j of every view is the same component.

    :func:`fit_cca` makes it. Its ``state_dict`` holds plain tensors, ``mean_0``, ``weight_0``, ``mean_1``
    and so on, from which :meth:`from_state_dict` rebuilds it.

    Args:
        means: each view's ``(columns,)`` mean.
        weights: each view's ``(columns, k)`` directions.
    """

    def __init__(self, means: Sequence[Tensor], weights: Sequence[Tensor]) -> None:
        super().__init__()
        self.num_views = len(means)
        for view, (mean, weight) in enumerate(zip(means, weights, strict=True)):
            if mean.ndim != 1 or weight.shape != (len(mean), weights[0].shape[-1]):
                raise ValueError(
                    f"mean_{view} and weight_{view} must have shapes (columns,) and (columns, k), with one k "
                    f"for all views, got {tuple(mean.shape)} and {tuple(weight.shape)}."
                )
            for name, tensor in (("mean", mean), ("weight", weight)):
                own = tensor.detach().clone(memory_format=torch.contiguous_format)
                self.register_buffer(f"{name}_{view}", own)

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Tensor]) -> Self:
        """The projection whose ``state_dict`` this is."""
        views = range(max(len(state) // 2, 2))
        expected = [f"{name}_{view}" for view in views for name in ("mean", "weight")]
        if set(state) != set(expected):
            raise ValueError(f"state must have the keys {expected}, got {list(state)}.")
        return cls([state[key] for key in expected[::2]], [state[key] for key in expected[1::2]])

    def forward(self, *views: Tensor) -> tuple[Tensor, ...]:
        """Every view's ``(rows, k)`` projection."""
        if len(views) != self.num_views:
            raise ValueError(f"Expected {self.num_views} views, got {len(views)}. For one, call project.")
        return tuple(self.project(rows, view) for view, rows in enumerate(views))

    def project(self, rows: Tensor, view: int) -> Tensor:
        """The projection of one view's rows. Views count from 0."""
        if view not in range(self.num_views):
            raise ValueError(f"view must lie in 0..{self.num_views - 1}, got {view}.")
        mean, weight = self.get_buffer(f"mean_{view}"), self.get_buffer(f"weight_{view}")
        if rows.shape[-1:] != mean.shape:
            raise ValueError(
                f"View {view} must have {len(mean)} columns, got shape {tuple(rows.shape)}. Pass the views "
                "in the order in which they were fitted."
            )
        with without_autocast(rows):
            centred = at_least_float32(rows) - mean
            return centred @ weight.to(centred.dtype)

    def correlations(self, *views: Tensor) -> Tensor:
        """Each component's correlation on these rows, averaged over the pairs of views; 0 if it is constant.

        Their sum on held-out rows is the figure to report.
        """
        projections = self(*views)
        check_views(projections)
        units = [nn.functional.normalize(centre(as_float64(each))[0], dim=0) for each in projections]
        pairs = torch.stack([(a * b).sum(0) for a, b in combinations(units, 2)])
        return to_device(pairs.mean(0), projections[0].device, projections[0].dtype)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return super()._apply(keeping_precision(fn), recurse)


def fit_cca(
    h1: Tensor,
    h2: Tensor,
    *more_views: Tensor | int,
    k: int | None = None,
    epsilon: float | Sequence[float] = 1e-5,
) -> CCAProjection:
    """Fit a linear CCA on training rows: ``fit_cca(h1, h2, 10)``, or ``fit_cca(*views, k=10)``.

    The components are the leading eigenvectors of the whitened views' cross-covariances: classical CCA for
    two views, multiset CCA for more. They come strongest first, with unit variance on the training rows,
    and with the sign that makes each one's largest weight positive.

    Args:
        h1: ``(rows, d1)``, the first view.
        h2: ``(rows, d2)``, the second view of the same items.
        more_views: further views. A last number is ``k``.
        k: the number of components: by default the narrowest view's width, at most the second widest's,
            and always below the number of rows.
        epsilon: the ridge, as a share of a view's mean variance: one for all views or one for each. Views
            with about as many columns as rows, or more, need a large one; choose it on held-out rows.

    Example:
        >>> x = torch.randn(500, 6)
        >>> y = x[:, :2] + 0.01 * torch.randn(500, 2)
        >>> cca = fit_cca(x[:400], y[:400], 2)
        >>> cca.correlations(x[400:], y[400:]).sum().round(decimals=2)
        tensor(2.)
    """
    views, k = views_and_option((h1, h2, *more_views), k)
    check_views(views)
    k = _components(views, k)
    epsilons = list(epsilon) if isinstance(epsilon, Sequence) else [epsilon] * len(views)
    if len(epsilons) != len(views):
        raise ValueError(f"epsilon must be one number, or {len(views)}, one a view, got {len(epsilons)}.")
    for number, (view, each) in enumerate(zip(views, epsilons, strict=True), 1):
        check_epsilon(each)
        if not view.isfinite().all():
            raise ValueError(f"h{number} holds NaN or infinity. Drop those rows, or fill the gaps.")

    wide = [as_float64(view.detach()) for view in views]
    scores, whiteners = zip(*map(_whitened, wide, epsilons), strict=True)
    ranks = [score.shape[1] for score in scores]
    joint = torch.cat(scores, 1)
    across = (joint.T @ joint) * (1 - torch.block_diag(*(joint.new_ones(rank, rank) for rank in ranks)))
    leading = torch.linalg.eigh(across).eigenvectors[:, -k:].flip(1)
    weights = [
        whitener @ _with_unit_variance(part, score)
        for whitener, part, score in zip(whiteners, leading.split(ranks), scores, strict=True)
    ]
    stacked = torch.cat(weights)
    signs = stacked.gather(0, stacked.abs().argmax(0, keepdim=True)).sign()
    projection = CCAProjection([view.mean(0) for view in wide], [weight * signs for weight in weights])
    return projection.to(h1.device, answer_dtype(views))


def _components(views: Sequence[Tensor], k: int | None) -> int:
    rows, widths = len(views[0]), sorted(view.shape[1] for view in views)
    if rows < 2:
        raise ValueError(f"The views must have at least 2 rows, got {rows}.")
    most = min(widths[-2], rows - 1)
    if k is None:
        return min(widths[0], most)
    if not isinstance(k, Integral) or not 1 <= k <= most:
        raise ValueError(
            f"k must be a whole number in 1..{most} for {rows} rows of widths {widths}, got {k}."
        )
    return k


def _whitened(view: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """The whitened view and the matrix that gives it. By a thin SVD, so that wide views stay cheap."""
    left, values, right = torch.linalg.svd(centre(view)[0], full_matrices=False)
    scales = add_ridge(values.square(), epsilon, view.shape[1]).rsqrt()
    return left * (values * scales), right.T * scales


def _with_unit_variance(directions: Tensor, scores: Tensor) -> Tensor:
    """A view that has no part in a component gets zero weights, not magnified rounding error."""
    spreads = (scores @ directions).std(0)
    return directions * torch.where(spreads * len(scores) ** 0.5 > 1e-8, spreads.reciprocal(), 0)
