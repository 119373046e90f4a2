"""The data as networks train on it, and what all networks of one fit or study share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import torch
from torch import nn

from losswright.engine import MLP, Backbone, Network, Schedule, find_device
from losswright.errors import InputError
from losswright.estimators.partition import Split
from losswright.estimators.readout import Readout
from losswright.options import TrainingOptions
from losswright.recipes import Problem, Recipe

_STEPS_AN_EPOCH = 40


@dataclass(frozen=True)
class Sample:
    """Labelled rows. A table's ``features`` are not yet scaled; a backbone's own inputs never are."""

    features: np.ndarray
    y: np.ndarray
    sources: np.ndarray | None = None
    trusted: tuple[bool, ...] = ()  # one a source
    is_table: bool = True

    @cached_property
    def scored(self) -> np.ndarray:
        """Whose labels are believed: the trusted sources' rows, or all if none is named."""
        return np.array(self.trusted)[self.sources] if any(self.trusted) else np.ones(len(self.y), dtype=bool)


@dataclass(frozen=True)
class Setup:
    """Everything about training that does not depend on the loss, with every default settled."""

    options: TrainingOptions
    problem: Problem
    readout: Readout
    backbone: Callable[[], nn.Module] | None = None

    @staticmethod
    def of(
        options: TrainingOptions,
        readout: Readout,
        sample: Sample,
        splits: Sequence[Split],
        backbone: Callable[[], nn.Module] | None = None,
    ) -> "Setup":
        options, steps = settled(options, [len(split.train) for split in splits])
        problem = Problem(readout.task, readout.levels, len(sample.y), sample.trusted, options.epochs, steps)
        return Setup(options, problem, readout, backbone)

    def network(self, recipe: Recipe, features: np.ndarray) -> Network:
        """The architecture that a recipe trains."""
        width = recipe.width(self.problem)
        if self.backbone is None:
            return MLP((features.shape[1], *self.options.hidden, width), self.options.activation)
        dtype = torch.float32 if features.dtype.kind == "f" else torch.int64
        return Backbone(self.backbone, features.shape[1:], dtype, width)


def settled(
    options: TrainingOptions, training_rows: Sequence[int], usual: int | None = None
) -> tuple[TrainingOptions, int]:
    """The training options alone, with a batch size that suits the rows, and the batches an epoch."""
    find_device(options.device)
    most = max(training_rows)
    usual = usual or 2 ** min(max(math.floor(math.log2(most / _STEPS_AN_EPOCH) + 0.5), 5), 9)
    batch_size = int(min(options.batch_size or usual, *training_rows))
    own = TrainingOptions(**{spec.name: getattr(options, spec.name) for spec in fields(TrainingOptions)})
    own = replace(own, batch_size=batch_size, hidden=tuple(map(int, own.hidden)))
    return replace(own, learning_rates=tuple(map(float, own.learning_rates))), -(-most // batch_size)


def schedule(options: TrainingOptions, steps: int, deadline: float = math.inf) -> Schedule:
    """Settled options as the engine takes them."""
    assert options.batch_size is not None
    momentum = options.momentum if options.optimizer == "sgd" else None
    return Schedule(options.epochs, steps, options.batch_size, options.patience, momentum, deadline)


def trusted_sources(names: Sequence[str], trusted: Sequence[object]) -> tuple[bool, ...]:
    """Which of the sources the user vouched for."""
    given = [str(name).strip() for name in ([trusted] if np.isscalar(trusted) else trusted)]
    wanted = [part.strip() for name in given for part in ([name] if name in names else name.split(","))]
    for name in wanted:
        if not names:
            raise InputError("--trusted needs --source, the column that says where each label came from.")
        if name not in names:
            shown = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
            raise InputError(f"--trusted names {name!r}, which is no source. The sources are {shown}.")
    return tuple(name in wanted for name in names)


def network_inputs(X: object) -> np.ndarray:
    """An array as a backbone gets it: float32, but for signed integers, which may be token ids."""
    array = X.detach().cpu().numpy() if isinstance(X, torch.Tensor) else np.asarray(X)
    if array.ndim < 2 or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise InputError(
            "With a backbone, X must be a DataFrame, or an array (rows, ...) of finite numbers; "
            f"got {array.dtype} of shape {array.shape}."
        )
    return array.astype(np.int64 if array.dtype.kind == "i" else np.float32, copy=False)
