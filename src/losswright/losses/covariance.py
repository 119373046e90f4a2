"""Covariance Loss: makes the last hidden layer's features relate to each other as their targets do.

Yoo et al., "Conditional Temporal Neural Processes with Covariance Loss", ICML 2021.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor, nn

from losswright.losses._conventions import (
    as_float64,
    at_least_float32,
    float64_device,
    is_eager,
    is_recomputing,
    require,
    to_device,
    without_autocast,
)
from losswright.losses._moments import SecondMoments
from losswright.losses._pairs import sum_over_pairs, variance
from losswright.losses._ranks import joins_ranks, sums_over_ranks
from losswright.losses._torch_private import in_export

_NO_FEATURES = (
    "CovarianceLoss has no features to use. Run the model before each call: a forward pass serves one call, "
    "and neither a copy of the model nor one after remove() is watched."
)
_LAYER_OUTSIDE_CHECKPOINT = (
    "A checkpoint is recomputing CovarianceLoss without the layer that it watches. Call the loss outside the "
    "checkpoint, or run the layer inside the same one."
)


def covariance_loss(
    features: Tensor,
    target: Tensor,
    weight: Tensor,
    *,
    mask: Tensor | None = None,
    center: bool = False,
    normalize: bool = False,
) -> Tensor:
    """The mean over all pairs of rows of ``(var(weight) <features_i, features_j> - <target_i, target_j>)^2``.

    Time and memory are linear in the number of rows: large batches never build the pairs.

    Args:
        features: ``(*rows, F)``, the input of the last linear layer.
        target: floats of shape ``(*rows, S)`` or ``(*rows)``, or class indices of shape ``(*rows)``, which
            become one-hot over the layer's outputs. It gets no gradient.
        weight: ``(outputs, F)``, that layer's weight.
        mask: booleans of shape ``(*rows)``. Rows marked False are left out, whatever they hold.
        center: subtract the batch's mean from the targets.
        normalize: divide by the rows' mean ``|target_i|^2``, as :class:`CovarianceLoss` does.

    Example:
        >>> features = torch.tensor([[1.0, 0.0], [0.0, 2.0], [1.0, 1.0]])
        >>> covariance_loss(features, torch.tensor([1.0, 2.0, 6.0]), torch.tensor([[1.0, -2.0]]))
        tensor(129.7153)
    """
    features, target, kept = _as_rows(features, target, weight, mask)
    return _penalty(features, target, weight, kept, center, normalize, strength=1.0, joined=False)


class CovarianceLoss(nn.Module):
    """``strength`` times :func:`covariance_loss` of what last entered ``layer``. Add it to the task's loss.

    The paper's loss grows with the fourth power of the targets' scale. This one is divided by the rows'
    mean ``|target_i|^2``, so it scales as a squared error does, and is the paper's for one-hot targets or
    a single standardised one.

    Args:
        layer: the network's last layer, a ``Linear`` or a 1x1 convolution, whose channels are then the
            features. The loss watches it, and does not own its parameters.
        strength: the factor on the penalty.
        center: subtract the batch's mean from the targets.
        distributed: under ``torch.distributed``, train on the pairs of all ranks' rows.

    Example:
        >>> model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 3))
        >>> penalty = CovarianceLoss(model[-1])
        >>> x, y = torch.randn(32, 4), torch.randint(3, (32,))
        >>> loss = nn.functional.cross_entropy(model(x), y) + penalty(y)
        >>> loss.backward()
    """

    def __init__(
        self, layer: nn.Module, strength: float = 1.0, *, center: bool = False, distributed: bool = True
    ) -> None:
        super().__init__()
        if not isinstance(layer, nn.Linear) and not _is_pointwise_convolution(layer):
            raise ValueError(
                f"layer must be a Linear, or a 1x1 convolution without stride, padding or groups, got "
                f"{type(layer).__name__}. Pass the network's last layer, or call covariance_loss."
            )
        if not 0 <= strength < math.inf:
            raise ValueError(f"strength must be finite and at least 0, got {strength}.")
        self.strength = strength
        self.center = center
        self.distributed = distributed
        self._tap = _Tap(listening=True)
        self._handle = layer.register_forward_hook(self._tap, with_kwargs=True)

    def forward(self, target: Tensor, mask: Tensor | None = None) -> Tensor:
        """The penalty of the latest forward pass. ``target`` and ``mask`` are :func:`covariance_loss`'s."""
        kind = _kind_of_pass()
        if kind not in self._tap.seen:
            raise ValueError(_LAYER_OUTSIDE_CHECKPOINT if kind == "recomputation" else _NO_FEATURES)
        features, weight, has_graph = self._tap.seen[kind]
        features, target, kept = _as_rows(features, target, weight, mask)
        if not target.is_floating_point():
            require(
                (target >= 0) & (target < len(weight)),
                f"An integer target is a class, and must lie in 0..{len(weight) - 1}, the layer's outputs. "
                "Pass quantities as floats, and leave rows out with mask.",
                target,
            )
        del self._tap.seen[kind]
        joined = joins_ranks(self, self.distributed)
        penalty = _penalty(features, target, weight, kept, self.center, True, self.strength, joined)
        if torch.is_grad_enabled() and not has_graph:
            # The value is right, and may be logged. Only its gradient would be wrong.
            penalty.requires_grad_().register_hook(_refuse_gradient)
        return penalty

    def remove(self) -> None:
        """Stop watching the layer, which is then as it was."""
        self._handle.remove()
        self._tap.seen = {}

    def extra_repr(self) -> str:
        return f"strength={self.strength}, center={self.center}"

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._tap.listening = True


class _Seen(NamedTuple):
    features: Tensor
    weight: Tensor
    has_graph: bool


class _Tap:
    """A forward hook that keeps a layer's latest input, features last, and its weight.

    Each kind of pass has its own place, so that neither a checkpoint nor an export feeds the next real call.
    A copy starts empty, since a graph cannot be copied, and deaf unless its loss was copied with it.
    """

    def __init__(self, listening: bool = False) -> None:
        self.listening = listening
        self.seen: dict[str, _Seen] = {}

    def __call__(self, layer: Any, args: tuple[Tensor, ...], kwargs: dict[str, Tensor], _: Tensor) -> None:
        if self.listening:
            features = args[0] if args else kwargs["input"]
            if not isinstance(layer, nn.Linear):
                features = features.movedim(1 - layer.weight.ndim, -1)
            kind = _kind_of_pass()
            kept = {} if kind == "forward" else self.seen
            self.seen = {**kept, kind: _Seen(features, layer.weight, torch.is_grad_enabled())}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Tap, ()


def _kind_of_pass() -> str:
    return "export" if in_export() else "recomputation" if is_recomputing() else "forward"


def _refuse_gradient(_: Tensor) -> NoReturn:
    raise RuntimeError(
        "CovarianceLoss cannot reach the hidden layers, because its layer ran without gradients: under "
        "no_grad, or inside checkpoint(..., use_reentrant=True). Pass use_reentrant=False, or leave the last "
        "layer out of the checkpoint."
    )


def _is_pointwise_convolution(layer: nn.Module) -> bool:
    return (
        isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Conv3d)
        and {*layer.kernel_size, *layer.stride, layer.groups} == {1}
        and (isinstance(layer.padding, str) or not any(layer.padding))
    )


def _as_rows(
    features: Tensor, target: Tensor, weight: Tensor, mask: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Check the arguments and flatten them to ``(n, columns)``, with zeros for the masked targets."""
    if features.ndim < 2 or not features.is_floating_point():
        raise ValueError(
            f"features must be floats of shape (rows, features), got {features.dtype} of shape "
            f"{tuple(features.shape)}. Pass the input of the last linear layer."
        )
    *rows, width = features.shape
    if weight.ndim < 2 or weight.shape[1] != width:
        raise ValueError(
            f"weight must have shape (outputs, {width}), got {tuple(weight.shape)}. Pass the weight of the "
            "layer that the features enter, and put the features on their last axis."
        )
    if _same_rows(target.shape, rows):
        columns = 1
    elif target.is_floating_point() and _same_rows(target.shape[:-1], rows):
        columns = target.shape[-1]
    else:
        raise ValueError(
            f"target must have shape {tuple(rows)}, one value for each row of features, or be floats with "
            f"one more axis at the end, got {target.dtype} of shape {tuple(target.shape)}. Put the "
            "target's columns last, and pass quantities as floats."
        )
    count = math.prod(rows)
    target = target.detach().reshape(count, columns)
    if not target.is_floating_point():
        target = target.long()
    if mask is not None:
        if mask.dtype != torch.bool or not _same_rows(mask.shape, rows):
            raise ValueError(
                f"mask must be booleans of shape {tuple(rows)}, True for the rows to keep, got {mask.dtype} "
                f"of shape {tuple(mask.shape)}. Reduce a mask of single values with mask.all(-1)."
            )
        mask = mask.reshape(count, 1).to(target.device)
        target = torch.where(mask, target, 0)
    return features if features.ndim == 2 else features.reshape(count, width), target, mask


def _same_rows(shape: Sequence[int], rows: Sequence[int]) -> bool:
    """Axes of length one do not count: convolutional heads leave them behind."""
    return [size for size in shape if size != 1] == [size for size in rows if size != 1]


def _penalty(
    features: Tensor,
    target: Tensor,
    weight: Tensor,
    kept: Tensor | None,
    center: bool,
    normalize: bool,
    strength: float,
    joined: bool,
) -> Tensor:
    dtype = torch.promote_types(features.dtype, torch.float32)
    if not target.is_floating_point():
        blank = torch.zeros(len(target), len(weight), dtype=dtype, device=target.device)
        target = blank.scatter(1, target, 1.0 if kept is None else kept.to(dtype))
        normalize = normalize and center  # one-hot rows have a mean square of 1
    if center:
        # On the features' device, since that may be the only one that the ranks' backend takes.
        target = _centred(as_float64(target).to(float64_device(features.device)), kept, joined)
    target = to_device(target, features.device, dtype)
    kept = None if kept is None else kept.to(features.device)
    # Every rank must take the same branch, whatever the size of its batch.
    few_rows = max(1.5 * (features.shape[1] + target.shape[1]), 256 if is_eager() else 64)
    with without_autocast(features):
        if not joined and target.shape[0] <= few_rows:
            features = at_least_float32(features if kept is None else torch.where(kept, features, 0))
            energy = (target * target).sum() if normalize else None
            factor = _factor(strength, target.shape[0] if kept is None else kept.sum(dtype=dtype), energy)
            return sum_over_pairs(features, target, weight.to(dtype), factor)
        moments = SecondMoments.apply(features, target, kept)
        count = _count(target, kept, like=moments)
        if joined:
            moments, count = sums_over_ranks(moments, count)
        total, energy = _from_moments(moments, as_float64(weight))
    factor = _factor(strength, count.detach(), energy if normalize else None)
    return to_device(total * factor, features.device, dtype)


def _factor(strength: float, count: int | Tensor, energy: Tensor | None) -> float | Tensor:
    """What turns the sum over pairs into the penalty. ``energy`` is the targets' sum of squares."""
    count = count.clamp(min=1) if isinstance(count, Tensor) else max(count, 1)
    return strength / count / (count if energy is None else torch.where(energy > 0, energy, count))


def _count(rows: Tensor, kept: Tensor | None, like: Tensor) -> Tensor:
    return like.new_full((), len(rows)) if kept is None else kept.sum().to(like.device).to(like.dtype)


def _centred(target: Tensor, kept: Tensor | None, joined: bool) -> Tensor:
    kept = None if kept is None else kept.to(target.device)
    sums, count = target.sum(0), _count(target, kept, like=target)
    if joined:
        sums, count = sums_over_ranks(sums, count)
    centred = target - sums / count.clamp(min=1)
    # The mean's rounding error must not pass for the spread of a constant target, and be divided by.
    real = centred.abs() > 1e-14 * target.abs()
    return centred * (real if kept is None else real & kept)


def _from_moments(moments: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """The sum over pairs, as ``var^2 |Phi'Phi|^2 - 2 var |Phi'Y|^2 + |Y'Y|^2``, and ``|Y|^2``."""
    width = weight.shape[1]
    signs = torch.cat([variance(weight).expand(width), -moments.new_ones(len(moments) - width)])
    total = signs @ (moments * moments) @ signs
    # The terms cancel at the optimum, where rounding may leave their sum below zero.
    return total.clamp(min=0), moments.detach().diagonal()[width:].sum()
