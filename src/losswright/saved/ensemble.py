"""Trained networks that predict side by side, each behind its own scaler."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from losswright.metrics import Prediction
from losswright.networks import Network, Weights, infer
from losswright.recipes import Recipe, State
from losswright.tables.scaler import Scaler
from losswright.tables.targets import Target
from losswright.torch_modes import default_modes, one_thread

_FLOATS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Ensemble:
    """Networks of one recipe and architecture, on the CPU."""

    recipe: Recipe
    network: Network
    target: Target
    weights: Weights
    state: State
    scalers: tuple[Scaler | None, ...]

    def __len__(self) -> int:
        return len(self.scalers)

    @cached_property
    def for_prediction(self) -> tuple[Weights, State]:
        """The weights and the state, in the precision that the network predicts in."""
        weights, state = (
            {name: self.network.for_prediction(tensor) for name, tensor in part.items()}
            for part in (self.weights, self.state)
        )
        return weights, state

    def predict(self, features: np.ndarray, noise: np.ndarray | None = None) -> Prediction:
        """Average the members' predictions, then decide. ``noise`` is added to the scaled inputs."""
        weights, state = self.for_prediction
        piece, averages, spreads = max(1, _FLOATS_AT_ONCE // (len(self) * max(features[0].size, 64))), [], []
        with default_modes(), one_thread(), torch.no_grad():
            for rows in (slice(start, start + piece) for start in range(0, len(features), piece)):
                scaled = [features[rows] if s is None else s.transform(features[rows]) for s in self.scalers]
                inputs = torch.from_numpy(
                    np.concatenate(scaled if noise is None else [x + noise[rows] for x in scaled])
                )
                own_rows = torch.arange(len(inputs)).view(len(self), -1)
                outputs = infer(self.network, weights, self.network.for_prediction(inputs), own_rows)
                scores = self.target.scores(self.recipe, outputs, state)
                averages.append(self.target.average(self.target.predict(scores, state)))
                spreads.append(self.target.spread(self.recipe, outputs, state))
            predictions = torch.cat(averages, dim=-1)
            pooled = {name: tensor.double().mean(0, keepdim=True) for name, tensor in state.items()}
            spread = None if spreads[0] is None else torch.cat(spreads, -1).mean(0)  # type: ignore[arg-type]
            return Prediction(predictions, self.target.decide(predictions, pooled), spread)
