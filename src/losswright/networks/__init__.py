"""Architectures whose weights carry a leading member axis, so that one product serves a whole stack."""

from collections.abc import Callable

from torch import nn

from losswright.errors import InputError
from losswright.networks.backbone import Backbone
from losswright.networks.base import Cost, Ends, Network, Weights
from losswright.networks.inference import infer, padded, take
from losswright.networks.layers import Dense, Layer
from losswright.networks.mlp import MLP
from losswright.networks.sequential import Sequential
from losswright.networks.towers import Identity, Towers
from losswright.options import TrainingOptions
from losswright.tables.inputs import Inputs

__all__ = [
    "MLP",
    "Backbone",
    "Cost",
    "Dense",
    "Ends",
    "Identity",
    "Layer",
    "Network",
    "Sequential",
    "Towers",
    "Weights",
    "build_network",
    "infer",
    "padded",
    "take",
]

ARCHITECTURES: dict[str, type[Sequential]] = {"mlp": MLP}


def build_network(
    options: TrainingOptions, inputs: Inputs, outputs: int, backbone: Callable[[], nn.Module] | None = None
) -> Network:
    """The network that the options ask for. With several views, each gets one, with that many outputs."""
    if backbone is not None:
        return Backbone(inputs.shape, inputs.integers, outputs, backbone)
    kind = ARCHITECTURES.get(options.network, options.network)
    if not (isinstance(kind, type) and issubclass(kind, Sequential)):
        raise InputError(f"--network must be one of {', '.join(ARCHITECTURES)}; got {options.network!r}.")
    towers = tuple(kind.of(options, view, outputs) for view in inputs.views)
    return towers[0] if len(towers) == 1 else Towers(towers)
