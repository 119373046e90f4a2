"""What every loss does alike: argument checks, reductions, precision, and when state may move."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from losswright.losses._torch_private import (
    assert_async,
    checkpoint_region,
    in_backward,
    in_export,
    in_func_transform,
    tree_map_only,
)

Reduction = Literal["mean", "sum", "none"]
Result = TypeVar("Result")

_WITHOUT_FLOAT64 = ("mps",)  # Apple's GPUs


class _Call(NamedTuple):
    module: nn.Module
    inputs: list[Tensor]
    result: Any


_calls_by_checkpoint: WeakKeyDictionary[Any, list[_Call]] = WeakKeyDictionary()


def is_learning(module: nn.Module) -> bool:
    """Whether a call may move state or talk to other ranks.

    ``model.eval()`` does not reach a separate criterion, so ``no_grad`` counts as evaluation too.
    """
    return module.training and torch.is_grad_enabled()


def is_eager() -> bool:
    """Whether neither the compiler nor a ``torch.func`` transform is at work."""
    return not (torch.compiler.is_compiling() or in_func_transform())


def is_recomputing() -> bool:
    """Whether this call repeats an earlier one, as activation checkpointing does in the backward pass."""
    return not torch.compiler.is_compiling() and in_backward()


def refuse_reentrant(module: nn.Module) -> None:
    """Fail in the recomputation of a reentrant checkpoint, whose forward pass looked like validation."""
    if is_recomputing() and checkpoint_region() is None:
        raise RuntimeError(
            f"{type(module).__name__} cannot train inside checkpoint(..., use_reentrant=True), whose forward "
            "pass runs under no_grad and so counts as validation. Pass use_reentrant=False, or call the "
            "loss outside the checkpoint."
        )


def once_per_call(module: nn.Module, use_state: Callable[[], Result], *inputs: Tensor) -> Result:
    """``use_state()``, or when a checkpoint recomputes this training call, what it gave the first time.

    ``use_state`` may read and move the state and talk to other ranks. It must record no gradient, and its
    result must not be a view of the state. ``inputs`` tell apart the calls that await one backward pass.
    They are kept until then, so pass about one value a row, such as the targets and one column of logits.
    """
    if in_export() or not is_learning(module):
        return use_state()
    if torch.compiler.is_compiling():
        return tree_map_only(Tensor, _refusing_recomputation, use_state())
    if in_backward():
        refuse_reentrant(module)
        return _first_call(module, inputs).result
    result = use_state()
    if (region := checkpoint_region()) is not None:
        call = _Call(module, [tensor.detach().clone() for tensor in inputs], result)
        _calls_by_checkpoint.setdefault(region, []).append(call)
    return result


@torch.library.custom_op("losswright::refusing_recomputation", mutates_args=())
def _refusing_recomputation(tensor: Tensor) -> Tensor:
    """A copy. As an operator, its check runs with each run of a compiled graph, and not once when tracing."""
    if in_backward():
        raise RuntimeError(
            "Compiled code cannot recompute a loss that has state, because the state has moved on. Call the "
            "loss outside the checkpoint."
        )
    return tensor.clone()


_refusing_recomputation.register_fake(torch.clone)


def _first_call(module: nn.Module, inputs: tuple[Tensor, ...]) -> _Call:
    """The waiting call with the nearest inputs: on a GPU, a recomputation may differ in the last bits."""

    def distance(call: _Call) -> float:
        pairs = zip(call.inputs, inputs, strict=True)
        return sum((a.float() - b.detach().float()).nan_to_num(0, 1, 1).abs().sum().item() for a, b in pairs)

    shapes = [tensor.shape for tensor in inputs]
    calls = [
        call
        for region in list(_calls_by_checkpoint.values())
        for call in region
        if call.module is module and [tensor.shape for tensor in call.inputs] == shapes
    ]
    if len(calls) > 1:
        distances = list(map(distance, calls))
        calls = [call for call, gap in zip(calls, distances, strict=True) if gap == min(distances)]
    if len(calls) != 1:
        raise RuntimeError(
            f"A checkpoint is recomputing {type(module).__name__}, but {len(calls)} training calls with these "
            "inputs await a backward pass, so the state that it used is unknown. Call the loss outside the "
            "checkpoint."
        )
    return calls[0]


def without_autocast(tensor: Tensor) -> AbstractContextManager[object]:
    """A context in which matrix products keep their inputs' precision."""
    device = tensor.device.type
    # Meta tensors have no autocast. torch 2.11 cannot compile is_autocast_available, which would say so.
    if device != "meta" and torch.is_autocast_enabled(device):
        return torch.autocast(device, enabled=False)
    return nullcontext()


def at_least_float32(tensor: Tensor) -> Tensor:
    """Half precision overflows in sums and squares, so losses compute and answer in float32 or better."""
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def float64_device(device: torch.device) -> torch.device:
    """Where float64 work for this device is done: on it, or on the CPU if it has no such type."""
    return torch.device("cpu") if device.type in _WITHOUT_FLOAT64 else device


def as_float64(tensor: Tensor) -> Tensor:
    """The tensor in float64, on the CPU if its device has no such type."""
    return (tensor.cpu() if tensor.device.type in _WITHOUT_FLOAT64 else tensor).double()


def to_device(tensor: Tensor, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """``tensor.to(device, dtype)``, with float32 for float64 where the device has no such type.

    In two steps: the backward pass of a single one would ask that device to convert to float64.
    """
    dtype = dtype or tensor.dtype
    if dtype == torch.float64 and device.type in _WITHOUT_FLOAT64:
        dtype = torch.float32
    return tensor.to(dtype).to(device)


def keeping_precision(convert: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Wrap the argument of ``nn.Module._apply`` so that buffers follow moves but not casts to half."""

    def converted(tensor: Tensor) -> Tensor:
        result = convert(tensor)
        halved = result.dtype in (torch.float16, torch.bfloat16)
        return tensor.to(result.device) if halved else result

    return converted


def require(holds: Tensor, message: str, values: Tensor) -> None:
    """Fail unless ``holds`` is true everywhere. For Modules only: it does not run under ``vmap``.

    On the CPU this raises ``ValueError`` with the first of ``values`` at fault. On a GPU and under
    ``torch.compile`` it asserts on the device, so that the host never waits.
    """
    if holds.device.type != "cpu" or torch.compiler.is_compiling():
        assert_async(holds.all(), message)
    elif not holds.all():
        raise ValueError(f"{message} Got {values[~holds][0].item()}.")


def check_logits(input: Tensor) -> None:
    """Check the shape and type of logits ``(N, K, *)``."""
    if input.ndim < 2 or input.shape[1] < 2 or not input.is_floating_point():
        raise ValueError(
            f"input must be floating-point logits of shape (rows, classes), got {input.dtype} of shape "
            f"{tuple(input.shape)}. Give the network one output a class, two for a binary task."
        )


def check_class_inputs(input: Tensor, target: Tensor) -> None:
    """Check the shapes and types of logits ``(N, K, *)`` and class indices ``(N, *)``."""
    check_logits(input)
    expected = input.shape[:1] + input.shape[2:]
    if target.shape != expected:
        raise ValueError(
            f"target must have shape {tuple(expected)}, one class index for each row of input, "
            f"got {tuple(target.shape)}. Squeeze a trailing axis, or pass one-hot rows as floats."
        )
    if target.is_floating_point():
        raise ValueError(f"target must hold class indices, got {target.dtype}. Pass target.long().")


def require_classes(target: Tensor, num_classes: int, ignore_index: int) -> None:
    """Fail if a label is neither a class nor ``ignore_index``. For Modules only, like ``require``."""
    target = target.long()
    require(
        ((target >= 0) & (target < num_classes)) | (target == ignore_index),
        f"target must lie in 0..{num_classes - 1}: number the classes from 0, or set ignore_index.",
        target,
    )


def check_weight(weight: Tensor, num_classes: int) -> None:
    """Check that there is one weight a class."""
    if weight.shape != (num_classes,):
        raise ValueError(
            f"weight must have shape ({num_classes},), one value a class, got {tuple(weight.shape)}."
        )


def class_shares(
    target: Tensor, num_classes: int, weight: Tensor | None, ignore_index: int
) -> tuple[Tensor, Tensor]:
    """Labels that are safe to gather with, and each row's share of the loss: 0 if it is ignored."""
    target = target.long()
    kept = target != ignore_index
    labels = target * kept
    if weight is None:
        return labels, kept
    check_weight(weight, num_classes)
    return labels, weight.gather(0, labels.flatten()).view_as(labels) * kept


def reduce_rows(losses: Tensor, reduction: Reduction, shares: Tensor | None = None) -> Tensor:
    """Reduce as torch does: ``mean`` divides by the sum of the shares. No rows give 0, not NaN."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', got {reduction!r}.")
    if shares is not None:
        shares = shares.to(losses.dtype)
        losses = torch.where(shares == 0, 0, losses * shares)  # an ignored row may hold NaN
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    if shares is None:
        return losses.sum() / max(losses.numel(), 1)
    total = shares.sum()
    return losses.sum() / torch.where(total > 0, total, 1)
