"""The safe rule around any per-row criterion."""

from collections.abc import Callable, Iterable
from typing import Any, Self, get_args

import torch
from torch import Tensor, nn

from losswright.losses._conventions import (
    Reduction,
    at_least_float32,
    is_learning,
    keeping_precision,
    reduce_rows,
    without_autocast,
)
from losswright.losses._ranks import joins_ranks, sums_over_ranks
from losswright.losses.plasticity.criteria import (
    Outputs,
    checked_shares,
    count_strata,
    guess_outputs,
    predicted_values,
)
from losswright.losses.plasticity.evidence import (
    Evidence,
    class_surprise,
    score_surprise,
    value_strata,
    value_surprise,
)
from losswright.losses.plasticity.ledger import Ledger, SourceIds
from losswright.losses.plasticity.rows import Pool, check_pace, totals_by
from losswright.losses.plasticity.safe import lap_state, lap_step, lap_weights
from losswright.losses.plasticity.scale import RunningScale


class LAPLoss(nn.Module):
    """A criterion whose rows are weighted by how reliable their source has been: see :func:`lap_step`.

    Args:
        criterion: any ``criterion(input, target, ...)`` that gives a loss for each row.
        outputs: what ``input`` holds, which decides the evidence: logits of ``"classes"``, ``"binary"``
            logits, predicted ``"values"``, or other ``"scores"`` that grow as the network gets surer. By
            default the criterion's type tells, or else the shapes.
        sources: every id, declared ahead. Any other is then an error in training, and with ``range(S)`` a
            call reads nothing on the host.
        trusted: the ids of sources held at weight 1.
        distributed: whether the ranks of ``torch.distributed`` share one state.

    The other settings are those of :class:`LossAdaptedPlasticity`. With every weight at 1 the loss is the
    criterion's own under ``reduction``, its class weights and ``ignore_index`` included.

    >>> criterion = LAPLoss(nn.CrossEntropyLoss(reduction="none"))
    >>> logits = torch.tensor([[2.0, 0.0], [0.0, 2.0]] * 3, requires_grad=True)
    >>> target, sources = torch.tensor([0, 1, 0, 1, 1, 0]), ["ann", "ann", "bo", "bo", "cy", "cy"]
    >>> for _ in range(400):
    ...     loss = criterion(logits, target, sources)
    >>> {row["source"]: round(row["weight"], 2) for row in criterion.report()}
    {'ann': 1.0, 'bo': 1.0, 'cy': 0.18}
    """

    def __init__(
        self,
        criterion: Callable[..., Tensor],
        *,
        history_length: int = 50,
        warmup_iters: int = 100,
        depression_strength: float = 1,
        discrete_amount: float = 0.005,
        leniency: float = 0.5,
        outputs: Outputs | None = None,
        sources: Iterable[Any] | None = None,
        trusted: Iterable[Any] | None = None,
        reduction: Reduction = "mean",
        distributed: bool = True,
    ) -> None:
        super().__init__()
        check_pace(
            history_length,
            warmup_iters=warmup_iters,
            depression_strength=depression_strength,
            discrete_amount=discrete_amount,
            leniency=leniency,
        )
        if not callable(criterion) or isinstance(criterion, type):
            raise ValueError(f"criterion must be like nn.MSELoss(reduction='none'), got {criterion!r}.")
        if (found := getattr(criterion, "reduction", "none")) != "none":
            raise ValueError(
                f"criterion must give a loss a row, got {found!r}. Build it with reduction='none'."
            )
        if outputs not in (None, *get_args(Outputs)):
            raise ValueError(f"outputs must be None or one of {get_args(Outputs)}, got {outputs!r}.")
        self.criterion, self.outputs = criterion, outputs
        self.history_length, self.warmup_iters, self.leniency = history_length, warmup_iters, leniency
        self.depression_strength, self.discrete_amount = depression_strength, discrete_amount
        self.reduction, self.distributed = reduction, distributed
        self.ledger = Ledger(lap_state(0, 0, dtype=torch.float64), sources, trusted)
        self.scale = RunningScale(history_length)

    def forward(
        self, input: Tensor, target: Tensor, sources: SourceIds, *args: Any, **options: Any
    ) -> Tensor:
        """The loss. ``sources`` has an id for each row or each loss; the rest goes to the criterion."""
        input, target = (
            at_least_float32(input),
            at_least_float32(target) if target.is_floating_point() else target,
        )

        def losses_of(scores: Tensor) -> Tensor:
            with without_autocast(scores):
                return self.criterion(scores, target, *args, **options)

        outputs = self.outputs or guess_outputs(self.criterion, input, target)
        shares = checked_shares(self.criterion, outputs, input, target)
        losses = at_least_float32(losses_of(input))
        if losses.ndim == 0 or len(losses) != len(input):
            raise ValueError(
                f"criterion must give a loss for each of the {len(input)} rows, got shape "
                f"{tuple(losses.shape)}. Use reduction='none'."
            )

        shared = joins_ranks(self, self.distributed)
        if shared or (is_learning(self) and losses.numel()):
            with torch.no_grad():
                weights = self._learn(outputs, losses_of, input, target, sources, losses, shares, shared)
        else:
            weights = self.ledger.look_up(lap_weights(self.ledger.state), sources, losses)

        if shares is None or shares.shape != losses.shape or self.reduction != "mean":
            return reduce_rows(losses * weights, self.reduction)
        total = shares.to(losses).sum()
        return (losses * weights).sum() / torch.where(total > 0, total, 1)

    def report(self) -> list[dict[str, Any]]:
        """For each source: ``source``, ``rows`` seen, their ``mean_loss``, ``weight`` and ``judged``."""
        return self.ledger.report(lap_weights(self.ledger.state))

    def _learn(
        self,
        outputs: Outputs,
        losses_of: Callable[[Tensor], Tensor],
        input: Tensor,
        target: Tensor,
        sources: SourceIds,
        losses: Tensor,
        shares: Tensor | None,
        shared: bool,
    ) -> Tensor:
        """Move the state, and give each of ``losses`` its weight."""
        ledger, pool = self.ledger, sums_over_ranks if shared else None
        ledger.follow(losses)
        self._expect_strata(count_strata(outputs, input))
        slots = ledger.enrol(sources, losses, shared).view_as(losses)

        # A criterion may have reduced trailing axes that the target, and so the evidence, still has.
        rows = losses.shape if outputs == "scores" else _rows_of(outputs, input, target)
        counts = _widened(losses.isfinite(), rows)
        counts = (counts if shares is None else counts & (shares != 0)).to(slots.device)
        row_slots = _widened(slots, rows)
        say = lap_weights(ledger.state)[row_slots] * counts
        evidence, strata = self._evidence(outputs, losses_of, input, target, say, pool)
        if isinstance(evidence, Tensor):
            evidence = evidence.where(counts, torch.nan)
        else:
            evidence = evidence._replace(surprise=evidence.surprise.where(counts, torch.nan))

        _, state = lap_step(
            ledger.state,
            evidence,
            row_slots,
            strata,
            trusted=ledger.trusted,
            history_length=self.history_length,
            warmup_iters=self.warmup_iters,
            discrete_amount=self.depression_strength * self.discrete_amount,
            leniency=self.leniency,
            pool=pool,
        )
        seen = losses.to(slots.device).where(counts, torch.nan) if rows == losses.shape else losses
        totals = totals_by(slots.flatten(), seen, len(ledger.ids))
        ledger.store(state, pool(totals)[0] if pool else totals)
        return lap_weights(state)[slots].to(losses)

    def _evidence(
        self,
        outputs: Outputs,
        losses_of: Callable[[Tensor], Tensor],
        input: Tensor,
        target: Tensor,
        say: Tensor,
        pool: Pool | None,
    ) -> tuple[Evidence, Tensor | None]:
        """The evidence and the strata. ``say`` is each row's weight so far, 0 if it does not count."""
        device = say.device
        if outputs == "scores":
            surprise = score_surprise(losses_of, input).to(device)
            if target.shape != say.shape:
                return surprise, None
            return surprise, value_strata(self.scale.update(target.to(device), say, pool)(target))
        if outputs == "values":
            standardise = self.scale.update(target.to(device), say, pool)
            return value_surprise(
                standardise(predicted_values(self.criterion, input)), standardise(target)
            ), None
        input, target = input.to(device), target.to(device)
        if outputs == "binary":
            input = torch.stack([torch.zeros_like(input), input], 1)
            target = torch.stack([1 - target.float(), target.float()], 1)
        if target.is_floating_point():
            return class_surprise(input, target), target.argmax(1)
        labels = target.long() * (say > 0)
        return class_surprise(input, labels), labels

    def _expect_strata(self, count: int) -> None:
        _, known, num_sources = self.ledger.state.cells.shape
        if known == 0:
            fresh = lap_state(num_sources, count, device=self.ledger.totals.device, dtype=torch.float64)
            self.ledger.cells, self.ledger.outputs = fresh.cells, fresh.outputs
        elif known != count:
            raise ValueError(
                f"input has {count} classes, but earlier calls had {known}. Put classes on axis 1, and give "
                "each output of the network its own LAPLoss."
            )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        # The criterion is called in float32 or better, so its class weights must stay so too.
        return super()._apply(keeping_precision(fn), recurse)


def _rows_of(outputs: Outputs, input: Tensor, target: Tensor) -> torch.Size:
    return input.shape[:1] + input.shape[2:] if outputs == "classes" else target.shape


def _widened(tensor: Tensor, shape: torch.Size) -> Tensor:
    if tensor.shape != shape[: tensor.ndim]:
        raise ValueError(
            f"criterion must give losses of shape {tuple(shape)}, or reduce trailing axes of that, got "
            f"{tuple(tensor.shape)}. For other shapes pass outputs='scores'."
        )
    return tensor.reshape(*tensor.shape, *[1] * (len(shape) - tensor.ndim)).expand(shape)
