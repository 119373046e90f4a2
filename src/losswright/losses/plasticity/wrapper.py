"""The safe rule around any per-row criterion."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from losswright.losses._conventions import (
    Reduction,
    at_least_float32,
    is_learning,
    keeping_precision,
    once_per_call,
    reduce_rows,
    without_autocast,
)
from losswright.losses._ranks import joins_ranks, sums_over_ranks
from losswright.losses.plasticity.blame import blame
from losswright.losses.plasticity.criteria import (
    CriterionValues,
    Outputs,
    check_criterion,
    require_distance,
    score,
    setting,
    tidy_padding,
)
from losswright.losses.plasticity.evidence import (
    Evidence,
    class_surprise,
    label_surprise,
    score_surprise,
    tag_surprise,
    value_strata,
    value_surprise,
)
from losswright.losses.plasticity.ledger import Ledger, SourceIds, curves
from losswright.losses.plasticity.migration import upgrade_state
from losswright.losses.plasticity.rows import Pool, bookkeeping, check_pace, checked_mask, widened
from losswright.losses.plasticity.safe import advance, lap_state, lap_weights, sum_batch
from losswright.losses.plasticity.scale import RunningScale


class LAPLoss(nn.Module):
    """A criterion whose rows are weighted by how reliable their source has been: see :func:`lap_step`.

    Args:
        criterion: any ``criterion(input, target, ...)`` that gives a loss for each row.
        outputs: what ``input`` holds, which decides the evidence: logits of ``"classes"``, ``"binary"``
            logits, predicted ``"values"``, or other ``"scores"`` that grow as the network gets surer. By
            default the function of torch's that the criterion calls tells, or else the shapes.
        sources: every id, declared ahead. Any other is then an error in training, and with ``range(S)`` a
            call reads nothing on the host.
        trusted: the ids of sources held at weight 1.
        distributed: whether the ranks of ``torch.distributed`` share one state.

    The other settings are those of :class:`LossAdaptedPlasticity`. With every weight at 1 the loss is the
    criterion's own under ``reduction``, its class weights and ``ignore_index`` included. So it is in ``eval()``
    and under ``no_grad``, where it needs no sources.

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
        check_criterion(criterion, outputs)
        self.criterion, self.outputs = criterion, outputs
        self.history_length, self.warmup_iters, self.leniency = history_length, warmup_iters, leniency
        self.depression_strength, self.discrete_amount = depression_strength, discrete_amount
        self.reduction, self.distributed = reduction, distributed
        self.ledger = Ledger(partial(lap_state, num_strata=0), sources, trusted)
        self.scale = RunningScale(history_length)
        self._passes_mask, self._is_distance = _takes_mask(criterion), False

    def forward(
        self,
        input: Tensor,
        target: Tensor,
        sources: SourceIds | None = None,
        *args: Any,
        mask: Tensor | None = None,
        **options: Any,
    ) -> Tensor:
        """The loss. ``sources`` has an id for each row or each loss, and the rest goes to the criterion.

        Where ``mask`` is 0 a loss is padding, and counts for nothing, like one that the criterion ignores.
        """
        learning = is_learning(self)
        if learning and sources is None:
            raise ValueError("sources must be given in training. To validate, use eval() or torch.no_grad().")
        target = at_least_float32(target) if target.is_floating_point() else target
        if mask is not None:
            input, target = tidy_padding(
                input, target, mask, setting(self.criterion, options, "ignore_index", 0)
            )
            options = options | {"mask": mask} if self._passes_mask else options

        def losses_of(scores: Tensor) -> Tensor:
            with without_autocast(scores):
                return self.criterion(scores, target, *args, **options)

        with without_autocast(input):
            scored = score(self.criterion, self.outputs, input, target, args, options)
        losses = at_least_float32(scored.losses)
        if losses.ndim == 0 or losses.shape[0] != input.shape[0]:
            raise ValueError(
                f"criterion must give a loss for each of the {len(input)} rows, got shape "
                f"{tuple(losses.shape)}. Use reduction='none'."
            )
        shares = scored.shares
        if shares is not None and shares.shape != losses.shape:
            shares = shares.reshape_as(losses) if shares.numel() == losses.numel() else None
        # A criterion that takes the mask may have reduced its trailing axes.
        if mask is not None and not (self._passes_mask and mask.ndim > losses.ndim):
            real = checked_mask(mask, losses)
            losses, shares = losses.where(real, 0), real if shares is None else shares * real

        shared = joins_ranks(self, self.distributed)
        if shared or (learning and losses.numel()):
            assert sources is not None
            if scored.outputs is None and not self._is_distance:
                require_distance(losses_of, target)
                self._is_distance = True
            slope = partial(score_surprise, losses_of, input)
            learn = partial(self._learn, scored._replace(losses=losses), slope, sources, shares, shared)
            losses = losses * once_per_call(self, learn, losses)

        if shares is None or self.reduction != "mean":
            return reduce_rows(losses, self.reduction)
        total = shares.sum(dtype=losses.dtype)
        return losses.sum() / total.clamp(min=1e-30)  # no rows give 0

    def report(self) -> list[dict[str, Any]]:
        """A record for each source, with its ``weight``, its ``rank`` from the most doubted, and the evidence."""
        state = self.ledger.state
        rows, total = state.sums[:2].sum(1)
        weights, has_predictions = lap_weights(state), (state.sums[-1].sum() > 1e-6).item()
        verdict = blame(
            state.sums, weights, self.leniency, len(state.class_rows), not has_predictions
        )._asdict()
        has_peers = verdict.pop("has_peers") & (rows > 0.5)
        evidence = {name: values.where(has_peers, torch.nan) for name, values in verdict.items()}
        return self.ledger.report(weights, (total / rows).where(rows > 0.5, torch.nan), **evidence)

    def curves(self) -> dict[str, float]:
        """Each source's recent loss and weight, as a flat dictionary for a logger."""
        return curves(self.report())

    def _learn(
        self,
        scored: CriterionValues,
        slope: Callable[[], Tensor],
        sources: SourceIds,
        shares: Tensor | None,
        shared: bool,
    ) -> Tensor:
        """Move the state, and give each loss its weight."""
        ledger, losses, pool = self.ledger, scored.losses, sums_over_ranks if shared else None
        ledger.follow(losses)
        if scored.outputs in ("classes", "binary"):
            self._expect_classes(scored.input.shape[1] if scored.outputs == "classes" else 2)
        if scored.outputs != "classes" and self.scale.moments.device != ledger.totals.device:
            self.scale.to(ledger.totals.device)
        slots = ledger.enrol(sources, losses, shared)

        with bookkeeping(shared):
            state, rows = ledger.state, _rows_of(scored)
            # NaN marks the rows that do not count.
            seen = _for_rows(losses if shares is None else losses.where(shares.bool(), torch.nan), rows)
            if scored.shares is not None and rows.numel() != losses.numel():
                seen = seen.where(scored.shares.bool(), torch.nan)
            seen = seen.to(slots.device)
            row_slots = slots if rows == losses.shape else _for_rows(slots.view_as(losses), rows).flatten()
            evidence, strata = self._evidence(scored, slope, row_slots, seen, pool)
            batch = sum_batch(state, evidence, row_slots, strata, seen.flatten(), pool)

            rate = self.depression_strength * self.discrete_amount
            calls = int(state.calls) if slots.is_cpu and not torch.compiler.is_compiling() else None
            pace = self.history_length, self.warmup_iters, rate, self.leniency, calls
            ledger.store(state, advance(state, batch, ledger.trusted, *pace), batch.totals)
            weights = lap_weights(state).to(losses)
        return weights.take(slots.to(losses.device).view_as(losses))

    def _evidence(
        self,
        scored: CriterionValues,
        slope: Callable[[], Tensor],
        slots: Tensor,
        seen: Tensor,
        pool: Pool | None,
    ) -> tuple[Evidence | Tensor, Tensor | None]:
        """The evidence on the state's device, and its strata unless it has them itself."""
        device, input, target = slots.device, scored.input, scored.target
        if scored.outputs == "classes":
            labels = target if target.is_floating_point() else target.long().clamp(0, input.shape[1] - 1)
            known = scored.log_probabilities
            evidence = class_surprise(input, labels) if known is None else label_surprise(known, labels)
            if input.device != device:
                evidence = Evidence._make(
                    part.to(device) if isinstance(part, Tensor) else part for part in evidence
                )
            return evidence, None
        if scored.outputs == "scores" and target.shape != seen.shape:
            return slope().to(device), None

        input, target = input.to(device), target.to(device)
        say = lap_weights(self.ledger.state)[slots].view_as(seen) * seen.isfinite()
        mean, deviation = self.scale.update(target, say, pool)
        if scored.outputs == "binary":
            return tag_surprise(input, target, mean), None
        target = (target - mean) / deviation
        if scored.outputs == "scores":
            return slope().to(device), value_strata(target).flatten()
        return value_surprise((input - mean) / deviation, target), None

    def _expect_classes(self, count: int) -> None:
        known = self.ledger.class_rows
        if not len(known):
            self.ledger.replace("class_rows", known.new_zeros(count))
        elif len(known) != count:
            raise ValueError(
                f"input has {count} classes, but earlier calls had {len(known)}. Put classes on axis 1, and "
                "give each output of the network its own LAPLoss."
            )

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        upgrade_state(state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        # The criterion is called in float32 or better, so its class weights must stay so too.
        return super()._apply(keeping_precision(fn), recurse)


def _takes_mask(criterion: Callable[..., Tensor]) -> bool:
    with suppress(ValueError):  # compiled functions have no signature
        return "mask" in inspect.signature(getattr(criterion, "forward", criterion)).parameters
    return False


def _rows_of(scored: CriterionValues) -> torch.Size:
    """The evidence's shape."""
    if scored.outputs == "classes":
        return scored.input.shape[:1] + scored.input.shape[2:]
    return scored.losses.shape if scored.outputs == "scores" else scored.target.shape


def _for_rows(tensor: Tensor, rows: torch.Size) -> Tensor:
    """From the losses' shape to the evidence's: a criterion may have reshaped its rows, or reduced axes."""
    if tensor.shape == rows[: tensor.ndim]:
        return widened(tensor, rows)
    if tensor.numel() != rows.numel():
        raise ValueError(
            f"criterion must give losses of shape {tuple(rows)}, or reduce trailing axes of that, got "
            f"{tuple(tensor.shape)}. For other shapes pass outputs='scores'."
        )
    return tensor.reshape(rows)
