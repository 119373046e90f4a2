"""Layers of a stack, one a file."""

from losswright.networks.layers.base import Layer, Start
from losswright.networks.layers.dense import Dense

__all__ = ["Dense", "Layer", "Start"]
