"""State in tensors whose sizes the data may decide."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from losswright.losses._conventions import float64_device


class Memory(nn.Module):
    """Float64 tensors that are in the ``state_dict``, and follow a move to another device but no cast.

    Weight averaging pairs a model's buffers with those of an early copy, and does arithmetic on them. So
    only tensors whose size is known from the start are buffers, and none holds integers or booleans.
    """

    def __init__(self) -> None:
        super().__init__()
        self._shapes: dict[str, Sequence[int]] = {}

    def remember(self, name: str, tensor: Tensor, shape: Sequence[int]) -> None:
        """Add a tensor. Where ``shape`` has a 0, a saved state may have any size."""
        # The compiler takes a float64 without axes for a plain number, and drops what is written to it.
        self._shapes[name], tensor = shape or (1,), torch.atleast_1d(tensor)
        if tensor.numel():
            self.register_buffer(name, tensor.double())
        else:
            setattr(self, name, tensor.double())

    def replace(self, name: str, tensor: Tensor) -> None:
        """Keep a tensor of another size. It must stay writable outside inference mode."""
        with torch.inference_mode(False):
            setattr(self, name, tensor.clone())

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + name: getattr(self, name).detach() for name in self._shapes})
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        for name, shape in self._shapes.items():
            if (saved := state_dict.get(prefix + name)) is not None:
                state_dict[prefix + name] = saved = torch.atleast_1d(saved)
                sizes = [mine or theirs for mine, theirs in zip(shape, saved.shape, strict=False)]
                self.replace(name, getattr(self, name).new_zeros(sizes))
        # As buffers for the moment, they get torch's own checks and messages.
        growing = [name for name in self._shapes if name not in self._buffers]
        for name in growing:
            self.register_buffer(name, vars(self).pop(name))
        try:
            super()._load_from_state_dict(state_dict, prefix, *args)
        finally:
            for name in growing:
                setattr(self, name, self._buffers.pop(name))
        for name in self._shapes:  # load_state_dict(assign=True) keeps the saved type
            setattr(self, name, getattr(self, name).double())

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        for name in self._shapes:
            tensor = getattr(self, name)
            setattr(self, name, tensor.to(float64_device(fn(torch.empty(0, device=tensor.device)).device)))
        return self
