"""What a recipe is: everything that one loss needs beyond a network and batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from losswright.errors import InputError
from losswright.options import TrainingOptions
from losswright.tables.targets import State, Target

Setting = Mapping[str, float]
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Problem:
    """What a recipe may know of the data as a whole. Nothing here depends on a test row's label."""

    target: Target
    rows: int
    trusted: tuple[bool, ...]  # one a source; empty without sources
    epochs: int
    steps: int  # batches an epoch

    @property
    def task(self) -> str:
        return self.target.task

    @property
    def levels(self) -> tuple[float, ...]:
        """Each class's numeric value; empty in regression."""
        return self.target.values


@dataclass(frozen=True)
class Batch:
    """One step of one network. Of the fields from ``target`` to ``sources``, it has the recipe's ``columns``."""

    outputs: Tensor  # (rows, width)
    features: Tensor = None  # type: ignore[assignment]  # (rows, F): what enters the last layer
    weight: Tensor = None  # type: ignore[assignment]  # (width, F): that layer's weight
    target: Tensor = None  # type: ignore[assignment]  # class indices, or standardised numbers
    consensus: Tensor = None  # type: ignore[assignment]  # of the item's votes: probabilities, or a number
    confidence: Tensor = None  # type: ignore[assignment]  # in that, shared among the item's rows
    rows: Tensor = None  # type: ignore[assignment]  # positions in the data set
    sources: Tensor = None  # type: ignore[assignment]  # indices from 0
    problem: Problem = None  # type: ignore[assignment]

    def baseline_loss(self) -> Tensor:
        """Each row's cross-entropy or squared error, whichever suits the target."""
        return self.problem.target.baseline_loss(self.outputs, self.target)


class Loss(NamedTuple):
    """A batch's loss in parts. The engine minimises ``(weights * rows).mean() + penalty``."""

    rows: Tensor
    penalty: Tensor | None = None
    weights: Tensor | None = None  # the recipe's own; the user's are multiplied in


class Caption(NamedTuple):
    """How a report presents one of a recipe's diagnostic tables."""

    title: str
    note: str = ""
    if_empty: str = "Nothing to list."
    lowest_first: str | None = None  # a column to sort by
    lines: tuple[str, str] | None = None  # in a table over epochs: a line for each of these, of these values


class TrainedNetwork(NamedTuple):
    """A trained network, as a recipe's diagnostics see it."""

    state: State  # at the best epoch
    watched: Tensor | None  # ``Recipe.watch`` after each epoch
    train: np.ndarray  # the rows that it learned from


class Usage(NamedTuple):
    """The pieces of a plain training loop that differ between losses, as Python source.

    They may use ``x``, ``y``, ``model``, and in the loop ``outputs`` and ``rows``.
    """

    loss: str
    imports: str = ""
    before_model: str = ""
    after_model: str = ""
    width: str = ""
    predict: str = ""
    parameters: str = ""  # a module besides ``model`` that trains


class Recipe:
    """How a loss trains a network. Subclass it, and pass an instance in ``losses=`` or as ``loss=``.

    Only ``name``, ``tasks`` and :meth:`loss` are required. Write each method for one network, without
    reading tensor values (``.item()``, ``if tensor``): the engine lifts it to a stack with ``vmap``.
    Whatever changes from step to step belongs in ``state``. Keywords to the constructor override the
    attributes.

    >>> class Focal(Recipe):
    ...     name, tasks = "focal", ("classification",)
    ...     settings = ({"gamma": 1.0}, {"gamma": 2.0})
    ...
    ...     def loss(self, batch, state):
    ...         log_p = batch.outputs.log_softmax(1).gather(1, batch.target[:, None])
    ...         return -((1 - log_p.exp()) ** state["gamma"] * log_p)[:, 0]
    """

    name = ""
    summary = ""
    tasks: tuple[str, ...] = ()
    columns: tuple[str, ...] = ("target",)
    settings: Sequence[Setting] = ({},)
    """The loss's own settings to try. Each is in ``state``; ``weight_decay`` goes to the optimiser."""
    training_only: tuple[str, ...] = ()
    """Entries of the state that prediction does not need, and a saved model does not hold."""
    soft_targets = False
    """Whether ``batch.target`` may be ``(rows, classes)`` of probabilities, where the data has those."""
    captions: Mapping[str, Caption] = {}
    """For the tables of :meth:`diagnostics`, by name."""

    def __init__(self, **attributes: Any) -> None:
        for name, value in attributes.items():
            if not hasattr(self, name):
                raise InputError(f"{type(self).__name__} has no attribute {name!r} to set.")
            setattr(self, name, value)

    def __repr__(self) -> str:
        attributes = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({attributes})"

    @property
    def identity(self) -> str | None:
        """Equal for recipes that train alike. None for a user's own, whose code may change unseen."""
        return repr(self) if type(self).__module__.startswith("losswright.") else None

    @property
    def saved(self) -> "Recipe":
        """The recipe that a trained model keeps."""
        return self

    def candidates(self, options: TrainingOptions) -> list[Setting]:
        """One candidate a learning rate. Settings take turns, so that no loss gets more tries than another."""
        return [
            {"learning_rate": float(rate), **self.settings[number % len(self.settings)]}
            for number, rate in enumerate(options.learning_rates or ())
        ]

    def width(self, problem: Problem) -> int:
        """The network's outputs."""
        return problem.target.outputs

    def start(self, problem: Problem, target: Tensor) -> State:
        """A network's state before its first step, given its own training targets. An ``nn.Parameter`` trains."""
        return {}

    def loss(self, batch: Batch, state: State) -> Tensor | Loss:
        """Each row's loss, or a ``Loss``, or one number for the batch. It may assign to the entries of ``state``."""
        raise NotImplementedError("A recipe must define loss(self, batch, state).")

    def logits(self, outputs: Tensor, state: State) -> Tensor:
        """For classes and ordinal levels, ``(rows, classes)`` scores. The hold-out calibrates their scale."""
        return outputs

    def value(self, outputs: Tensor, state: State, median: bool) -> Tensor:
        """For regression, the standardised prediction ``(rows,)``: a distribution's mean or median."""
        return outputs[:, 0]

    def spread(self, outputs: Tensor, state: State) -> Tensor | None:
        """How far the network's heads disagree on each row, as a standard deviation, if it has several."""
        return None

    def watch(self, state: State) -> Tensor | None:
        """Something to record after each epoch, for :meth:`diagnostics`."""
        return None

    def diagnostics(self, runs: Sequence[TrainedNetwork], sources: np.ndarray | None) -> dict[str, Columns]:
        """Named tables of what the loss learned. Columns ``row`` and ``source`` are shown as the user's own."""
        return {}

    def usage(self, problem: Problem, setting: Setting) -> Usage | None:
        """How to train with this loss in plain PyTorch."""
        return None
