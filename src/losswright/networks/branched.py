"""Networks that may start with branches."""

from dataclasses import dataclass, replace

from losswright.networks.layers.branches import Branches
from losswright.networks.sequential import Sequential


@dataclass(frozen=True)
class Branched(Sequential):
    """A script of a few lines has no room for branches, so there the first one stands for all."""

    def source(self, outputs: str) -> str:
        if self.hidden and isinstance(first := self.hidden[0], Branches):
            return replace(self, hidden=(*first.branches[0].layers, *self.hidden[1:])).source(outputs)
        return super().source(outputs)
