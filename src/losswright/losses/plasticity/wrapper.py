"""The safe rule around any per-row criterion."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from losswright.losses._conventions import (
    Reduction,
    at_least_float32,
    is_learning,
    reduce_rows,
    without_autocast,
)
from losswright.losses._ranks import joins_ranks, sums_over_ranks
from losswright.losses.plasticity.criteria import Outputs, checked_shares, guess_outputs
from losswright.losses.plasticity.evidence import (
    VALUE_STRATA,
    class_surprise,
    score_surprise,
    value_strata,
    value_surprise,
)
from losswright.losses.plasticity.ledger import Ledger, SourceIds
from losswright.losses.plasticity.rows import check_pace, finite_part, sum_by
from losswright.losses.plasticity.safe import lap_state, lap_step, lap_weights
from losswright.losses.plasticity.scale import RunningScale


class LAPLoss(nn.Module):
    """A criterion whose rows are weighted by how reliable their source has been: see :func:`lap_step`.

    Args:
        criterion: any ``criterion(input, target, ...)`` that gives a loss for each row.
        outputs: what ``input`` holds, which decides the evidence: logits of ``"classes"``, predicted
            ``"values"``, or other ``"scores"`` that grow as the network gets surer, such as the logits of
            label diversity or binary cross-entropy. By default the criterion and the shapes tell.
        sources: every id, declared ahead. Any other is then an error in training, and with ``range(S)`` a
            call reads nothing on the host.
        trusted: the ids of sources held at weight 1.
        distributed: whether the ranks of ``torch.distributed`` share one state.

    The other settings are those of :class:`LossAdaptedPlasticity`. With every weight at 1 the loss is the
    criterion's own under ``reduction``, its class weights and ``ignore_index`` included.

    >>> criterion = LAPLoss(nn.CrossEntropyLoss(reduction="none"))
    >>> logits = torch.tensor([[2.0, 0.0], [0.0, 2.0], [2.0, 0.0]], requires_grad=True)
    >>> for _ in range(400):
    ...     loss = criterion(logits, torch.tensor([0, 1, 1]), ["ann", "bo", "cy"])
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
        if (found := getattr(criterion, "reduction", "none")) != "none":
            raise ValueError(
                f"criterion must give a loss a row, got reduction={found!r}. Use reduction='none'."
            )
        if outputs not in (None, "classes", "values", "scores"):
            raise ValueError(f"outputs must be 'classes', 'values', 'scores' or None, got {outputs!r}.")
        reduce_rows(torch.zeros(0), reduction)
        self.criterion, self.outputs = criterion, outputs
        self.history_length, self.warmup_iters, self.leniency = history_length, warmup_iters, leniency
        self.depression_strength, self.discrete_amount = depression_strength, discrete_amount
        self.reduction, self.distributed = reduction, distributed
        self.ledger = Ledger(lap_state(0, 0), sources, trusted)
        self.scale = RunningScale(history_length)

    def forward(
        self, input: Tensor, target: Tensor, sources: SourceIds, *args: Any, **options: Any
    ) -> Tensor:
        """The loss. ``sources`` has an id for each row or each loss; the rest goes to the criterion."""

        def losses_of(scores: Tensor) -> Tensor:
            with without_autocast(scores):
                return self.criterion(scores, target, *args, **options)

        outputs = self.outputs or guess_outputs(self.criterion, input, target)
        shares = checked_shares(self.criterion, outputs, input, target)
        losses = at_least_float32(losses_of(at_least_float32(input)))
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

        if shares is None or self.reduction != "mean":
            return reduce_rows(losses * weights, self.reduction)
        total = shares.sum().to(losses)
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
        slots, device = ledger.enrol(sources, losses, shared).view_as(losses), ledger.totals.device
        counted = losses.to(device) if shares is None else losses.where(shares != 0, torch.nan).to(device)

        if outputs == "classes":
            strata = target.argmax(1) if shares is None else target.long() * (shares != 0)
            evidence = class_surprise(input, target if shares is None else strata)
        else:
            say = lap_weights(ledger.state)[slots] * counted.isfinite()
            standardise = self.scale.update(target.to(device), say, pool)
            standard = standardise(target)
            strata = value_strata(standard)
            if outputs == "values":
                evidence = value_surprise(standardise(input), standard)
            else:
                evidence = score_surprise(losses_of, input)
        if evidence.shape != losses.shape:
            evidence = _one_for_each(losses, evidence)
        if strata.numel() != losses.numel():
            strata = torch.zeros_like(slots)

        self._expect_strata(input.shape[1] if outputs == "classes" else VALUE_STRATA)
        weights, state = lap_step(
            ledger.state,
            evidence.to(device).where(counted.isfinite(), torch.nan),
            slots,
            strata.to(device).reshape(losses.shape),
            trusted=ledger.trusted,
            history_length=self.history_length,
            warmup_iters=self.warmup_iters,
            discrete_amount=self.depression_strength * self.discrete_amount,
            leniency=self.leniency,
            pool=pool,
        )
        sums = sum_by(slots.flatten(), torch.stack(finite_part(counted)).double(), len(ledger.ids))
        ledger.store(state, pool(sums)[0] if pool else sums)
        return weights.to(losses)

    def _expect_strata(self, count: int) -> None:
        cells = self.ledger.state.cells
        if cells.shape[1] == 0:
            self.ledger.cells = cells.new_zeros(2, count, cells.shape[2])
        elif cells.shape[1] != count:
            raise ValueError(
                f"input has {count} classes, but earlier calls had {cells.shape[1]}. Put classes on axis 1, "
                "and give each output of the network its own LAPLoss."
            )


def _one_for_each(losses: Tensor, evidence: Tensor) -> Tensor:
    """Average the evidence over the trailing axes that the criterion has reduced."""
    return evidence.reshape(*losses.shape, evidence.numel() // max(losses.numel(), 1)).mean(-1)
