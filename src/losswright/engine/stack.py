"""A stack of networks in training, and what it is made from."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from losswright.engine.batches import Batches
from losswright.engine.gradients import LossGradients, loss_gradients
from losswright.engine.machine import keep_freed_memory
from losswright.engine.networks import Ends, Network, padded, take
from losswright.engine.optimizers import SGD, AdamW
from losswright.recipes import Recipe, State


class Table(NamedTuple):
    """The rows that a stack draws on: the network's inputs, and the columns of a recipe's ``Batch``."""

    inputs: Tensor
    columns: dict[str, Tensor]


@dataclass(frozen=True)
class Member:
    """One network to train. Its result depends on nothing else in the stack."""

    train: np.ndarray
    holdout: np.ndarray
    weights_seed: int
    order_seed: int
    learning_rate: float
    weight_decay: float = 0.0
    state: State = field(default_factory=dict)


@dataclass(frozen=True)
class Schedule:
    """What all members of a stack share."""

    epochs: int
    steps: int  # batches an epoch
    batch_size: int
    patience: int | None = None
    momentum: float | None = None  # of SGD; None is AdamW
    deadline: float = math.inf  # as time.time()


class Stack:
    """The members that are still in training."""

    def __init__(
        self, network: Network, recipe: Recipe, table: Table, members: Sequence[Member], schedule: Schedule
    ) -> None:
        self.network, self.recipe, self.table, self.schedule = network, recipe, table, schedule
        keep_freed_memory()
        device = table.inputs.device
        self.ids = torch.arange(len(members), device=device)
        trained, others = network.initial([member.weights_seed for member in members])
        trained = {name: weight.to(device) for name, weight in trained.items()}
        self.weights = trained | {name: weight.to(device) for name, weight in others.items()}
        self.state = {
            name: torch.stack([member.state[name] for member in members]).to(device)
            for name in members[0].state
        }
        rates, decays = (
            [member.learning_rate for member in members],
            [member.weight_decay for member in members],
        )
        self.optimizer = (
            AdamW(trained, rates, decays)
            if schedule.momentum is None
            else SGD(trained, rates, decays, schedule.momentum)
        )
        rows, seeds = [member.train for member in members], [member.order_seed for member in members]
        self.batches = Batches(rows, seeds, schedule.steps, schedule.batch_size, device)
        self.holdout, self.real = padded([member.holdout for member in members], device)
        self._gradients: LossGradients | None = None

    def run_epoch(self) -> bool:
        """Take an epoch's steps. False if the deadline came first."""
        rows = self.batches.next_epoch()
        columns = [take(column, rows).unbind() for column in self.table.columns.values()]
        for batch, *values in zip(rows.unbind(), *columns, strict=True):
            self._step(take(self.table.inputs, batch), values)
            if time.time() > self.schedule.deadline:
                return False
        return True

    def keep(self, members: Tensor) -> None:
        """Drop every other member."""
        self.optimizer.keep(members)
        self.batches.keep(members)
        trained = self.optimizer.weights
        self.weights = {
            name: trained[name] if name in trained else w[members] for name, w in self.weights.items()
        }
        self.state = {name: tensor[members] for name, tensor in self.state.items()}
        self.ids, self.holdout, self.real = self.ids[members], self.holdout[members], self.real[members]
        self._gradients = None

    def _step(self, inputs: Tensor, columns: Sequence[Tensor]) -> None:
        ends, backward = self.network.forward(self.weights, inputs, training=True)
        if self._gradients is None:
            named = dict(zip(self.table.columns, columns, strict=True))
            self._gradients = loss_gradients(self.recipe, ends, named, self.state)
        backward(Ends(*self._gradients(*ends, *columns, *self.state.values())), self.optimizer.gradients)
        self.optimizer.step()
