"""Layers of a stack, one a file."""

from losswright.networks.layers.base import Layer, Start
from losswright.networks.layers.dense import Dense
from losswright.networks.layers.dropout import Dropout

__all__ = ["Dense", "Dropout", "Layer", "Start"]
