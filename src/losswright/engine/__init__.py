"""One training loop over a stack of networks. It knows no loss, architecture or kind of target by name."""

from losswright.devices import find_device
from losswright.engine.gradients import ROW_WEIGHTS
from losswright.engine.loop import Trained, Validation, train
from losswright.engine.machine import stack_size, step_seconds
from losswright.engine.stack import Member, Schedule, Tensors

__all__ = [
    "ROW_WEIGHTS",
    "Member",
    "Schedule",
    "Tensors",
    "Trained",
    "Validation",
    "find_device",
    "stack_size",
    "step_seconds",
    "train",
]
