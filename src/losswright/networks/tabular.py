"""The network for tables: each column is embedded on its own, then dense layers combine them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from losswright.networks.layers import Beside, Embedding, Layer, Periodic, PiecewiseLinear, Scaled
from losswright.networks.sequential import Sequential, dense_layers
from losswright.options import TrainingOptions
from losswright.tables.inputs import Inputs

_SIZE = 4  # of each embedding
_MOST_EMBEDDED = 128  # on a wide table, numbers get smaller embeddings, and at last none
_BINS, _WAVES = 32, 8
_STEPS_AN_EPOCH = 16
_ROWS_FOR_WIDE_LAYERS = 1500
# Standardising makes a rare category large, and a network would learn its few rows by heart.
_GAIN_OF_NUMBERS, _GAIN_OF_OTHERS = 2.0, 0.25


@dataclass(frozen=True)
class Tabular(Sequential):
    """Bins let it follow steps in a number, as trees do, and cosines let it follow bends."""

    steadies_choice = True

    @classmethod
    def suits(cls, inputs: Inputs) -> bool:
        holds = {column.holds for column, _ in inputs.blocks}
        return len(inputs.views) == 1 and bool(holds) and holds <= {"numbers", "categories"}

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
        parts: list[Layer] = [Embedding(code, _SIZE) for code in inputs.codes]
        numbers = inputs.numbers
        if others := tuple(sorted({*inputs.outside_codes} - {*numbers})):
            parts.append(Scaled(others, _GAIN_OF_OTHERS))
        if numbers:
            parts.append(Scaled(numbers, _GAIN_OF_NUMBERS))
        if numbers and (size := min(_SIZE, _MOST_EMBEDDED // len(numbers))):
            parts += [PiecewiseLinear(numbers, _BINS, size), Periodic(numbers, _WAVES, size)]
        return [Beside(tuple(parts)), *dense_layers(options)]
