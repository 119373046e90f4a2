"""The architecture for vectors, such as those of a pretrained encoder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from losswright.networks.layers import Dropout, Layer
from losswright.networks.layers.branches import Branch, Branches, spans_of
from losswright.networks.layers.gain import Gain
from losswright.networks.sequential import Sequential, dense_layers
from losswright.options import TrainingOptions
from losswright.tables.inputs import Inputs

_NARROWEST_VECTOR = 64
_NUMBERS_THAT_MAKE_A_VECTOR = 256
_INPUT_DROPOUT, _SHORTCUT_GAIN = 0.4, 0.5
# One ordinary column may say as much as a whole vector, and would otherwise be learnt as slowly as one entry.
_COLUMN_GAIN = 4.0


@dataclass(frozen=True)
class VectorNetwork(Sequential):
    """Hidden layers behind strong dropout, and a shortcut from the inputs straight to the last layer.

    Dropout keeps the hidden layers from memorising the rows, but it also blurs a sharp linear boundary. The
    shortcut has none. At the lowest rate it hardly moves, and at the highest it is a whole linear model.
    """

    @classmethod
    def suits(cls, inputs: Inputs) -> bool:
        return all(_is_mainly_vectors(view) for view in inputs.views)

    @classmethod
    def defaults(cls, inputs: Inputs, rows: int) -> dict[str, Any]:
        return super().defaults(inputs, rows) | {
            "dropout": 0.5,
            "epochs": min(max(20, math.ceil(20_000 / rows)), 100),  # a small table's epochs have few steps
            "learning_rates": (0.0005, 0.002, 0.01),
            "schedule": "cosine",
            "weight_decay": 0.2,
        }

    @classmethod
    def layers_for(cls, options: TrainingOptions, inputs: Inputs) -> Sequence[Layer]:
        in_vector = _in_vector(inputs)
        vectors, others = spans_of(in_vector.tolist()), spans_of((~in_vector).tolist())
        columns = (Branch(others, (Gain(_COLUMN_GAIN),)),) if others else ()
        thinned = Branches((Branch(vectors, (Dropout(_INPUT_DROPOUT),)), *columns))
        hidden = Branch(((0, len(in_vector)),), (thinned, *dense_layers(options)))
        return [Branches((hidden, Branch(vectors, (Gain(_SHORTCUT_GAIN),)), *columns))]


def _widths(inputs: Inputs, holds: str) -> list[int]:
    return [column.width for column, _ in inputs.blocks if column.holds == holds]


def _is_mainly_vectors(inputs: Inputs) -> bool:
    """An array of embeddings arrives as so many columns of numbers. A category counts once, however wide."""
    vectors, numbers = sum(_widths(inputs, "vector")), len(_widths(inputs, "numbers"))
    return vectors >= max(_NARROWEST_VECTOR, len(inputs.blocks)) or numbers >= _NUMBERS_THAT_MAKE_A_VECTOR


def _in_vector(inputs: Inputs) -> np.ndarray:
    """Which inputs are entries of a vector. Where no column is one, the numbers are, or else all inputs."""
    holds = np.array([column.holds for column, _ in inputs.blocks for _ in range(column.width)])
    chosen = [holds == kind for kind in ("vector", "numbers") if kind in holds]
    return chosen[0] if chosen else np.ones(inputs.shape[0], dtype=bool)
