"""The network for tables: each column is embedded on its own, then dense layers combine them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from losswright.networks.layers import (
    Branch,
    Branches,
    Embedding,
    Gain,
    Layer,
    Periodic,
    PiecewiseLinear,
    Scaled,
    spans_of,
)
from losswright.networks.sequential import Sequential, dense_layers
from losswright.options import TrainingOptions
from losswright.tables.inputs import Inputs

_SIZE = 4  # of each embedding
_MOST_EMBEDDED = 128  # on a wide table, numbers get smaller embeddings, and at last none
_BINS, _WAVES = 32, 8
_STEPS_AN_EPOCH = 16
_ROWS_FOR_WIDE_LAYERS = 1500
# Standardising makes a rare category large, and a network would learn its few rows by heart.
_GAIN_OF_NUMBERS, _GAIN_OF_CATEGORIES = 2.0, 0.25


@dataclass(frozen=True)
class Tabular(Sequential):
    """Bins let it follow steps in a number, as trees do, and cosines let it follow bends."""

    steadies_choice, caches_a_stack = True, 8

    @classmethod
    def suits(cls, inputs: Inputs) -> bool:
        return len(inputs.views) == 1

    @classmethod
    def defaults(cls, inputs: Inputs, rows: int) -> dict[str, Any]:
        batch_size = 2 ** min(max(round(math.log2(rows / _STEPS_AN_EPOCH)), 5), 9)
        return {
            "hidden": (64, 64) if rows < _ROWS_FOR_WIDE_LAYERS else (128, 128),
            "activation": "silu",
            "dropout": 0.2,
            "batch_size": batch_size if len(inputs.views) == 1 else None,
            "epochs": 40,
            "learning_rates": (0.02,),
            "schedule": "cosine",
            "weight_decay": 0.05,
            "averaging": 2.0,
            "beta2": 0.95,
        }

    @classmethod
    def layers_for(cls, options: TrainingOptions, inputs: Inputs) -> Sequence[Layer]:
        holds = inputs.holds
        is_number, is_category, is_code = holds == "numbers", holds == "categories", holds == "code"
        size = min(_SIZE, _MOST_EMBEDDED // max(1, int(is_number.sum())))
        numbers = spans_of(is_number.tolist()) if size else ()
        branches = (
            *(Branch((code,), (Embedding(_SIZE),)) for code in spans_of(is_code.tolist())),
            Branch(spans_of(is_category.tolist()), (Scaled(), Gain(_GAIN_OF_CATEGORIES))),
            Branch(spans_of((~is_category & ~is_code).tolist()), (Scaled(), Gain(_GAIN_OF_NUMBERS))),
            Branch(numbers, (PiecewiseLinear(_BINS, size),)),
            Branch(numbers, (Periodic(_WAVES, size),)),
        )
        return [Branches(tuple(branch for branch in branches if branch.spans)), *dense_layers(options)]
