"""Every private torch name that the package uses. None has a public equal that is as fast.

Import them from here alone, so that a release of torch that drops one breaks one file and one test.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

__all__ = [
    "SOFTMAXES",
    "EagerDispatchMode",
    "assert_async",
    "checkpoint_region",
    "foreach_copy",
    "fused_adamw",
    "in_backward",
    "in_export",
    "in_func_transform",
    "is_mutating",
    "tree_map_only",
]

assert_async = torch._assert_async
foreach_copy = torch._foreach_copy_
fused_adamw = torch._fused_adamw_
in_func_transform = torch._C._are_functorch_transforms_active

_aten = torch.ops.aten
# With the number of tensors before the axis.
SOFTMAXES = {
    _aten._softmax: 1,
    _aten._log_softmax: 1,
    _aten._softmax_backward_data: 2,
    _aten._log_softmax_backward_data: 2,
}


class EagerDispatchMode(TorchDispatchMode):
    """Sees every tensor operation. It does not hide from the compiler, since that would import it."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False


def is_mutating(operation: Any) -> bool:
    """Whether a tensor operation writes to an argument."""
    return operation._schema.is_mutable


def in_backward() -> bool:
    """Whether autograd is running a backward pass on this thread."""
    return torch._C._current_graph_task_id() != -1


def in_export() -> bool:
    """Whether ``torch.export`` is tracing. In torch 2.11, ``is_exporting`` is true under ``compile`` too."""
    return torch.compiler._is_exporting_flag


def checkpoint_region() -> Callable[..., object] | None:
    """Inside ``checkpoint(..., use_reentrant=False)``, an object that lives until its backward pass is over."""
    hooks = torch._C._autograd._top_saved_tensors_default_hooks(False)
    return hooks[1] if hooks and getattr(hooks[1], "__module__", "") == "torch.utils.checkpoint" else None
