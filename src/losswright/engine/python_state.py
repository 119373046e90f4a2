"""Refusing a user's recipe whose Python a replay would silently freeze."""

import inspect
import random
from collections.abc import Callable, Collection, Mapping
from itertools import islice

import numpy as np
import torch
from torch import Tensor, fx

from losswright.errors import InputError
from losswright.recipes import Recipe

_DEPTH, _ITEMS = 6, 1000


def record_checked(record: Callable[[], fx.GraphModule], recipe: Recipe) -> fx.GraphModule:
    """The recording, if a second one is the same and the recipe's Python values are at rest."""
    # A value that changes in the first call alone is a cache being filled.
    before, first, between, second, after = (
        _values(recipe),
        record(),
        _values(recipe),
        record(),
        _values(recipe),
    )
    constants = zip(first.buffers(), second.buffers(), strict=False)
    same = first.code == second.code and all(
        a.shape == b.shape and (a.is_meta or torch.allclose(a, b, 0, 0, equal_nan=True)) for a, b in constants
    )
    if not same or before != between != after:
        raise InputError(
            "Its loss depends on Python values that change between steps, but only its tensor operations are "
            "repeated. Keep counters in the state that start returns, and draw random numbers with torch."
        )
    return first


def _values(recipe: Recipe) -> object:
    own_classes = [
        dict(vars(kind))
        for kind in type(recipe).__mro__[:-1]
        if not kind.__module__.startswith("losswright.")
    ]
    generators = random.getstate(), np.random.get_state()  # noqa: NPY002
    return _snapshot([vars(recipe), *own_classes], _DEPTH), _snapshot(generators, _DEPTH)


def _snapshot(value: object, depth: int) -> object:
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, Tensor) or inspect.ismodule(value) or inspect.isclass(value) or not depth:
        return id(value) if isinstance(value, Tensor) else None
    if inspect.isfunction(value):
        reached = inspect.getclosurevars(value)
        value = [reached.nonlocals, reached.globals]
    elif hasattr(value, "__dict__") and not isinstance(value, Collection):
        value = vars(value)
    if isinstance(value, Collection) and not isinstance(value, str | bytes):
        items = value.values() if isinstance(value, Mapping) else value
        return len(value), [_snapshot(item, depth - 1) for item in islice(items, _ITEMS)]
    return repr(value)
