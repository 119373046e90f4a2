"""Deep CCA: trains networks to embed several views of the same items so that the embeddings correlate.

Andrew, Arora, Bilmes and Livescu, "Deep Canonical Correlation Analysis", ICML 2013.
"""

import math
import warnings
from collections.abc import Sequence
from numbers import Integral

from torch import Tensor, nn

from losswright.losses._conventions import is_eager
from losswright.losses._correlation import negative_correlation
from losswright.losses._ranks import joins_ranks, place_among_ranks
from losswright.losses._views import check_epsilon, check_views, kept_rows, views_and_option
from losswright.losses.eckart_young import EckartYoungLoss, eckart_young_loss
from losswright.losses.linear_cca import CCAProjection, fit_cca

__all__ = ["CCAProjection", "DCCALoss", "EckartYoungLoss", "dcca_loss", "eckart_young_loss", "fit_cca"]

_SMALL_BATCH_REMEDY = (
    "Use larger batches (drop_last=True drops a short last one), narrower embeddings, or EckartYoungLoss, "
    "which suits small batches."
)


def dcca_loss(
    h1: Tensor,
    h2: Tensor,
    *more_views: Tensor | float,
    epsilon: float = 1e-5,
    top_k: int | None = None,
    whiten: bool = True,
    power: float = 1,
) -> Tensor:
    """Minus the sum of the singular values of ``S11^(-1/2) S12 S22^(-1/2)``: the total canonical correlation.

    ``S`` are the batch's covariances. The paper's ridge on S11 and S22 is absolute; this one is relative,
    so the loss does not depend on the embeddings' scale. Computed in float64, with a closed-form gradient
    that stays finite when units die or eigenvalues tie. A NaN in a view gives NaN and does not raise.

    Args:
        h1: ``(rows, d1)``, the first view's embeddings.
        h2: ``(rows, d2)``, the second view's, of the same items.
        more_views: further views; the loss is the sum over all pairs. A last number is ``epsilon``.
        epsilon: the ridge, as a share of each view's mean variance.
        top_k: count only this many of each pair's largest correlations.
        whiten: if False, minus the sum of the singular values of the centred ``h1' h2``. That shortcut
            measures covariance, so it has no lower bound and rewards large outputs.
        power: raise each correlation to this power before the sum. The paper's is 1; 2 often trains better.

    Example:
        >>> import torch
        >>> h1 = torch.tensor([[1.0, 0], [0, 2], [1, 1], [3, -1], [2, 2]])
        >>> h2 = torch.tensor([[2.0, 1], [0, 1], [1, 3], [4, 0], [1, 1]])
        >>> dcca_loss(h1, h2)
        tensor(-1.1890)
    """
    views, epsilon = views_and_option((h1, h2, *more_views), epsilon)
    _check_options(epsilon, top_k, power)
    check_views(views)
    _check_sizes(views, len(h1), top_k, whiten)
    return negative_correlation(views, epsilon, top_k, whiten, power)


class DCCALoss(nn.Module):
    """:func:`dcca_loss` as a criterion, called as ``criterion(h1, h2, *more_views)``.

    It warns once if the batch is so small that chance explains most of the loss. On the CPU it is the
    faster of the two, since it uses float32 for the batches on which that is safe.

    Args:
        epsilon: the ridge, as a share of each view's mean variance.
        top_k: count only this many of each pair's largest correlations.
        whiten: if False, use the unbounded shortcut that :func:`dcca_loss` describes.
        power: raise each correlation to this power before the sum.
        distributed: under ``torch.distributed``, train on the correlations over all ranks' rows.

    Example:
        >>> import torch
        >>> left, right = nn.Linear(20, 4), nn.Linear(30, 4)
        >>> loss = DCCALoss()(left(torch.randn(256, 20)), right(torch.randn(256, 30)))
        >>> loss.backward()
    """

    def __init__(
        self,
        epsilon: float = 1e-5,
        *,
        top_k: int | None = None,
        whiten: bool = True,
        power: float = 1,
        distributed: bool = True,
    ) -> None:
        super().__init__()
        _check_options(epsilon, top_k, power)
        self.epsilon = epsilon
        self.top_k = top_k
        self.whiten = whiten
        self.power = power
        self.distributed = distributed
        self._warned = False

    def forward(self, h1: Tensor, h2: Tensor, *more_views: Tensor, mask: Tensor | None = None) -> Tensor:
        """The loss. With a ``mask``, the views are ``(*mask.shape, columns)`` and only its True rows count."""
        views = kept_rows((h1, h2, *more_views), mask)
        check_views(views)
        joined = joins_ranks(self, self.distributed)
        rows = place_among_ranks(views[0])[1] if joined else len(views[0])
        _check_sizes(views, rows, self.top_k, self.whiten)
        eager = is_eager()
        if eager and self.whiten and not self._warned:
            self._warn_of_chance(rows, max(view.shape[1] for view in views))
        return negative_correlation(
            views, self.epsilon, self.top_k, self.whiten, self.power, joined=joined, eager=eager
        )

    def extra_repr(self) -> str:
        return f"epsilon={self.epsilon}, top_k={self.top_k}, whiten={self.whiten}, power={self.power}"

    def _warn_of_chance(self, rows: int, width: int) -> None:
        chance = 0.85 * math.sqrt(width / rows)
        if chance > 0.5:
            self._warned = True
            warnings.warn(
                f"With {rows} rows of {width} columns, unrelated views reach a mean correlation of about "
                f"{chance:.2f} by chance. {_SMALL_BATCH_REMEDY}",
                stacklevel=5,
            )


def _check_options(epsilon: float, top_k: int | None, power: float) -> None:
    check_epsilon(epsilon)
    if not 1 <= power < math.inf:
        raise ValueError(f"power must be a number of 1 or more, got {power}.")
    if top_k is not None and (not isinstance(top_k, Integral) or top_k < 1):
        raise ValueError(f"top_k must be a whole number from 1, or None for all correlations, got {top_k}.")


def _check_sizes(views: Sequence[Tensor], rows: int, top_k: int | None, whiten: bool) -> None:
    widths = [view.shape[1] for view in views]
    if top_k is not None and top_k > min(widths):
        raise ValueError(f"top_k must be at most {min(widths)}, the narrowest view's width, got {top_k}.")
    if whiten and rows <= max(widths) + 1:
        raise ValueError(
            f"The batch must have more than {max(widths) + 1} rows for {max(widths)} columns, got {rows}: "
            f"every correlation would be 1 whatever the data. {_SMALL_BATCH_REMEDY}"
        )
