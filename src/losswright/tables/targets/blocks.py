"""Neighbouring targets of one kind and size, which are worked on at once.

A kind of target and a recipe are written for one target of each member of a stack. A block of ``count`` targets
is shown to them as ``count`` times as many members, so a hundred tags take as few operations as one.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor, nn

from losswright.tables.targets.base import State, Target

_MARK = ":"


class Block(NamedTuple):
    kind: Target  # the first of them, which stands for all
    targets: slice
    outputs: slice  # their place among the predictions

    @property
    def size(self) -> int:
        return self.targets.stop - self.targets.start

    def key(self, name: str) -> str:
        """What an entry of one target's state is called in the state of all."""
        return f"{self.targets.start}{_MARK}{name}"

    def own(self, state: State) -> State:
        """The block's entries, under the names that one target knows."""
        prefix = self.key("")
        return {key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)}

    def stacked(self, states: Sequence[State]) -> State:
        """One network's entries for the block, from those of each of its targets."""
        found = {name: torch.stack([state[name].detach() for state in states]) for name in states[0]}
        return {
            self.key(name): nn.Parameter(tensor) if isinstance(states[0][name], nn.Parameter) else tensor
            for name, tensor in found.items()
        }

    def state(self, state: State) -> State:
        """A stack's state, with a member for each target."""
        common = {name: tensor.repeat_interleave(self.size, 0) for name, tensor in shared(state).items()}
        return common | {name: tensor.flatten(0, 1) for name, tensor in self.own(state).items()}

    def predictions(self, tensor: Tensor) -> Tensor:
        """The same for scores or predictions."""
        return tensor[:, self.outputs].unflatten(1, (self.size, -1)).flatten(0, 1)

    def labels(self, tensor: Tensor) -> Tensor:
        """The same for ``(members, targets, rows)``."""
        return tensor[:, self.targets].flatten(0, 1)

    def unfolded(self, tensor: Tensor) -> Tensor:
        """A result for those members, as ``(members, targets, ...)``."""
        return tensor.unflatten(0, (-1, self.size))

    def typed(self, y: Tensor) -> Tensor:
        """Labels as one target takes them. A gap becomes 0, and must be given no weight."""
        return y.nan_to_num(0).long() if self.kind.labels else y.nan_to_num(0)


def blocks_of(parts: Sequence[Target]) -> list[Block]:
    blocks, start, output = list[Block](), 0, 0
    for _, alike in groupby(parts, lambda part: (type(part), part.values)):
        kind, *others = alike
        stop, end = start + 1 + len(others), output + (1 + len(others)) * kind.outputs
        blocks.append(Block(kind, slice(start, stop), slice(output, end)))
        start, output = stop, end
    return blocks


def shared(state: State) -> State:
    """The entries that belong to no one target, such as a recipe's settings."""
    return {key: tensor for key, tensor in state.items() if _MARK not in key}
