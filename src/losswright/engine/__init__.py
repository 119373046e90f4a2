"""One training loop over a stack of networks. It knows no loss by name."""

from losswright.engine.backbone import Backbone
from losswright.engine.loop import Judge, Trained, train
from losswright.engine.machine import find_device, one_thread, stack_size, step_seconds
from losswright.engine.networks import MLP, Network, Towers, Weights, infer, padded, take
from losswright.engine.stack import Member, Schedule, Table

__all__ = [
    "MLP",
    "Backbone",
    "Judge",
    "Member",
    "Network",
    "Schedule",
    "Table",
    "Towers",
    "Trained",
    "Weights",
    "find_device",
    "infer",
    "one_thread",
    "padded",
    "stack_size",
    "step_seconds",
    "take",
    "train",
]
