"""Calls a criterion, and finds out what its input holds and which rows it counts.

A Module, a function, a ``partial`` and a lambda all end in the same function of torch's. So the call is
watched, and that function's arguments tell what the criterion would not.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from losswright.losses._conventions import (
    at_least_float32,
    check_class_inputs,
    class_shares,
    require,
    require_classes,
)
from losswright.losses._probabilities import holds_probabilities, probability_shares
from losswright.losses.classification_based import CB1Loss
from losswright.losses.corn import CORNLoss, corn_loss
from losswright.losses.hl_gauss import hl_gauss_loss
from losswright.losses.label_diversity.functions import label_diversity_loss, reduce_targets
from losswright.losses.label_diversity.modules import BinnedLoss
from losswright.losses.plasticity.cross_entropy import cross_entropy
from losswright.losses.plasticity.evidence import check_same_shape
from losswright.losses.plasticity.rows import widened

Outputs = Literal["classes", "binary", "values", "scores"]
Criterion = Callable[..., Tensor]

_FUNCTIONS: dict[Outputs, list[Any]] = {
    "classes": [functional.cross_entropy, functional.nll_loss],
    "binary": [
        functional.binary_cross_entropy_with_logits,
        functional.binary_cross_entropy,
        functional.multilabel_soft_margin_loss,
    ],
    "values": [functional.mse_loss, functional.l1_loss, functional.smooth_l1_loss, functional.huber_loss],
    "scores": [functional.poisson_nll_loss, functional.soft_margin_loss, functional.kl_div],
}
_OUTPUTS = {function: outputs for outputs, functions in _FUNCTIONS.items() for function in functions}


class CriterionValues(NamedTuple):
    """A criterion's losses, and what they compare."""

    losses: Tensor
    outputs: Outputs | None
    """``None`` if it cannot be told."""
    input: Tensor
    """Logits, or predictions in the target's units."""
    target: Tensor
    shares: Tensor | None = None
    """Each row's part in the divisor of the criterion's mean, 0 if it is ignored. ``None`` if all are 1."""
    log_probabilities: Tensor | None = None
    """With the classes last, if the criterion has computed them."""


def check_criterion(criterion: Criterion, outputs: Outputs | None) -> None:
    """Refuse what gives no loss a row, or hides what its input holds."""
    if not callable(criterion) or isinstance(criterion, type):
        raise ValueError(f"criterion must be like nn.MSELoss(reduction='none'), got {criterion!r}.")
    if (found := setting(criterion, {}, "reduction", "none")) != "none":
        raise ValueError(f"criterion must give a loss a row, got {found!r}. Build it with reduction='none'.")
    if outputs not in (None, *get_args(Outputs)):
        raise ValueError(f"outputs must be None or one of {get_args(Outputs)}, got {outputs!r}.")
    if _unwrapped(criterion) in (corn_loss, hl_gauss_loss, label_diversity_loss) and outputs != "scores":
        raise ValueError(
            f"criterion {_unwrapped(criterion).__name__} takes logits that only its Module can decode to "
            "predictions. Pass the Module."
        )


def score(
    criterion: Criterion, outputs: Outputs | None, input: Tensor, target: Tensor, args: Any, options: Any
) -> CriterionValues:
    """Call the criterion. ``outputs`` is the user's word on what ``input`` holds."""
    if isinstance(criterion, BinnedLoss | CORNLoss):
        return _score_levels(criterion, outputs, input, target, args, options)
    if (
        type(criterion) is nn.CrossEntropyLoss
        and outputs in (None, "classes")
        and not target.is_floating_point()
    ):
        # The usual case needs no watching, and no copy of half-precision logits.
        settings = criterion.weight, criterion.ignore_index, criterion.label_smoothing
        return _score_labels(input, target, *settings, *args, **options)
    watch = _Watch()  # the compiler loses what `with ... as` would bind
    with watch:
        losses = criterion(at_least_float32(input), target, *args, **options)
    calls = [call for call in watch.calls if call.target.numel() == target.numel()]
    if len({call.outputs for call in calls}) == 1 and outputs in (None, calls[0].outputs):
        return CriterionValues(losses, *calls[0][1:])

    is_cb = getattr(_unwrapped(criterion), "__module__", None) == CB1Loss.__module__
    soft = holds_probabilities(input, target)
    if outputs is None and input.shape != target.shape:
        outputs = "scores" if target.is_floating_point() else "classes"
    elif outputs is None and soft and (is_cb or hasattr(criterion, "ignore_index")):
        outputs = "classes"
    shares, weight = None, setting(criterion, options, "weight")
    if outputs == "classes" and soft:
        shares = probability_shares(input, target, input.shape[1], weight)[1] if is_cb else None
    elif outputs == "classes":
        shares = _label_shares(input, target, weight, setting(criterion, options, "ignore_index", -100))
    elif outputs in ("binary", "values"):
        check_same_shape(input, target)
    return CriterionValues(losses, outputs, input, target, shares)


def setting(criterion: Criterion, options: dict[str, Any], name: str, default: Any = None) -> Any:
    """An option of the criterion, from this call, a ``partial`` or a Module."""
    found = criterion.keywords.get(name) if isinstance(criterion, partial) else getattr(criterion, name, None)
    found = options.get(name, found)
    return default if found is None else found


def tidy_padding(input: Tensor, target: Tensor, mask: Tensor, label: int) -> tuple[Tensor, Tensor]:
    """Replace what would fail in the criterion, or make its gradient NaN, where ``mask`` is 0."""
    if mask.shape != target.shape[: mask.ndim]:
        return input, target
    kept = widened(mask.to(target.device, torch.bool), target.shape)
    if not target.is_floating_point():
        return input, target.masked_fill(~kept, label)
    if input.shape == target.shape:
        input = input.where(kept | input.isfinite(), 0)
    return input, target.where(kept | target.isfinite(), 0)


def require_distance(losses_of: Callable[[Tensor], Tensor], target: Tensor) -> None:
    """Fail unless the criterion is 0 when the input equals the target, as one of predicted values is."""
    with torch.no_grad():
        losses = losses_of(at_least_float32(target)).nan_to_num(0, 0, 0)
    message = (
        "LAPLoss cannot tell what this criterion's input holds: pass outputs='classes', 'binary', 'values' or "
        "'scores'. A criterion of predicted values would give 0 for an input equal to the target."
    )
    require(losses.abs() < 1e-2, message, losses)


def _unwrapped(criterion: Criterion) -> Criterion:
    return criterion.func if isinstance(criterion, partial) else criterion


class _Watch(TorchFunctionMode):
    """Notes each call of one of torch's loss functions."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[CriterionValues] = []

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, outputs = kwargs or {}, _OUTPUTS.get(function)
        if outputs is None:
            return function(*args, **kwargs)
        self.calls.append(_score_function(function, outputs, *args, **kwargs))
        return self.calls[-1].losses


def _score_function(
    function: Any, outputs: Outputs, input: Tensor, target: Tensor, *args: Any, **options: Any
) -> CriterionValues:
    shares = None
    if outputs == "classes" and not (target.is_floating_point() and target.shape == input.shape):
        if function is functional.cross_entropy and options["reduction"] == "none":
            return _score_labels(
                input, target, options["weight"], options["ignore_index"], options["label_smoothing"]
            )
        shares = _label_shares(input, target, options["weight"], options["ignore_index"])
    elif outputs in ("binary", "values"):
        check_same_shape(input, target)
    losses = function(at_least_float32(input), target, *args, **options)
    logits = input.detach().logit(1e-7) if function is functional.binary_cross_entropy else input
    return CriterionValues(losses, outputs, logits, target, shares)


def _label_shares(input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int) -> Tensor:
    check_class_inputs(input, target)
    require_classes(target, input.shape[1], ignore_index)
    return class_shares(target, input.shape[1], weight, ignore_index)[1]


def _score_labels(
    input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, smoothing: float
) -> CriterionValues:
    """Cross-entropy against class indices."""
    check_class_inputs(input, target)
    target = target.long()
    shares = target != ignore_index if weight is None else _label_shares(input, target, weight, ignore_index)
    try:
        losses, log_probabilities = cross_entropy(input, target, weight, ignore_index, smoothing)
    except IndexError:  # torch checks the labels anyway, so only its message is replaced
        require_classes(target, input.shape[1], ignore_index)
        raise
    return CriterionValues(losses, "classes", input, target, shares, log_probabilities)


def _score_levels(
    criterion: BinnedLoss | CORNLoss,
    outputs: Outputs | None,
    input: Tensor,
    target: Tensor,
    args: Any,
    options: Any,
) -> CriterionValues:
    """These criteria's logits decode to values, and so do probabilities as their target."""
    losses, soft = criterion(input, target, *args, **options), holds_probabilities(input, target)
    input, weight = at_least_float32(input.detach()), criterion.weight
    if isinstance(criterion, CORNLoss):
        levels = torch.arange(input.shape[1] + 1, device=input.device)
        prediction, tasks = input.sigmoid().cumprod(1).sum(1), (levels + 1).clamp(max=input.shape[1])
        weight = tasks if weight is None else tasks * weight  # its mean divides by the number of tasks
        shares = None if soft else class_shares(target, len(levels), weight, criterion.ignore_index)[1]
    else:
        prediction, bins, classes = (
            criterion.predict(input),
            criterion.bins,
            [*args, options.get("classes")][0],
        )
        levels = bins.levels if classes is None else torch.as_tensor(classes).to(bins.levels)
        weighed, ignore_index = (levels, None) if soft else (target, criterion.ignore_index)
        ones = torch.ones_like(weighed, dtype=input.dtype)
        weight = shares = reduce_targets(ones, weighed, bins, weight, ignore_index, "none")
    if soft:
        shares = probability_shares(input, target, len(levels), weight)[1]
        target = target.movedim(1, -1) @ levels.to(target)
    return CriterionValues(losses, "scores" if outputs == "scores" else "values", prediction, target, shares)
