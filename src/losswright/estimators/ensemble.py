"""Fitted networks that predict side by side, each behind its own scaler."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from losswright.engine import MLP, Network, Weights, infer, one_thread
from losswright.estimators.fitting import Fitted
from losswright.estimators.readout import SCALE, SHARES, Readout
from losswright.estimators.setup import Sample, Setup
from losswright.metrics import Labels
from losswright.recipes import Recipe, State
from losswright.tables import Scaler

_FLOATS_AT_ONCE = 2**22


class Prediction(NamedTuple):
    """The members' average, in the shapes of a stack of one."""

    forecast: Tensor
    labels: Labels
    spread: Tensor | None


@dataclass(frozen=True)
class Ensemble:
    """Networks of one recipe and architecture, on the CPU."""

    recipe: Recipe
    network: Network
    readout: Readout
    weights: Weights
    state: State
    scalers: tuple[Scaler | None, ...]

    def __len__(self) -> int:
        return len(self.scalers)

    @staticmethod
    def of(fitted: Sequence[Fitted], sample: Sample, setup: Setup, recipe: Recipe) -> "Ensemble":
        """Those networks, without what only training needs."""
        weights = {name: torch.stack([one.weights[name] for one in fitted]) for name in fitted[0].weights}
        needed = [name for name in fitted[0].state if name not in recipe.training_only]
        state = {name: torch.stack([one.state[name] for one in fitted]) for name in needed}
        scalers = tuple(Scaler.from_dict(one.scaler) if one.scaler else None for one in fitted)
        return Ensemble(
            recipe, setup.network(recipe, sample.features), setup.readout, weights, state, scalers
        )

    def outputs(self, features: np.ndarray, noise: np.ndarray | None = None) -> Tensor:
        """Every member's outputs on the same rows. ``noise`` is added to the scaled inputs."""
        scaled = [features if scaler is None else scaler.transform(features) for scaler in self.scalers]
        inputs = torch.from_numpy(np.concatenate(scaled if noise is None else [x + noise for x in scaled]))
        weights = self.weights
        if isinstance(self.network, MLP):
            # In float32 a row's last digits would depend on which other rows came with it.
            inputs, weights = inputs.double(), {name: weight.double() for name, weight in weights.items()}
        with one_thread(), torch.no_grad():
            return infer(self.network, weights, inputs, torch.arange(len(inputs)).view(len(self), -1))

    def forecasts(self, outputs: Tensor) -> Tensor:
        """Every member's forecast."""
        state = self._state_like(outputs)
        return self.readout.forecast(self.readout.scores(self.recipe, outputs, state), state)

    def predict(self, features: np.ndarray) -> Prediction:
        """Average the members' forecasts, then decode."""
        piece = max(1, _FLOATS_AT_ONCE // (len(self) * max(features[0].size, 64)))
        forecasts, spreads = [], []
        for start in range(0, len(features), piece):
            outputs = self.outputs(features[start : start + piece])
            forecasts.append(self.forecasts(outputs).double().mean(0, keepdim=True))
            spreads.append(self._spread(outputs))
        forecast = torch.cat(forecasts, dim=2)
        shares = {}
        if self.readout.levels:
            forecast /= forecast.sum(1, keepdim=True)
            shares = {SHARES: self.state[SHARES].mean(0, keepdim=True)}
        spread = None if spreads[0] is None else torch.cat(spreads)  # type: ignore[arg-type]
        return Prediction(forecast, self.readout.decode(forecast, shares), spread)

    def _state_like(self, outputs: Tensor) -> State:
        return {
            name: t.to(outputs.dtype) if t.dtype == torch.float32 else t for name, t in self.state.items()
        }

    def _spread(self, outputs: Tensor) -> Tensor | None:
        spreads, stacked = [], self._state_like(outputs)
        for member, own in enumerate(outputs):
            state = {name: tensor[member] for name, tensor in stacked.items()}
            if (spread := self.recipe.spread(own, state)) is None:
                return None
            spreads.append(spread.double() * state.get(SCALE, 1))
        return torch.stack(spreads).mean(0)
