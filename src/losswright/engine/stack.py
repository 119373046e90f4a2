"""A stack of networks in training, and what it is made from."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from losswright.engine.batches import Batches
from losswright.engine.gradients import LossGradients, loss_gradients
from losswright.engine.machine import keep_freed_memory
from losswright.engine.optimizers import SGD, AdamW
from losswright.engine.rates import cosine
from losswright.networks import Ends, Network, Weights, padded, take
from losswright.recipes import Problem, Recipe, State

_OF_RECIPE = "recipe."


class Tensors(NamedTuple):
    """The rows that a stack draws on: the inputs, the columns of a recipe's ``Batch``, and any ``ROW_WEIGHTS``."""

    inputs: Tensor
    columns: dict[str, Tensor]
    problem: Problem


@dataclass(frozen=True)
class Member:
    """One network to train. Its result depends on nothing else in the stack."""

    train: np.ndarray
    validation: np.ndarray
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
    beta2: float = 0.999  # of AdamW
    cosine: bool = False  # whether the rates follow ``rates.cosine``
    averaging: float = 0.0  # the epochs that a moving average of the weights spans
    seed: int = 0  # of dropout

    @property
    def newest_share(self) -> float:
        """The weight of the latest step in the moving average."""
        return 1 / max(1, self.averaging * self.steps)


class Stack:
    """The members that are still in training."""

    def __init__(
        self, network: Network, recipe: Recipe, data: Tensors, members: Sequence[Member], schedule: Schedule
    ) -> None:
        self.network, self.recipe, self.data, self.schedule = network, recipe, data, schedule
        keep_freed_memory()
        device = data.inputs.device
        self.ids = torch.arange(len(members), device=device)
        seeds = [member.weights_seed for member in members]
        trained, others = network.initial(seeds, lambda place: data.inputs[members[place].train])
        trained = {name: weight.to(device) for name, weight in trained.items()}
        self._averages = {name: weight.clone() for name, weight in trained.items() if schedule.averaging}
        self.weights = trained | {name: weight.to(device) for name, weight in others.items()}
        self.state = {
            name: torch.stack([torch.as_tensor(member.state[name]).detach() for member in members]).to(device)
            for name in members[0].state
        }
        self._parameters = [
            name for name, value in members[0].state.items() if isinstance(value, nn.Parameter)
        ]
        trained |= {_OF_RECIPE + name: self.state[name] for name in self._parameters}
        rates, decays = (
            [member.learning_rate for member in members],
            [member.weight_decay for member in members],
        )
        self.optimizer = (
            AdamW(trained, rates, decays, schedule.beta2)
            if schedule.momentum is None
            else SGD(trained, rates, decays, schedule.momentum)
        )
        self.optimizer.scale_rates(network.rate_factor)
        rows, seeds = [member.train for member in members], [member.order_seed for member in members]
        self.batches = Batches(rows, seeds, schedule.steps, schedule.batch_size, device)
        self.validation, self.mask = padded([member.validation for member in members], device)
        self._gradients: LossGradients | None = None
        self._steps_taken = 0

    @property
    def averaged(self) -> Weights:
        """The weights to predict with."""
        return self.weights | self._averages

    def run_epoch(self) -> bool:
        """Take an epoch's steps. False if the deadline came first."""
        rows = self.batches.next_epoch()
        columns = [take(column, rows).unbind() for column in self.data.columns.values()]
        for batch, *values in zip(rows.unbind(), *columns, strict=True):
            self._step(take(self.data.inputs, batch), values)
            if time.time() > self.schedule.deadline:
                return False
        return True

    def keep(self, members: Tensor) -> None:
        """Drop every other member."""
        self.optimizer.keep(members)
        self.batches.keep(members)
        trained = self.optimizer.weights
        self.weights, self.state = (
            {name: trained.get(prefix + name, tensor[members]) for name, tensor in tensors.items()}
            for prefix, tensors in (("", self.weights), (_OF_RECIPE, self.state))
        )
        self.ids, self.validation, self.mask = self.ids[members], self.validation[members], self.mask[members]
        self._averages = {name: average[members] for name, average in self._averages.items()}
        self._gradients = None

    def _step(self, inputs: Tensor, columns: Sequence[Tensor]) -> None:
        ends, backward = self.network.forward(self.weights, inputs, training=True)
        if self._gradients is None:
            named = dict(zip(self.data.columns, columns, strict=True))
            self._gradients = loss_gradients(
                self.recipe, self.data.problem, ends, named, self.state, self._parameters
            )
        of_ends, of_parameters = self._gradients(*ends, *columns, *self.state.values())
        backward(Ends(*of_ends), self.optimizer.gradients)  # type: ignore[arg-type]
        for name, gradient in zip(self._parameters, of_parameters, strict=True):
            self.optimizer.gradients[_OF_RECIPE + name][:] = 0 if gradient is None else gradient
        schedule, step = self.schedule, self._steps_taken
        self.optimizer.step(cosine(step, schedule.epochs * schedule.steps) if schedule.cosine else 1.0)
        for name, average in self._averages.items():
            average.lerp_(self.weights[name], schedule.newest_share if step else 1.0)
        self._steps_taken += 1
