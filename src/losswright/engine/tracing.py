"""A loss written for one network, turned into a plain list of tensor operations for a whole stack."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from losswright.engine.networks import Ends
from losswright.recipes import Batch, Recipe, State

LossGradients = Callable[..., tuple[Any, ...]]

_TRACES_KEPT = 256
_traces: dict[Hashable, LossGradients] = {}


def traced(recipe: Recipe, ends: Ends, columns: dict[str, Tensor], state: State) -> LossGradients:
    """A function from ``(*ends, *columns.values(), *state.values())`` to the ends' gradients.

    It holds for these shapes only. ``vmap`` and autograd run once, here: on small networks their
    bookkeeping would cost more than the arithmetic. Tracing leaves ``state`` as it was.
    """
    if recipe.identity is None:
        return _trace(recipe, ends, columns, state)
    tensors = (*(end for end in ends if end is not None), *columns.values(), *state.values())
    key = recipe.identity, *columns, *state, *((t.shape, t.stride(), t.dtype, t.device) for t in tensors)
    _traces[key] = _traces.pop(key, None) or _trace(recipe, ends, columns, state)
    if len(_traces) > _TRACES_KEPT:
        del _traces[next(iter(_traces))]
    return _traces[key]


def _trace(recipe: Recipe, ends: Ends, columns: dict[str, Tensor], state: State) -> LossGradients:
    def of_one_member(batch: dict[str, Tensor], state: State) -> Tensor:
        value = recipe.loss(Batch(**batch), state)
        if not isinstance(value, Tensor) or value.ndim:
            raise ValueError("A recipe's loss must return one number as a tensor: take the rows' mean.")
        return value

    def gradients(*flat: Tensor) -> tuple[Tensor | None, ...]:
        given = zip(Ends._fields, flat, strict=False)
        leaves = {name: end.detach().requires_grad_() for name, end in given if end is not None}
        rest = iter(flat[len(ends) :])
        batch = leaves | {name: next(rest) for name in columns}
        with torch.enable_grad():
            losses = torch.vmap(of_one_member)(batch, {name: next(rest) for name in state})
            found = torch.autograd.grad(
                losses, list(leaves.values()), seed.to(losses.dtype), allow_unused=True
            )
        return found + (None,) * (len(ends) - len(found))

    # With this constant to start from, no gradient depends on the loss's value, and its operations drop out.
    seed = ends.outputs.new_ones(len(ends.outputs))
    copies = (tensor.clone() for tensor in state.values())
    graph = make_fx(gradients, _ALONG_MEMORY)(*ends, *columns.values(), *copies)
    for node in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.detach.default):
        node.replace_all_uses_with(node.args[0])
    graph.graph.eliminate_dead_code()
    graph.recompile()
    return graph.forward


def _along_memory(operation: Callable[..., Tensor], tensors: int) -> Callable[..., Any]:
    """Run a softmax over the last axis in the layout that the outputs have, (members, classes, rows).

    torch would copy them to classes-last, where a softmax over a few classes is thirty times slower.
    """

    def transposed(*arguments: Any) -> Any:
        given, (axis, *rest) = arguments[:tensors], arguments[tensors:]
        last = given[-1].ndim - 1
        if last < 2 or axis not in (-1, last) or given[-1].stride(-1) == 1:
            return NotImplemented
        return operation(*(tensor.mT for tensor in given), last - 1, *rest).mT

    return transposed


_ALONG_MEMORY = {
    operation.default: _along_memory(operation.default, tensors)
    for operation, tensors in [
        (torch.ops.aten._softmax, 1),
        (torch.ops.aten._log_softmax, 1),
        (torch.ops.aten._softmax_backward_data, 2),
        (torch.ops.aten._log_softmax_backward_data, 2),
    ]
}
