"""A model that takes raw rows and answers in the user's own labels."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import torch
from torch import nn

from losswright.errors import InputError
from losswright.metrics import Prediction
from losswright.networks import Network
from losswright.options import TrainingOptions
from losswright.recipes import BUILT_IN, Recipe, State
from losswright.saved.ensemble import Ensemble
from losswright.saved.model_file import read_model, write_model
from losswright.tables.columns import Run
from losswright.tables.inputs import Inputs
from losswright.tables.scaler import Scaler
from losswright.tables.targets import Target
from losswright.torch_modes import default_modes


@dataclass(frozen=True)
class Model:
    """What ``compare``, ``correlate`` and the estimators all end with."""

    inputs: Inputs
    ensemble: Ensemble
    options: TrainingOptions
    intervals: State = field(default_factory=dict)  # as the target fitted them; format 1 has none

    @property
    def target(self) -> Target:
        return self.ensemble.target

    @property
    def encoding_device(self) -> str:
        """Pretrained encoders run where they did in training, if this machine has a card."""
        return self.options.device if torch.cuda.is_available() else "cpu"

    def predict(self, X: Any, run: Run | None = None) -> Prediction:
        if not len(features := self.inputs.transform(X, run or Run(self.encoding_device))):
            raise InputError("There are no rows to predict.")
        prediction = self.ensemble.predict(features)
        return (
            self.target.with_intervals(prediction, features, self.intervals) if self.intervals else prediction
        )

    def table(self, X: Any, run: Run | None = None) -> pd.DataFrame:
        """What ``losswright predict`` writes."""
        return self.inputs.answered(X, self.target.table(self.predict(X, run)))

    def save(self, path: str | os.PathLike[str]) -> None:
        ensemble, recipe = self.ensemble, self.ensemble.recipe
        own = any(
            getattr(type(recipe), name) is not getattr(Recipe, name) for name in ("logits", "value", "spread")
        )
        description = {
            "loss": recipe.name,
            "built_in": type(recipe).name if recipe.identity else None,
            "plain_outputs": not own,
            "inputs": self.inputs.to_dict(),
            "scalers": [scaler and scaler.to_dict() for scaler in ensemble.scalers],
            "network": ensemble.network.to_dict(),
            "target": self.target.to_dict(),
            "options": self.options.to_dict(),
        }
        groups = {"weights": ensemble.weights, "state": ensemble.state, "intervals": self.intervals}
        write_model(path, description, groups)

    @staticmethod
    @default_modes()
    def load(
        path: str | os.PathLike[str],
        backbone: Callable[[], nn.Module] | None = None,
        loss: Recipe | None = None,
    ) -> "Model":
        """The model in a file, or in a study's folder. Code is never stored, so the user's own is given again."""
        description, groups = read_model(path)
        name, weights = description["loss"], groups.get("weights", {})
        if loss is None and not (description["built_in"] or description["plain_outputs"]):
            raise InputError(
                f"This model's own recipe, {name}, decodes it: use load_model(path, loss=recipe)."
            )
        kind = BUILT_IN.get(description["built_in"], Recipe)
        ensemble = Ensemble(
            loss or (kind() if kind.name == name else kind(name=name)),
            Network.from_dict(description["network"]).restored(weights, backbone),
            Target.from_dict(description["target"]),
            weights,
            groups["state"],
            tuple(scaler and Scaler.from_dict(scaler) for scaler in description["scalers"]),
        )
        inputs, options = Inputs.from_dict(description["inputs"]), TrainingOptions(**description["options"])
        return Model(inputs, ensemble, options, groups.get("intervals", {}))
