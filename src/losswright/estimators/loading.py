"""Opening a model file of either kind."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import nn

from losswright.estimators.model import Model
from losswright.estimators.model_file import MODEL_FILE, read_model
from losswright.estimators.view_model import ViewModel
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
    return estimator_of(restore(path, backbone, loss))


def restore(
    path: str | os.PathLike[str], backbone: Callable[[], nn.Module] | None = None, loss: Recipe | None = None
) -> Model | ViewModel:
    """The model in a file, or in a study's folder."""
    description, groups = read_model(Path(path) / MODEL_FILE if Path(path).is_dir() else path)
    if description["kind"] == "views":
        return ViewModel.restore(description, groups)
    return Model.restore(description, groups, backbone, loss)


def estimator_of(model: Model | ViewModel) -> Any:
    """The scikit-learn estimator around a model. The command does without, and saves scikit-learn's import."""
    from losswright.estimators.deep_cca import as_transformer
    from losswright.estimators.neural import as_estimator

    return as_transformer(model) if isinstance(model, ViewModel) else as_estimator(model)
