"""The safe rule as pure functions: the published counter and weight curve, on fairer evidence."""

from typing import NamedTuple

import torch
from torch import Tensor

from losswright.losses.plasticity.blame import blame
from losswright.losses.plasticity.evidence import GROUPS, Evidence
from losswright.losses.plasticity.rows import Pool, check_pace, sparing, spread_over, sum_by, weight_curve

# The weight stops falling at 0.0005, so that a mended source recovers.
_DEEPEST = 4.5
# In nats. One absurd row must not decide a source's fate.
_LARGEST_SURPRISE, _LARGEST_LOSS = 10.0, 30.0
# Keeps decaying sums off denormal numbers, which are slow.
_TINY = 1e-20
# Means over H calls hardly move in a tenth of that time.
_VERDICTS_A_HISTORY = 10


class LAPState(NamedTuple):
    """What the safe rule remembers of S sources and K classes. It starts as zeros."""

    sums: Tensor
    """``(7, GROUPS, S)``, decayed when the source appears. By the label's group: the rows, the loss to report,
    the surprise, its square, the evidence's loss and its chance loss. Last, each group's predicted rows."""
    class_rows: Tensor
    """``(K,)``: how often each class has been a label."""
    visits: Tensor
    """``(S,)``: the calls in which the source appeared."""
    depression: Tensor
    """``(S,)``: the counter times its step; the weight is ``1 - tanh(depression)^2``."""
    direction: Tensor
    """``(S,)``: the latest verdict, 1 to deepen the depression and -1 to ease it. It is 0 before the first."""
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
        sums=torch.zeros(7, GROUPS, num_sources, device=device, dtype=dtype),
        class_rows=torch.zeros(num_strata, device=device, dtype=dtype),
        visits=torch.zeros(num_sources, device=device, dtype=dtype),
        depression=torch.zeros(num_sources, device=device, dtype=dtype),
        direction=torch.zeros(num_sources, device=device, dtype=dtype),
        judged=torch.zeros(num_sources, device=device, dtype=torch.bool),
        calls=torch.zeros((), device=device, dtype=torch.int64),
    )


def lap_weights(state: LAPState) -> Tensor:
    """Each source's weight, ``(S,)``. It is 1 until ``state.judged``."""
    return weight_curve(state.depression)


def lap_step(
    state: LAPState,
    evidence: Evidence | Tensor,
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

    A source is judged once it has appeared in ``history_length`` calls. From then on each appearance deepens
    its depression by ``discrete_amount`` if its rows are more surprising than the other sources' rows with
    like labels, by more than :func:`blame` allows, and eases it otherwise. The verdicts are renewed ten
    times in ``history_length`` calls.

    Args:
        evidence: from :func:`class_surprise`, :func:`tag_surprise` or :func:`value_surprise`, or a surprise
            of your own in nats, ``(N, *)``. A NaN surprise leaves its row out of the state.
        sources: indices in ``0..S-1``, ``(N,)`` or shaped like the surprise.
        strata: indices in ``0..K-1``, likewise. By default the evidence's own, or else one for all rows.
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
    surprise = evidence if isinstance(evidence, Tensor) else evidence.surprise
    sources = spread_over(sources, surprise)
    strata = None if strata is None else spread_over(strata, surprise, "strata")
    batch = sum_batch(state, evidence, sources, strata, pool=pool)
    state = advance(state, batch, trusted, history_length, warmup_iters, discrete_amount, leniency)
    return lap_weights(state).gather(0, sources).view_as(surprise), state


class BatchSums(NamedTuple):
    """What one batch brings to the state."""

    sums: Tensor
    totals: Tensor
    """``(2, S)``: the rows, and their loss to report."""
    class_rows: Tensor
    """With those of the earlier batches."""
    surprise_alone: bool


def sum_batch(
    state: LAPState,
    evidence: Evidence | Tensor,
    sources: Tensor,
    strata: Tensor | None,
    reported: Tensor | None = None,
    pool: Pool | None = None,
) -> BatchSums:
    """Sum up the evidence. The other arguments are flat, and a row counts if all its values are finite."""
    surprise_alone = isinstance(evidence, Tensor)
    if isinstance(evidence, Tensor):
        nothing, first = torch.zeros_like(evidence), torch.zeros_like(evidence, dtype=torch.int64)
        evidence = Evidence(evidence.detach(), nothing, nothing, first, first[..., None], nothing[..., None])
    strata = evidence.strata.flatten() if strata is None else strata
    known, dtype, num_sources = state.class_rows, state.sums.dtype, state.sums.shape[-1]
    if evidence.chance is not None:
        chance = evidence.chance.flatten()
    elif evidence.num_classes == known.shape[0]:
        chance = known.sum().log1p() - known.gather(0, strata).log1p()
    else:
        raise ValueError(
            f"input has {evidence.num_classes} classes, but the state has {len(known)}. Put classes on "
            "axis 1, and give each output of the network its own state."
        )

    surprise, loss = evidence.surprise.flatten(), evidence.loss.flatten()
    reported = loss if reported is None else reported
    both = surprise + reported
    counted = both.nan_to_num(0, 0, 0) == both
    clipped = surprise.clamp(-_LARGEST_SURPRISE, _LARGEST_SURPRISE)
    loss = (loss - surprise + clipped).clamp(0, _LARGEST_LOSS)  # their difference is still the entropy
    columns = [torch.ones_like(loss), reported, clipped, clipped * clipped, loss]
    rows = torch.stack([*columns, chance.to(loss.dtype)]).where(counted, 0).to(dtype)
    groups = strata if 0 < evidence.num_classes <= GROUPS else strata % GROUPS
    by_label = sum_by(sources.add(groups, alpha=num_sources), rows, GROUPS * num_sources, _TINY)

    a_row = (*evidence.surprise.shape, 1)
    cells = sources.view(a_row).add(evidence.predicted_groups, alpha=num_sources).flatten()
    probabilities = evidence.probabilities.where(counted.view(a_row), 0).reshape(1, -1).to(dtype)
    predicted = sum_by(cells, probabilities, GROUPS * num_sources, _TINY)

    sums, class_rows = torch.cat([by_label, predicted]).view_as(state.sums), known
    if evidence.chance is None:
        class_rows = (torch.zeros_like(known) if pool else known).scatter_add(0, strata, rows[0])
        class_rows = known + pool(class_rows)[0] if pool else class_rows
    sums = pool(sums)[0] if pool else sums
    return BatchSums(sums, sums[:2].sum(1), class_rows, surprise_alone)


def advance(
    state: LAPState,
    batch: BatchSums,
    trusted: Tensor | None,
    history_length: int,
    warmup_iters: int,
    discrete_amount: float | Tensor,
    leniency: float,
    calls: int | None = None,
) -> LAPState:
    """The next state. A caller that knows ``state.calls`` spares the verdicts that would go unused."""
    present = batch.totals[0].round().sign()
    sums = batch.sums.addcmul(state.sums, torch.rsub(present, 1, alpha=1 / history_length))
    visits, direction, judged = state.visits + present, state.direction, state.judged

    period = max(history_length // _VERDICTS_A_HISTORY, 1)
    if calls is None or calls % period == 0:
        verdict = blame(sums, lap_weights(state), leniency, len(state.class_rows), batch.surprise_alone)
        due = state.calls % period == 0
        ready = (visits >= history_length) & verdict.has_peers & (due & (state.calls >= warmup_iters))
        judged = ready.logical_or(judged)
        direction = judged.to(sums.dtype).copysign(verdict.suspicion).where(due, direction)

    depression = sparing(
        trusted, state.depression.addcmul(present, direction * discrete_amount).clamp(0, _DEEPEST)
    )
    return LAPState(sums, batch.class_rows, visits, depression, direction, judged, state.calls + 1)
