"""A model file as a fitted estimator."""

import os
from collections.abc import Callable
from typing import Any

from torch import nn

from losswright.recipes import Recipe
from losswright.saved.model import Model


def load_model(
    path: str | os.PathLike[str],
    *,
    backbone: Callable[[], nn.Module] | None = None,
    loss: Recipe | None = None,
) -> Any:
    """The fitted estimator in a model file.

    A file holds no code. Pass ``backbone`` again if the model was trained on your own network, and ``loss``
    if your own recipe decodes its outputs.
    """
    return estimator_of(Model.load(path, backbone, loss))


def estimator_of(model: Model) -> Any:
    """The scikit-learn estimator around a model. The command does without, and saves scikit-learn's import."""
    from losswright.estimators.deep_cca import DeepCCA
    from losswright.estimators.neural import NeuralClassifier, NeuralOrdinal, NeuralRegressor

    estimators: tuple[Any, ...] = NeuralClassifier, NeuralOrdinal, NeuralRegressor, DeepCCA
    return next(each for each in estimators if each._kind.task == model.target.task)._around(model)
