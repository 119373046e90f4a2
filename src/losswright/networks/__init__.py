"""Architectures whose weights carry a leading member axis, so that one product serves a whole stack."""

from collections.abc import Callable
from dataclasses import fields

from torch import nn

from losswright.errors import InputError
from losswright.networks.backbone import Backbone
from losswright.networks.base import Cost, Ends, Network, Weights
from losswright.networks.inference import infer, padded, take
from losswright.networks.layers import Dense, Dropout, Layer
from losswright.networks.mlp import MLP
from losswright.networks.ngrams import NGrams, with_ngrams, without_ngrams
from losswright.networks.sequential import Sequential
from losswright.networks.tabular import Tabular
from losswright.networks.towers import Identity, Towers
from losswright.networks.vectors import VectorNetwork
from losswright.options import TrainingOptions
from losswright.tables.inputs import Inputs

__all__ = [
    "MLP",
    "Backbone",
    "Cost",
    "Dense",
    "Dropout",
    "Ends",
    "Identity",
    "Layer",
    "Network",
    "Sequential",
    "Tabular",
    "Towers",
    "Weights",
    "build_network",
    "infer",
    "padded",
    "settled",
    "take",
]

# The default is the first that suits the inputs.
ARCHITECTURES: dict[str, type[Sequential]] = {
    "ngrams": NGrams,
    "vectors": VectorNetwork,
    "tabular": Tabular,
    "mlp": MLP,
}


def settled(
    options: TrainingOptions, inputs: Inputs, rows: int, backbone: Callable[[], nn.Module] | None = None
) -> TrainingOptions:
    """The training options alone, with the architecture and its defaults in place of what was left open."""
    given = {spec.name: getattr(options, spec.name) for spec in fields(TrainingOptions)}
    if backbone is None:
        inputs = without_ngrams(inputs)
        if options.network is None:
            given["network"] = next(name for name, kind in ARCHITECTURES.items() if kind.suits(inputs))
        defaults = _architecture(given["network"]).defaults(inputs, rows)
    else:
        defaults = Backbone.of(backbone, inputs, 1).own_defaults(inputs, rows)
    given |= {name: value for name, value in defaults.items() if given[name] is None}
    given["hidden"] = tuple(map(int, given["hidden"] or ())) or None
    given["learning_rates"] = tuple(map(float, given["learning_rates"]))
    return TrainingOptions(**given)


def build_network(
    options: TrainingOptions,
    inputs: Inputs,
    outputs: int,
    backbone: Callable[[], nn.Module] | None = None,
    classes: int = 1,
) -> Network:
    """The network that settled options ask for. With several views, each gets one, with that many outputs.

    ``classes`` is the number of outputs that the target usually needs, whatever the loss.
    """
    if backbone is not None:
        return Backbone.of(backbone, inputs, outputs, options.learning_rates or ())
    kind = _architecture(options.network)
    towers = tuple(with_ngrams(kind, options, view, outputs, classes) for view in inputs.views)
    return towers[0] if len(towers) == 1 else Towers(towers)


def _architecture(network: str | None) -> type[Sequential]:
    kind = ARCHITECTURES.get(network or "", network)
    if not (isinstance(kind, type) and issubclass(kind, Sequential)):
        raise InputError(f"--network must be one of {', '.join(ARCHITECTURES)}; got {network!r}.")
    return kind
