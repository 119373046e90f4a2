"""Layers of a stack, one a file."""

from losswright.networks.layers.base import Layer, Start
from losswright.networks.layers.branches import Branch, Branches, spans_of
from losswright.networks.layers.dense import Dense
from losswright.networks.layers.dropout import Dropout
from losswright.networks.layers.embedding import Embedding
from losswright.networks.layers.gain import Gain
from losswright.networks.layers.periodic import Periodic
from losswright.networks.layers.piecewise_linear import PiecewiseLinear
from losswright.networks.layers.scaled import Scaled

__all__ = [
    "Branch",
    "Branches",
    "Dense",
    "Dropout",
    "Embedding",
    "Gain",
    "Layer",
    "Periodic",
    "PiecewiseLinear",
    "Scaled",
    "Start",
    "spans_of",
]
