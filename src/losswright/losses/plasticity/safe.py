"""The safe rule as pure functions: the published counter and weight curve, on fairer evidence."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from losswright.losses._conventions import without_autocast
from losswright.losses.plasticity.rows import check_pace, finite_part, spread_over, sum_by, weight_curve

# The weight stops falling at 0.0005, so that a mended source recovers.
_DEEPEST = 4.5
# In nats. One absurd row must not decide a source's fate.
_LARGEST_EVIDENCE = 10.0
# In nats. Once the peers' rows are learnt by heart their spread vanishes, and any source would stand out.
_SMALLEST_SPREAD = 0.2
# Standard errors by which the excess must clear the threshold, for sources that bring few rows.
_DOUBT = 1.0
# Keeps decaying sums off denormal numbers, which are slow, and divisors off zero.
_TINY = 1e-20


class LAPState(NamedTuple):
    """What the safe rule remembers of S sources and K strata. It starts as zeros."""

    cells: Tensor
    """``(2, K, S)``: the rows and their summed evidence, decayed at every call."""
    record: Tensor
    """``(4, S)``: rows and sums of evidence, its square and its excess, decayed when the source appears."""
    visits: Tensor
    """``(S,)``: the calls in which the source appeared."""
    depression: Tensor
    """``(S,)``: the counter times its step; the weight is ``1 - tanh(depression)^2``."""
    judged: Tensor
    """``(S,)``: whether the source has been compared with others yet."""
    calls: Tensor


def lap_state(num_sources: int, num_strata: int, *, device: torch.device | str | None = None) -> LAPState:
    """The state before any call. A stratum is a class, or a bin of the target."""
    return LAPState(
        cells=torch.zeros(2, num_strata, num_sources, device=device, dtype=torch.float32),
        record=torch.zeros(4, num_sources, device=device, dtype=torch.float32),
        visits=torch.zeros(num_sources, device=device, dtype=torch.float32),
        depression=torch.zeros(num_sources, device=device, dtype=torch.float32),
        judged=torch.zeros(num_sources, device=device, dtype=torch.bool),
        calls=torch.zeros((), device=device, dtype=torch.int64),
    )


def lap_weights(state: LAPState) -> Tensor:
    """Each source's weight, ``(S,)``. It is 1 until ``state.judged``."""
    return weight_curve(state.depression)


def lap_step(
    state: LAPState,
    evidence: Tensor,
    sources: Tensor,
    strata: Tensor,
    *,
    trusted: Tensor | None = None,
    history_length: int = 50,
    warmup_iters: int = 100,
    discrete_amount: float | Tensor = 0.005,
    leniency: float = 0.5,
    pool: Callable[..., list[Tensor]] | None = None,
) -> tuple[Tensor, LAPState]:
    """Weigh one batch: the rows' weights, shaped like ``evidence``, and the next state.

    A row's excess is its evidence minus the mean of the other sources' rows in its stratum, among which it
    counts itself once. A source is judged once it has appeared in ``history_length`` calls. From then on each
    appearance deepens its depression by ``discrete_amount`` if its mean excess, less one standard error, is
    above ``leniency`` times the other sources' standard deviation per row, and eases it otherwise.

    Args:
        evidence: ``(N, *)``, in nats, as from :func:`class_surprise`. NaN leaves a row out of the state.
        sources: indices in ``0..S-1``, ``(N,)`` or shaped like ``evidence``.
        strata: indices in ``0..K-1``, likewise.
        trusted: ``(S,)`` booleans, true for sources held at weight 1.
        warmup_iters: the calls before any source is judged.
        discrete_amount: one number, or ``(S,)``. The weight is 0.42 after ``1 / discrete_amount`` net steps.
        pool: maps tensors of this batch's sums to those of a larger batch, such as that of all ranks.

    >>> state, sources, strata = lap_state(3, 1), torch.arange(3), torch.zeros(3, dtype=torch.long)
    >>> for _ in range(400):
    ...     weights, state = lap_step(state, torch.tensor([0.0, 0.1, 2.0]), sources, strata)
    >>> weights
    tensor([1.0000, 1.0000, 0.1807])
    """
    check_pace(history_length, warmup_iters=warmup_iters, leniency=leniency)
    _, num_strata, num_sources = state.cells.shape
    if trusted is not None and (trusted.shape != (num_sources,) or trusted.dtype != torch.bool):
        raise ValueError(
            f"trusted must be {num_sources} booleans, one a source, got {trusted.dtype} of shape "
            f"{tuple(trusted.shape)}."
        )
    sources, strata = spread_over(sources, evidence), spread_over(strata, evidence, "strata")
    counted, values = finite_part(evidence.detach().to(state.cells.dtype))
    values = values.clamp(-_LARGEST_EVIDENCE, _LARGEST_EVIDENCE)
    weights, cell = lap_weights(state), sources.add(strata, alpha=num_sources)

    with without_autocast(weights):
        everyone = (state.cells @ weights).gather(1, strata.expand(2, -1))
    own = state.cells.flatten(1).gather(1, cell.expand(2, -1))
    peer_rows, peer_sum = everyone - own * weights.gather(0, sources)
    excess = (values * peer_rows - counted * peer_sum) / (peer_rows + 1)

    columns = torch.stack([counted, values, values * values, excess])
    cells = sum_by(cell, columns[:2], num_strata * num_sources, _TINY).view_as(state.cells)
    record = sum_by(sources, columns, num_sources, _TINY)
    if pool is not None:
        cells, record = pool(cells, record)
    present = record[0].clamp(max=1).round()
    record = record + state.record * (1 - present / history_length)
    visits = state.visits + present

    margin, has_peers = _margin(record, weights, leniency)
    judged = state.judged | ((visits >= history_length) & (state.calls >= warmup_iters) & has_peers)
    movement = present * judged * discrete_amount
    depression = (state.depression + movement.copysign(margin)).clamp(0, _DEEPEST)
    if trusted is not None:
        depression = depression.masked_fill(trusted, 0)

    cells = cells.add(state.cells, alpha=1 - 1 / history_length)
    state = LAPState(cells, record, visits, depression, judged, state.calls + 1)
    return lap_weights(state).gather(0, sources).view_as(evidence), state


def _margin(record: Tensor, weights: Tensor, leniency: float) -> tuple[Tensor, Tensor]:
    """How far each source's excess lies above its threshold, and whether any other source has been seen."""
    weighted = record[:3] * weights
    peers = weighted.sum(1, keepdim=True) - weighted
    _, peer_mean, peer_square = peers / peers[0].clamp(min=_TINY)
    _, mean, square, excess = record / record[0]
    spread = (peer_square - peer_mean * peer_mean).clamp(min=_SMALLEST_SPREAD**2).sqrt()
    error = ((square - mean * mean).abs() / record[0]).sqrt()
    # A regularised network is too unsure of easy rows, so a hard source exceeds them yet surprises no one.
    margin = torch.minimum(excess.sub(spread, alpha=leniency), mean)
    return margin.sub(error, alpha=_DOUBT), peers[0] > 1e-4
