"""The safe rule as pure functions: the published counter and weight curve, on fairer evidence."""

from typing import NamedTuple

import torch
from torch import Tensor

from losswright.losses._conventions import without_autocast
from losswright.losses.plasticity.blame import blame
from losswright.losses.plasticity.evidence import ClassEvidence, Evidence, ValueEvidence
from losswright.losses.plasticity.rows import (
    Pool,
    check_pace,
    finite_part,
    sparing,
    spread_over,
    sum_by,
    weight_curve,
)

# The weight stops falling at 0.0005, so that a mended source recovers.
_DEEPEST = 4.5
# In nats. One absurd row must not decide a source's fate.
_LARGEST_EVIDENCE = 10.0
# In standard deviations of the target, for predictions.
_FURTHEST = 10.0
# Keeps decaying sums off denormal numbers, which are slow, and divisors off zero.
_TINY = 1e-20


class LAPState(NamedTuple):
    """What the safe rule remembers of S sources and K strata. It starts as zeros."""

    cells: Tensor
    """``(2, K, S)``: the rows and their summed evidence, decayed at every call."""
    record: Tensor
    """``(4, S)``: rows and sums of evidence, its square and its excess, decayed when the source appears."""
    outputs: Tensor
    """``(2, K, S)``: sums of logits and residuals, or of predictions and their squares, decayed likewise."""
    visits: Tensor
    """``(S,)``: the calls in which the source appeared."""
    depression: Tensor
    """``(S,)``: the counter times its step; the weight is ``1 - tanh(depression)^2``."""
    judged: Tensor
    """``(S,)``: whether the source has been compared with others yet."""
    calls: Tensor


def lap_state(
    num_sources: int,
    num_strata: int,
    *,
    device: torch.device | str | None = None,
    dtype: torch.dtype = torch.float32,
) -> LAPState:
    """The state before any call. A stratum is a class; regression has one."""
    return LAPState(
        cells=torch.zeros(2, num_strata, num_sources, device=device, dtype=dtype),
        record=torch.zeros(4, num_sources, device=device, dtype=dtype),
        outputs=torch.zeros(2, num_strata, num_sources, device=device, dtype=dtype),
        visits=torch.zeros(num_sources, device=device, dtype=dtype),
        depression=torch.zeros(num_sources, device=device, dtype=dtype),
        judged=torch.zeros(num_sources, device=device, dtype=torch.bool),
        calls=torch.zeros((), device=device, dtype=torch.int64),
    )


def lap_weights(state: LAPState) -> Tensor:
    """Each source's weight, ``(S,)``. It is 1 until ``state.judged``."""
    return weight_curve(state.depression)


def lap_step(
    state: LAPState,
    evidence: Evidence,
    sources: Tensor,
    strata: Tensor | None = None,
    *,
    trusted: Tensor | None = None,
    history_length: int = 50,
    warmup_iters: int = 100,
    discrete_amount: float | Tensor = 0.005,
    leniency: float = 0.5,
    pool: Pool | None = None,
) -> tuple[Tensor, LAPState]:
    """Weigh one batch: the rows' weights, shaped like the surprise, and the next state.

    A row's excess is its surprise minus the mean of the other sources' rows in its stratum, among which it
    counts itself once. A source is judged once it has appeared in ``history_length`` calls. From then on each
    appearance deepens its depression by ``discrete_amount`` if its mean excess, less what :func:`blame`
    excuses, is above a threshold, and eases it otherwise. The threshold is ``leniency`` times the other
    sources' standard deviation per row; in regression, times the error that their predictions remove.

    Args:
        evidence: from :func:`class_surprise` or :func:`value_surprise`, or a surprise of your own in nats,
            ``(N, *)``. A NaN surprise leaves its row out of the state.
        sources: indices in ``0..S-1``, ``(N,)`` or shaped like the surprise.
        strata: indices in ``0..K-1``, likewise. ``None``, as in regression, is one stratum.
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
    surprise = evidence if isinstance(evidence, Tensor) else evidence.surprise
    sources = spread_over(sources, surprise)
    strata = torch.zeros_like(sources) if strata is None else spread_over(strata, surprise, "strata")
    weights = lap_weights(state)
    counted, values = finite_part(surprise.detach().to(weights.dtype))
    values = values.clamp(-_LARGEST_EVIDENCE, _LARGEST_EVIDENCE)
    cell = sources.add(strata, alpha=num_sources)

    with without_autocast(weights):
        everyone = (state.cells @ weights).gather(1, strata.expand(2, -1))
    own = state.cells.flatten(1).gather(1, cell.expand(2, -1))
    peer_rows, peer_sum = everyone - own * weights.gather(0, sources)
    excess = (values * peer_rows - counted * peer_sum) / (peer_rows + 1)

    batch = torch.stack([counted, values, values * values, excess])
    cells = sum_by(cell, batch[:2], num_strata * num_sources, _TINY).view_as(state.cells)
    record = sum_by(sources, batch, num_sources, _TINY)
    outputs = _sum_outputs(evidence, sources.masked_fill(counted == 0, num_sources), state.outputs)
    if pool is not None:
        cells, record, outputs = pool(cells, record, outputs)
    present = record[0].clamp(max=1).round()
    decay = 1 - present / history_length
    cells = cells.add(state.cells, alpha=1 - 1 / history_length)
    record, outputs = record + state.record * decay, outputs + state.outputs * decay
    visits = state.visits + present

    margin, has_peers = blame(evidence, record, outputs, weights, leniency)
    judged = state.judged | ((visits >= history_length) & (state.calls >= warmup_iters) & has_peers)
    movement = (present * judged * discrete_amount).copysign(margin)
    depression = sparing(trusted, (state.depression + movement).clamp(0, _DEEPEST))

    state = LAPState(cells, record, outputs, visits, depression, judged, state.calls + 1)
    return lap_weights(state).gather(0, sources).view_as(surprise), state


def _sum_outputs(evidence: Evidence, sources: Tensor, like: Tensor) -> Tensor:
    """This batch's part of ``LAPState.outputs``. Rows that do not count come with the source S."""
    if isinstance(evidence, ClassEvidence):
        if evidence.logits.shape[1] != like.shape[1]:
            raise ValueError(
                f"input has {evidence.logits.shape[1]} classes, but the state has {like.shape[1]}. "
                "Put classes on axis 1, and give each output of the network its own state."
            )
        parts = [part.movedim(1, 0).flatten(1) for part in (evidence.logits, evidence.residuals)]
    elif isinstance(evidence, ValueEvidence):
        bounded = evidence.predictions.reshape(1, -1).clamp(-_FURTHEST, _FURTHEST)
        parts = [bounded, bounded * bounded]
    else:
        return torch.zeros_like(like)
    sums = [sum_by(sources, part, like.shape[2] + 1, _TINY) for part in parts]
    return torch.stack(sums)[..., :-1].to(like.dtype)
