"""The published rule, with the numbers of its authors' package ``loss_adapted_plasticity``."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from losswright.losses._conventions import at_least_float32, is_learning, once_per_call
from losswright.losses._ranks import joins_ranks, sums_over_ranks
from losswright.losses.plasticity.ledger import Ledger, SourceIds, curves
from losswright.losses.plasticity.rows import (
    bookkeeping,
    check_pace,
    checked_mask,
    sparing,
    spread_over,
    totals_by,
    weight_curve,
)

_NO_SPREAD = 1e-8
# Equal losses must give a variance of 0 or less, however their squares were rounded.
_OVER_ROUNDING = 1 + 1e-14


class PlasticityState(NamedTuple):
    """What the published rule remembers of S sources. It starts as zeros."""

    history: Tensor
    """``(H, S)``: each source's last H mean losses, as a ring."""
    visits: Tensor
    """``(S,)``: the calls in which the source had a finite loss."""
    counter: Tensor
    """``(S,)``: its unreliability."""
    judged: Tensor
    """``(S,)``: whether it has been compared with others yet."""
    calls: Tensor


def plasticity_state(
    num_sources: int, history_length: int = 50, *, device: torch.device | str | None = None
) -> PlasticityState:
    """The state before any call. It is float64, because a spread is found by subtracting two squares."""
    check_pace(history_length)
    return PlasticityState(
        history=torch.zeros(int(history_length), num_sources, device=device, dtype=torch.float64),
        visits=torch.zeros(num_sources, device=device, dtype=torch.int64),
        counter=torch.zeros(num_sources, device=device, dtype=torch.float64),
        judged=torch.zeros(num_sources, device=device, dtype=torch.bool),
        calls=torch.zeros((), device=device, dtype=torch.int64),
    )


def loss_adapted_plasticity(
    state: PlasticityState,
    losses: Tensor,
    sources: Tensor,
    *,
    mask: Tensor | None = None,
    trusted: Tensor | None = None,
    warmup_iters: int = 100,
    depression_strength: float = 1,
    discrete_amount: float = 0.005,
    leniency: float = 1.0,
) -> tuple[Tensor, PlasticityState]:
    """The weighted losses ``(N, *)`` and the next state, for source indices ``(N,)`` in ``0..S-1``.

    A source's counter C rises by 1 when the mean of its last H mean losses is at least ``leniency`` standard
    deviations above that of the other sources, and falls otherwise. Its rows are multiplied by
    ``1 - tanh(depression_strength * discrete_amount * C)^2``. ``trusted``, ``(S,)`` booleans, holds C at 0.
    ``mask`` is as in :meth:`LossAdaptedPlasticity.forward`.

    >>> state, losses = plasticity_state(3, history_length=2), torch.tensor([1.0, 2.0, 4.0])
    >>> for _ in range(102):
    ...     weighted, state = loss_adapted_plasticity(state, losses, torch.arange(3), discrete_amount=0.5)
    >>> weighted
    tensor([1.0000, 2.0000, 1.6799])
    """
    losses, rate = _checked(losses), depression_strength * discrete_amount
    sources, (losses, kept) = spread_over(sources, losses), _without_padding(losses, mask)
    sums = totals_by(sources, losses, len(state.counter), kept)
    state = _advance(state, sums, trusted, warmup_iters, rate, leniency)
    return losses * weight_curve(rate * state.counter).to(losses).gather(0, sources).view_as(losses), state


class LossAdaptedPlasticity(nn.Module):
    """Replaces the class of this name in ``loss_adapted_plasticity``: see :func:`loss_adapted_plasticity`.

    It can mute a correctly labelled source that is hard to learn, which :class:`LAPLoss` does not.

    Args:
        device: where the state lives. ``None`` follows the losses.
        sources: every id, declared ahead. Any other is then an error in training, and with ``range(S)`` a
            call reads nothing on the host.
        trusted: the ids of sources held at weight 1.
        distributed: whether the ranks of ``torch.distributed`` share one state.

    >>> weighting = LossAdaptedPlasticity(history_length=2, warmup_iters=0, discrete_amount=0.5)
    >>> for _ in range(3):
    ...     weighted = weighting(torch.tensor([1.0, 2.0, 4.0]), ["ann", "bo", "cy"])
    >>> weighting.source_unreliability_
    {'ann': 0.0, 'bo': 0.0, 'cy': 2.0}
    """

    def __init__(
        self,
        history_length: int = 50,
        warmup_iters: int = 100,
        depression_strength: float = 1,
        discrete_amount: float = 0.005,
        leniency: float = 1.0,
        device: torch.device | str | None = None,
        *,
        sources: Iterable[Any] | None = None,
        trusted: Iterable[Any] | None = None,
        distributed: bool = True,
    ) -> None:
        super().__init__()
        check_pace(
            history_length,
            warmup_iters=warmup_iters,
            depression_strength=depression_strength,
            discrete_amount=discrete_amount,
            leniency=abs(leniency),
        )
        self.history_length, self.warmup_iters, self.leniency = history_length, warmup_iters, leniency
        self.depression_strength, self.discrete_amount = depression_strength, discrete_amount
        self.follows_losses, self.distributed = device is None, distributed
        self.ledger = Ledger(partial(plasticity_state, history_length=history_length), sources, trusted).to(
            device
        )

    def forward(
        self,
        losses: Tensor,
        sources: SourceIds,
        writer: Any = None,
        writer_prefix: str | None = None,
        *,
        mask: Tensor | None = None,
    ) -> Tensor:
        """Weigh ``losses``, ``(N, *)``. A TensorBoard ``writer`` gets three scalars a source in training.

        Where ``mask`` is 0 a loss is padding: it comes back as 0 and stays out of the state. Without a mask,
        and with several losses a row, those that are exactly 0 are taken for padding.
        """
        losses, kept = _without_padding(_checked(losses), mask)
        shared = joins_ranks(self, self.distributed)
        if not shared and not (is_learning(self) and losses.numel()):
            return losses * self.ledger.look_up(self._weights(), sources, losses)
        learn = partial(self._learn, losses, sources, kept, shared, writer, writer_prefix)
        return losses * once_per_call(self, learn, losses)

    @property
    def source_unreliability_(self) -> dict[str, float]:
        """Each source's counter, by its id as text."""
        counters = zip(map(str, self.ledger.ids), self.ledger.state.counter.tolist(), strict=True)
        return dict(sorted(counters))

    def report(self) -> list[dict[str, Any]]:
        """A record for each source. Its ``suspicion`` is how far its ``recent_loss`` is above ``threshold``."""
        state = self.ledger.state
        length = len(state.history)
        recent_loss = state.history.sum(0) / state.visits.clamp(max=length)
        _, _, mean, variance = _compared(state.history, self._weights() * (state.visits >= length))
        threshold = mean / length + self.leniency * (variance.relu() / length).sqrt()
        return self.ledger.report(self._weights(), recent_loss, recent_loss - threshold, threshold=threshold)

    def curves(self) -> dict[str, float]:
        """Each source's recent loss and weight, as a flat dictionary for a logger."""
        return curves(self.report())

    def _learn(
        self,
        losses: Tensor,
        sources: SourceIds,
        kept: Tensor | None,
        shared: bool,
        writer: Any,
        prefix: str | None,
    ) -> Tensor:
        """Move the state, and give each of ``losses`` its weight."""
        ledger, rate = self.ledger, self.depression_strength * self.discrete_amount
        if self.follows_losses:
            ledger.follow(losses)
        slots = ledger.enrol(sources, losses, shared)
        with bookkeeping(shared):
            before, sums = ledger.state, totals_by(slots, losses, len(ledger.ids), kept)
            sums = sums_over_ranks(sums)[0] if shared else sums
            state = _advance(before, sums, ledger.trusted, self.warmup_iters, rate, self.leniency)
            ledger.store(before, state, sums)
            weights = weight_curve(rate * state.counter).to(losses)
        if writer is not None:
            self._log(writer, prefix, slots if kept is None else slots[kept.flatten().to(slots.device)], sums)
        return weights.take(slots.to(losses.device).view_as(losses))

    def _weights(self) -> Tensor:
        return weight_curve(self.depression_strength * self.discrete_amount * self.ledger.state.counter)

    def _log(self, writer: Any, prefix: str | None, slots: Tensor, sums: Tensor) -> None:
        state = self.ledger.state
        step, folder = int(state.calls) - 1, "" if prefix is None else f"{prefix}/"
        present = ((sums[0] > 0).index_fill(0, slots, True)).nonzero()[:, 0]
        table = torch.stack([state.counter, self._weights(), sums[1] / sums[0]], 1)[present]
        for slot, values in zip(present.tolist(), table.tolist(), strict=True):
            for name, value in zip(("unreliability", "depression_multiplier", "loss"), values, strict=True):
                writer.add_scalar(f"{folder}{name}/source_{self.ledger.ids[slot]}", value, step)


def _checked(losses: Tensor) -> Tensor:
    if losses.ndim == 0 or not losses.is_floating_point():
        raise ValueError(
            f"losses must hold a floating-point value a row, got {losses.dtype} of shape "
            f"{tuple(losses.shape)}. Compute them with reduction='none'."
        )
    return at_least_float32(losses)


def _without_padding(losses: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """The losses with 0 for padding, and which are real. ``None`` if all are."""
    if mask is not None:
        kept = checked_mask(mask, losses)
        return losses.where(kept, 0), kept
    # ignore_index leaves zeros, and so does multiplying by a mask. With one loss a row they count, as they do
    # in the authors' package.
    return losses, losses != 0 if losses.shape[1:].numel() > 1 else None


def _advance(
    state: PlasticityState,
    sums: Tensor,
    trusted: Tensor | None,
    warmup_iters: int,
    rate: float,
    leniency: float,
) -> PlasticityState:
    length = state.history.shape[0]
    rows, total = sums.unbind()
    present, oldest = rows.bool(), (state.visits.long() % length).unsqueeze(0)
    history = state.history.scatter(0, oldest, (total / rows).where(present, state.history.gather(0, oldest)))
    visits = state.visits + present
    full = visits >= length

    own, weight, mean, variance = _compared(history, weight_curve(rate * state.counter) * full)
    margin = (own - mean).sub(variance.sqrt(), alpha=leniency * length**0.5)

    active = (present & full & (state.calls >= warmup_iters)).logical_and(weight)
    moves = active & (variance > length * _NO_SPREAD**2)
    counter = sparing(trusted, (state.counter + moves.copysign(margin)).relu())
    return PlasticityState(history, visits, counter, active.logical_or(state.judged), state.calls + 1)


def _compared(history: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each source's mean loss, and the other sources' total weight, mean and variance.

    Running sums would be ruined for good by one spike, so the history is summed afresh. To save operations
    it is not divided by H: the means and the variance are H times their size.
    """
    own = history.sum(0)
    moments = torch.stack([weights, weights * own, weights * (history * history).sum(0)])
    weight, mean, square = _sums_of_the_others(moments).unbind()
    mean = mean / weight
    return own, weight, mean, (square / weight).addcmul(mean, mean, value=-_OVER_ROUNDING / len(history))


def _sums_of_the_others(columns: Tensor) -> Tensor:
    """For each column, those before it plus those after it. The total minus a huge column would cancel."""
    padded = torch.constant_pad_nd(columns, (1, 1))
    return padded.cumsum(1)[:, :-2] + padded.flip(1).cumsum(1).flip(1)[:, 2:]
