"""Layers of a stack, one a file."""

from losswright.networks.layers.base import Layer, Start
from losswright.networks.layers.beside import Beside
from losswright.networks.layers.dense import Dense
from losswright.networks.layers.dropout import Dropout
from losswright.networks.layers.embedding import Embedding
from losswright.networks.layers.periodic import Periodic
from losswright.networks.layers.piecewise_linear import PiecewiseLinear
from losswright.networks.layers.scaled import Scaled
from losswright.networks.layers.select import Select

__all__ = [
    "Beside",
    "Dense",
    "Dropout",
    "Embedding",
    "Layer",
    "Periodic",
    "PiecewiseLinear",
    "Scaled",
    "Select",
    "Start",
]
