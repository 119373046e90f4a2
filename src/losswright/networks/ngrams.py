"""Networks that read n-grams: each column of text is summed into a short vector, as in fastText."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from losswright.networks.layers import Layer
from losswright.networks.layers.bag import Bag
from losswright.networks.layers.branches import Branch, Branches, spans_of
from losswright.networks.layers.gain import Gain
from losswright.networks.sequential import Sequential, dense_layers
from losswright.options import TrainingOptions
from losswright.tables.columns.ngram_text import NGramText
from losswright.tables.inputs import Inputs, TableInputs

_FEWEST_UNITS, _MOST_UNITS = 8, 64
_STEPS_AN_EPOCH, _STEPS = 24, 200
# Beside other columns, the text's gain times the learning rate. Unchecked, its many weights would
# learn the rows by heart before the other columns had had their say.
_PACE = 0.001


@dataclass(frozen=True)
class NGrams(Sequential):
    """The default for text alone. Without hidden layers it is a linear model, held back by stopping early."""

    @classmethod
    def suits(cls, inputs: Inputs) -> bool:
        return bool(inputs.blocks) and len(_texts(inputs)) == len(inputs.blocks)

    @classmethod
    def defaults(cls, inputs: Inputs, rows: int) -> dict[str, Any]:
        batch_size = 2 ** min(max(round(math.log2(rows / _STEPS_AN_EPOCH)), 4), 9)
        return super().defaults(inputs, rows) | {
            "hidden": None,
            "batch_size": batch_size,
            "epochs": min(max(8, math.ceil(_STEPS * batch_size / rows)), 50),
            "learning_rates": (0.004, 0.008, 0.02),
            "schedule": "cosine",
        }

    @classmethod
    def layers_for(cls, options: TrainingOptions, inputs: Inputs) -> Sequence[Layer]:
        return dense_layers(options)


@dataclass(frozen=True)
class BesideNGrams(Sequential):
    """Another architecture's layers on the other columns, beside the texts' vectors."""

    steadies_choice = True


def without_ngrams(inputs: Inputs) -> Inputs:
    """The columns that choose the architecture: those beside the n-grams, if there are any."""
    others = tuple(column for column, _ in inputs.blocks if not isinstance(column, NGramText))
    if not (isinstance(inputs, TableInputs) and others and _texts(inputs)):
        return inputs
    return replace(inputs, encoder=replace(inputs.encoder, columns=others))


def with_ngrams(
    kind: type[Sequential], options: TrainingOptions, inputs: Inputs, outputs: int, classes: int
) -> Sequential:
    """That architecture, with any texts' vectors joining it at the last layer. Texts alone enter at the first."""
    if not (texts := _texts(inputs)):
        return kind.of(options, inputs, outputs)
    # With fewer units than classes, the vector would be a bottleneck.
    units = min(max(classes, _FEWEST_UNITS), _MOST_UNITS)
    bags = [Branch(((span.start, span.stop),), (Bag(text.capacity, units),)) for text, span in texts]
    if NGrams.suits(inputs):
        return NGrams(inputs.shape[0], (Branches(tuple(bags)), *dense_layers(options)), outputs)
    is_other = [not isinstance(column, NGramText) for column, _ in inputs.blocks for _ in range(column.width)]
    others = Branch(spans_of(is_other), tuple(kind.layers_for(options, without_ngrams(inputs))))
    gain = Gain(min(1.0, _PACE / median(options.learning_rates or [_PACE])))
    slowed = (replace(bag, layers=(*bag.layers, gain)) for bag in bags)
    return BesideNGrams(inputs.shape[0], (Branches((others, *slowed)),), outputs)


def _texts(inputs: Inputs) -> list[tuple[NGramText, slice]]:
    return [(column, span) for column, span in inputs.blocks if isinstance(column, NGramText)]
