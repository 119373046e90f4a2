"""No labels at all: several views of each item, which should agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from losswright.errors import InputError
from losswright.losses.linear_cca import CCAProjection, fit_cca
from losswright.metrics import Labels, Prediction, Scored
from losswright.tables.targets.base import Head, State, Target

_PROJECTION = "target.projection."
_ROWS_A_COMPONENT = 10
_USUAL_COMPONENTS, _USUAL_BATCH = 10, 256
_ROWS_TO_ALIGN_BY = 1000


@dataclass(frozen=True)
class Views(Target):
    """The outputs hold the views side by side, and calibration aligns them by linear CCA.

    The predictions are embeddings, ``(members, views, components, rows)``.
    """

    names: tuple[str, ...] = ()
    widths: tuple[int, ...] = ()  # of each view's inputs
    components: int | None = None

    task = "views"
    metric_names = ("total-correlation",)

    @property
    def outputs(self) -> int:
        assert self.components is not None
        return self.components

    @property
    def columns(self) -> list[str]:
        """The embeddings' names, side by side."""
        return [f"{name}_{number + 1}" for name in self.names for number in range(self.outputs)]

    def sized(self, training_rows: Sequence[int], batch_size: int | None) -> tuple[Self, int]:
        usual = min(_USUAL_COMPONENTS, *self.widths, max(1, min(training_rows) // _ROWS_A_COMPONENT))
        components = int(self.components or usual)
        batch_size = min(batch_size or max(_USUAL_BATCH, _ROWS_A_COMPONENT * components), *training_rows)
        if batch_size <= components + 1:
            raise InputError(
                f"Batches of {batch_size} rows make {components} components correlate perfectly, whatever the "
                "data. Give more rows, a larger --batch-size or fewer --components."
            )
        return replace(self, components=components), int(batch_size)

    def validation_rows(self, train: np.ndarray, holdout: np.ndarray, seed: int) -> np.ndarray:
        return np.concatenate([np.random.default_rng(seed).permutation(train)[:_ROWS_TO_ALIGN_BY], holdout])

    def calibration_rows(self, train: np.ndarray, holdout: np.ndarray) -> np.ndarray:
        return np.concatenate([train, holdout])

    def validate(self, scores: Tensor, y: Tensor, weights: Tensor, state: State) -> tuple[Scored, State]:
        # Aligning the views on the very rows that are scored would flatter them, so training rows do it.
        aligned = self.calibrate(scores.nan_to_num(0, 0, 0), y, weights.cumsum(1) == 0, state)
        return self.scored(self.predict(scores, aligned), aligned, y, weights), {}

    def scores(self, head: Head, outputs: Tensor, state: State) -> Tensor:
        return outputs.mT.double()

    def calibrate(self, scores: Tensor, y: Tensor, weights: Tensor, state: State, rounds: int = 16) -> State:
        members = zip(scores, weights > 0, strict=True)
        aligned = [self.aligned(own.T[rows].chunk(len(self.names), 1)) for own, rows in members]
        return {name: torch.stack([state[name] for state in aligned]) for name in aligned[0]}

    def aligned(self, views: Sequence[Tensor], ridge: float = 1e-4) -> State:
        """One member's calibration, from each view's ``(rows, columns)``."""
        components = min(self.outputs, sorted(view.shape[1] for view in views)[-2])
        projection = fit_cca(*views, k=components, epsilon=ridge)
        return {_PROJECTION + name: tensor for name, tensor in projection.state_dict().items()}

    def predict(self, scores: Tensor, state: State) -> Tensor:
        saved = {key.removeprefix(_PROJECTION): state[key] for key in state if key.startswith(_PROJECTION)}
        widths = [saved[f"mean_{view}"].shape[1] for view in range(len(self.names))]
        embedded = []
        for member, own in enumerate(scores):
            projection = CCAProjection.from_state_dict({name: each[member] for name, each in saved.items()})
            embedded.append(torch.stack(projection(*own.T.split(widths, 1))).mT)
        # Linear CCA of narrow views has fewer components than were asked for. The others are 0.
        return torch.nn.functional.pad(torch.stack(embedded), (0, 0, 0, self.outputs - embedded[0].shape[1]))

    def decide(self, predictions: Tensor, state: State) -> Labels:
        nothing = predictions.new_zeros(len(predictions), predictions.shape[-1])
        return Labels(nothing, nothing)

    def table(self, prediction: Prediction) -> pd.DataFrame:
        return pd.DataFrame(prediction.predictions[0].flatten(0, 1).T.numpy(), columns=self.columns)
