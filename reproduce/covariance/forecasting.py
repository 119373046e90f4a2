"""The road sensors as windows of history and future, and each network's published way to train on them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.sparse.csgraph import breadth_first_order
from torch import Tensor, nn, optim
from torch.optim.lr_scheduler import LRScheduler, StepLR

from losswright.models import STGCN, GraphWaveNet, masked_mae
from reproduce.covariance.training import in_batches

STEPS = 12
STEPS_A_DAY = 288


@dataclass(frozen=True)
class Windows:
    """``history`` (windows, 12, sensors, 2): standardised speed and time of day. ``future``: in mph."""

    history: Tensor
    future: Tensor


class Roads:
    """The best-linked sensor and those the fewest links from it, split 70/10/20 in time order."""

    def __init__(self, file: Path, sensors: int | None, device: str) -> None:
        with np.load(file) as arrays:
            speed, adjacency = arrays["speed"], arrays["adjacency"]
        if sensors is not None:
            hub = (adjacency > 0).sum(1).argmax()
            kept = breadth_first_order(adjacency, hub, directed=False, return_predecessors=False)[:sensors]
            speed, adjacency = speed[:, kept], adjacency[np.ix_(kept, kept)]
        self.adjacency = adjacency
        speed = torch.as_tensor(speed, dtype=torch.float32, device=device)
        train_end, validation_end = int(0.7 * len(speed)), int(0.8 * len(speed))
        self.mean, self.std = speed[:train_end].mean(), speed[:train_end].std()
        clock = torch.arange(len(speed), device=device) % STEPS_A_DAY / STEPS_A_DAY
        inputs = torch.stack([self.standardise(speed), clock[:, None].expand_as(speed)], dim=-1)

        def windows(start: int, end: int) -> Windows:
            """A history may reach back into an earlier part, but no target belongs to two parts."""
            history = inputs[start - STEPS : end - STEPS].unfold(0, STEPS, 1).permute(0, 3, 1, 2)
            return Windows(history.contiguous(), speed[start:end].unfold(0, STEPS, 1))

        self.train = windows(STEPS, train_end)
        self.validation = windows(train_end, validation_end)
        self.test = windows(validation_end, len(speed))

    def standardise(self, mph: Tensor) -> Tensor:
        return (mph - self.mean) / self.std

    def to_mph(self, standardised: Tensor) -> Tensor:
        return standardised * self.std + self.mean


class Forecasting(ABC):
    """A ``training.Problem`` on the roads."""

    max_gradient_norm: float | None = None

    def __init__(self, roads: Roads, width: int) -> None:
        self.roads, self.width, self.rows = roads, width, len(roads.train.history)

    @abstractmethod
    def forecast(self, model: nn.Module, history: Tensor, horizons: int) -> Tensor:
        """Standardised speeds (windows, sensors, horizons)."""

    @abstractmethod
    def head_weights(self, model: nn.Module, horizon: int) -> Tensor:
        """The weights that turn the last basis functions of ``forecast`` into its last horizon."""

    def predict(self, model: nn.Module, history: Tensor, horizons: int = STEPS) -> Tensor:
        return self.roads.to_mph(in_batches(partial(self.forecast, model, horizons=horizons), history))

    def validation_error(self, model: nn.Module) -> float:
        validation = self.roads.validation
        return masked_mae(self.predict(model, validation.history), validation.future).item()


class StepByStep(Forecasting):
    """STGCN: squared error on the next standardised speed."""

    def network(self) -> nn.Module:
        return STGCN(self.roads.adjacency, width=self.width).to(self.roads.mean.device)

    def scheduler(self, model: nn.Module, rate: float, epochs: int) -> LRScheduler:
        return StepLR(optim.RMSprop(model.parameters(), rate, foreach=True), step_size=5, gamma=0.7)

    def loss(self, model: nn.Module, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mph = self.roads.train.future[rows, :, :1]
        target, present = self.roads.standardise(mph), mph != 0
        errors = model(self.roads.train.history[rows, :, :, :1]) - target
        return (errors.square() * present).mean(), target, present.all(-1)

    def forecast(self, model: nn.Module, history: Tensor, horizons: int) -> Tensor:
        return model.forecast(history[..., :1], horizons)

    def head_weights(self, model: nn.Module, horizon: int) -> Tensor:
        return model.head.weight[0].detach()


class AllAtOnce(Forecasting):
    """Graph WaveNet: masked MAE in mph over all horizons."""

    max_gradient_norm = 5.0

    def network(self) -> nn.Module:
        return GraphWaveNet(self.roads.adjacency, width=self.width).to(self.roads.mean.device)

    def scheduler(self, model: nn.Module, rate: float, epochs: int) -> LRScheduler:
        return StepLR(optim.Adam(model.parameters(), rate, weight_decay=1e-4, fused=True), 1, gamma=1.0)

    def loss(self, model: nn.Module, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mph = self.roads.train.future[rows]
        loss = masked_mae(self.roads.to_mph(model(self.roads.train.history[rows])), mph)
        return loss, self.roads.standardise(mph), (mph != 0).all(-1)

    def forecast(self, model: nn.Module, history: Tensor, horizons: int) -> Tensor:
        return model(history)[..., :horizons]

    def head_weights(self, model: nn.Module, horizon: int) -> Tensor:
        return model.head.weight[horizon - 1].detach()
