"""Opening a model file of either kind."""

import os
from collections.abc import Callable
from typing import Any

from torch import nn

from losswright.estimators.model import Model
from losswright.estimators.model_file import read_model
from losswright.estimators.neural import as_estimator
from losswright.recipes import Recipe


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
    description, groups = read_model(path)
    return estimator_of(Model.restore(description, groups, backbone, loss))


def estimator_of(model: Any) -> Any:
    """The scikit-learn estimator around a model."""
    return as_estimator(model)
