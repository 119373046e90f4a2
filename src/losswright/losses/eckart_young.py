"""The Eckart-Young loss: Deep CCA for small batches, with no decomposition and an unbiased gradient.

Chapman, Wells and Lawry Aguila, "Unconstrained Stochastic CCA", 2024.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from losswright.losses._conventions import without_autocast
from losswright.losses._ranks import joins_ranks, place_among_ranks, sums_over_ranks
from losswright.losses._views import answer_dtype, centre, check_views, kept_rows


def eckart_young_loss(
    h1: Tensor, h2: Tensor, *more_views: Tensor, independent: Sequence[Tensor] | None = None
) -> Tensor:
    """``-2 tr(C) + tr(V V')``, whose minimum for two views is minus the sum of the squared correlations.

    ``C`` is the sum of ``Cov(h_i, h_j)`` over the ordered pairs ``i != j``, and ``V`` the sum of
    ``Cov(h_i)``. The product is unbiased only if ``V`` and ``V'`` come from different rows: by default the
    batch's first ``rows // 2`` and the rest, so shuffle the rows.

    Args:
        h1: ``(rows, d)``, the first view's embeddings.
        h2: ``(rows, d)``, the second view's, of the same items.
        more_views: further views of that shape.
        independent: every view's embeddings of another batch. ``V'`` then comes from it, and ``V`` from
            the whole of this one.

    Example:
        >>> h = torch.tensor([[0.5], [-0.5], [0.5], [-0.5]])
        >>> eckart_young_loss(h, h)
        tensor(-0.3333)
    """
    return _loss((h1, h2, *more_views), independent, joined=False)


class EckartYoungLoss(nn.Module):
    """:func:`eckart_young_loss` as a criterion, called with the same arguments.

    Args:
        distributed: under ``torch.distributed``, train on all ranks' rows, joined in the order of the ranks.

    Example:
        >>> left, right = nn.Linear(20, 50), nn.Linear(30, 50)
        >>> loss = EckartYoungLoss()(left(torch.randn(16, 20)), right(torch.randn(16, 30)))
        >>> loss.backward()
    """

    def __init__(self, *, distributed: bool = True) -> None:
        super().__init__()
        self.distributed = distributed

    def forward(
        self,
        h1: Tensor,
        h2: Tensor,
        *more_views: Tensor,
        independent: Sequence[Tensor] | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        """The loss. ``mask`` is that of ``DCCALoss``, and does not apply to ``independent``."""
        return _loss(kept_rows((h1, h2, *more_views), mask), independent, joins_ranks(self, self.distributed))


def _loss(views: Sequence[Tensor], independent: Sequence[Tensor] | None, joined: bool) -> Tensor:
    batch = _stack(views)
    if independent is None:
        start, rows = place_among_ranks(batch) if joined else (0, len(batch))
        if rows < 4:
            raise ValueError(
                f"The batch must have at least 4 rows, two for each half, got {rows}. Use drop_last=True, or "
                "pass a second batch as independent."
            )
        middle = max(rows // 2 - start, 0)
        first, second = batch[:middle], batch[middle:]
    else:
        if [view.shape[1:] for view in independent] != [view.shape[1:] for view in views]:
            raise ValueError(
                f"independent must hold {len(views)} views of {batch.shape[2]} columns, as the batch does, "
                f"got shapes {[tuple(view.shape) for view in independent]}."
            )
        first, second = batch, _stack(independent).to(batch.dtype)
    with without_autocast(batch):
        return (_within(first, joined) * _within(second, joined)).sum() - 2 * _between(batch, joined)


def _stack(views: Sequence[Tensor]) -> Tensor:
    """The views as ``(rows, views, columns)``."""
    check_views(views)
    if any(view.shape != views[0].shape for view in views):
        raise ValueError(
            f"The views must be equally wide, got {[view.shape[1] for view in views]} columns. Give every "
            "network the same number of outputs, or use DCCALoss."
        )
    dtype = answer_dtype(views)
    return torch.stack([view.to(dtype) for view in views], 1)


def _within(batch: Tensor, joined: bool) -> Tensor:
    centred, rows = centre(batch, joined)
    flat = centred.flatten(0, 1)
    return _as_covariance(flat.T @ flat, rows, joined)


def _between(batch: Tensor, joined: bool) -> Tensor:
    centred, rows = centre(batch, joined)
    others = centred.sum(1, keepdim=True) - centred
    return _as_covariance((centred * others).sum(), rows, joined)


def _as_covariance(products: Tensor, rows: int, joined: bool) -> Tensor:
    if rows < 2:
        raise ValueError(f"A batch must have at least 2 rows, got {rows}. Use drop_last=True.")
    return (sums_over_ranks(products)[0] if joined else products) / (rows - 1)
