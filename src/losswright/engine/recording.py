"""A function of tensors, run once and replayed as a plain list of tensor operations.

``make_fx`` does the same, but imports the compiler, which takes each worker over a second, and then needs
50 ms a function. A stack is recorded anew whenever members leave it, so this has to take a few.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from losswright.errors import InputError
from losswright.losses._torch_private import SOFTMAXES, EagerDispatchMode, is_mutating

aten = torch.ops.aten
# These read their tensor's shape, never its values.
_FROM_SHAPE_ALONE = {
    aten.ones_like,
    aten.zeros_like,
    aten.full_like,
    aten.new_zeros,
    aten.new_ones,
    aten.new_full,
}


class _Operation(NamedTuple):
    operation: Any
    arguments: Sequence[Any]
    keywords: dict[str, Any]
    result: Any


def record(function: Callable[..., Any], *inputs: Tensor | None) -> fx.GraphModule:
    """The function for inputs of these shapes and strides, without what is constant or goes unused."""
    with _Recorder() as recorder:
        outputs = function(*inputs)
    graph, constants = fx.Graph(), dict[str, Tensor]()
    nodes = {id(tensor): graph.placeholder(f"input{number}") for number, tensor in enumerate(inputs)}

    def node_of(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        if id(value) in nodes:
            return nodes[id(value)]
        if value.untyped_storage() in storages or (value.requires_grad and value.is_leaf):
            raise InputError(
                "A tensor that changes or trains must be in the recipe's state: return it from start."
            )
        constants[name := f"constant{len(constants)}"] = value.detach()
        return graph.get_attr(name)

    written = [call.arguments[0] for call in recorder.calls if is_mutating(call.operation)]
    storages = {tensor.untyped_storage() for tensor in _tensors(written)}
    for operation, arguments, keywords, result in recorder.calls:
        reads = () if operation.overloadpacket in _FROM_SHAPE_ALONE else (*arguments, *keywords.values())
        is_written = any(tensor.untyped_storage() in storages for tensor in _tensors([result]))
        is_random = torch.Tag.nondeterministic_seeded in operation.tags
        if not (is_written or is_random or any(id(tensor) in nodes for tensor in _tensors(reads))):
            continue
        if operation is aten.detach.default:
            nodes[id(result)] = node_of(arguments[0])
            continue
        node = graph.call_function(operation, *fx.node.map_aggregate((tuple(arguments), keywords), node_of))
        if isinstance(result, tuple | list):
            nodes |= {
                id(part): graph.call_function(operator.getitem, (node, n)) for n, part in enumerate(result)
            }
        else:
            nodes[id(result)] = node
    graph.output(fx.node.map_aggregate(outputs, node_of))
    graph.eliminate_dead_code()
    return fx.GraphModule(constants, graph)


class _Recorder(EagerDispatchMode):
    """Keeps every call, and so every tensor: no ``id`` is used twice."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[_Operation] = []

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operation is aten.lift_fresh.default:
            operation = aten.clone.default  # so that a replay cannot write to a literal
        if count := SOFTMAXES.get(operation.overloadpacket):
            tensors, (axis, *rest) = args[:count], args[count:]
            last = tensors[-1].ndim - 1
            # Outputs lie in memory as (members, classes, rows). torch would copy them to classes-last,
            # where a softmax over a few classes is thirty times slower.
            if last >= 2 and axis in (-1, last) and tensors[-1].stride(-1) != 1:
                turned = [self._run(aten.transpose.int, tensor, -1, -2) for tensor in tensors]
                return self._run(aten.transpose.int, self._run(operation, *turned, last - 1, *rest), -1, -2)
        return self._run(operation, *args, **kwargs or {})

    def _run(self, operation: Any, /, *arguments: Any, **keywords: Any) -> Any:
        self.calls.append(_Operation(operation, arguments, keywords, operation(*arguments, **keywords)))
        return self.calls[-1].result


def _tensors(values: Sequence[Any]) -> list[Tensor]:
    flat = [item for value in values for item in (value if isinstance(value, tuple | list) else [value])]
    return [item for item in flat if isinstance(item, Tensor)]
