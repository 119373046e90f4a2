"""A model that takes raw rows and answers in the user's own labels."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from losswright.engine import MLP, Backbone, Network
from losswright.errors import InputError
from losswright.estimators.ensemble import Ensemble, Prediction
from losswright.estimators.model_file import Groups, write_model
from losswright.estimators.readout import Readout
from losswright.estimators.setup import network_inputs
from losswright.metrics import find_metric
from losswright.options import TrainingOptions
from losswright.recipes import BUILT_IN, Recipe
from losswright.tables import Encoder, Scaler, Target, as_frame, as_table


@dataclass(frozen=True)
class Model:
    """The encoder, the networks and the target. ``columns`` name an array's columns, in order."""

    encoder: Encoder | None
    columns: tuple[str, ...]
    target: Target
    ensemble: Ensemble
    options: TrainingOptions

    def predict(self, X: Any) -> Prediction:
        """The networks' averaged prediction for raw rows."""
        network = self.ensemble.network
        if self.encoder is not None:
            features = self.encoder.transform(named_like(X, self.columns))
        else:
            features = network_inputs(X)
            assert isinstance(network, Backbone)
            if features.shape[1:] != network.shape:
                raise InputError(f"X must have shape {('rows', *network.shape)}, got {features.shape}.")
            features = features.astype(np.float32 if network.dtype.is_floating_point else np.int64)
        if not len(features):
            raise InputError("There are no rows to predict.")
        return self.ensemble.predict(features)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file."""
        ensemble, recipe, network = self.ensemble, self.ensemble.recipe, self.ensemble.network
        plain = all(
            getattr(type(recipe), name) is getattr(Recipe, name) for name in ("logits", "value", "spread")
        )
        shape = (
            {"shape": network.shape, "integers": network.dtype == torch.int64, "width": network.width}
            if isinstance(network, Backbone)
            else {"sizes": getattr(network, "sizes", ()), "activation": self.options.activation}
        )
        description = {
            "kind": "predictor",
            "loss": recipe.name,
            "built_in": type(recipe).name if recipe.identity else None,
            "plain_outputs": plain,
            "metric": ensemble.readout.metric.name,
            "network": shape,
            "options": asdict(self.options),
            "columns": self.columns,
            "encoder": self.encoder and self.encoder.to_dict(),
            "scalers": [scaler and scaler.to_dict() for scaler in ensemble.scalers],
            "target": self.target.to_dict(),
        }
        write_model(path, description, {"weights": ensemble.weights, "state": ensemble.state})

    @staticmethod
    def restore(
        description: dict[str, Any],
        groups: Groups,
        backbone: Callable[[], nn.Module] | None = None,
        loss: Recipe | None = None,
    ) -> "Model":
        """The model that a file describes. Code is never stored, so the user's own must be given again."""
        target, name = Target.from_dict(description["target"]), description["loss"]
        if loss is None and not (description["built_in"] or description["plain_outputs"]):
            raise InputError(
                f"This model's own recipe, {name}, decodes it: use load_model(path, loss=recipe)."
            )
        kind = BUILT_IN.get(description["built_in"], Recipe)
        recipe = loss or (kind() if kind.name == name else kind(name=name))
        readout = Readout(target.task, target.values, find_metric(description["metric"], target.task))
        scalers = tuple(scaler and Scaler.from_dict(scaler) for scaler in description["scalers"])
        network = _network(description["network"], groups, backbone)
        return Model(
            description["encoder"] and Encoder.from_dict(description["encoder"]),
            tuple(description["columns"]),
            target,
            Ensemble(recipe, network, readout, groups["weights"], groups["state"], scalers),
            TrainingOptions(**description["options"]),
        )


def named_like(X: Any, columns: tuple[str, ...]) -> pd.DataFrame:
    """``X`` as a frame. If it or the training table had no column names, columns are matched by position."""
    frame = as_frame(X)
    names = tuple(frame.columns)
    unnamed = is_array(frame) or (_is_numbered(columns) and _is_numbered(names, start=0))
    if unnamed and len(names) != len(columns):
        raise InputError(
            f"The table has {len(names)} unnamed columns, but the model was given {len(columns)}."
        )
    if unnamed or (_is_numbered(columns) and len(names) == len(columns) and not set(names) & set(columns)):
        frame.columns = list(columns)
    return frame


def is_array(frame: pd.DataFrame) -> bool:
    """Whether the columns have only their positions, which no reading of a file has matched to names."""
    return _is_numbered(tuple(frame.columns)) and not as_table(frame).layout.forms


def predicted_labels(target: Target, readout: Readout, prediction: Prediction) -> np.ndarray:
    """Labels as the user wrote them. Numbered levels decoded by their mean may lie between two levels."""
    numbered = not any(isinstance(label, str | bool) for label in target.labels)
    as_value = readout.metric.name in ("rmse", "r2") and numbered
    if target.task == "regression" or as_value:
        return prediction.labels.values[0].numpy()
    return target.decode(prediction.labels.classes[0].numpy())


def prediction_table(target: Target, readout: Readout, prediction: Prediction) -> pd.DataFrame:
    """``prediction``, then each class's probability, then the heads' spread where there is one."""
    columns = {"prediction": predicted_labels(target, readout, prediction)}
    for label, probability in zip(target.labels, prediction.forecast[0].numpy(), strict=False):
        columns[f"probability_{label}"] = probability
    if prediction.spread is not None:
        columns["spread"] = prediction.spread.numpy()
    return pd.DataFrame(columns)


def _is_numbered(names: tuple[str, ...], start: int = 1) -> bool:
    return names == tuple(str(number + start) for number in range(len(names)))


def _network(shape: dict[str, Any], groups: Groups, backbone: Callable[[], nn.Module] | None) -> Network:
    if "sizes" in shape:
        return MLP(tuple(shape["sizes"]), shape["activation"])
    if backbone is None:
        raise InputError(
            "This model was trained on your own network: use load_model(path, backbone=make_module)."
        )
    dtype = torch.int64 if shape["integers"] else torch.float32
    network = Backbone(backbone, tuple(shape["shape"]), dtype, shape["width"])
    trained, others = network.initial([0])
    if _shapes(trained | others) != _shapes(groups["weights"]):
        raise InputError("This backbone's parameters differ from those of the one that was trained.")
    return network


def _shapes(weights: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape[1:] for name, tensor in weights.items()}
